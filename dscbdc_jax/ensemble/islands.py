"""Many compact clusters that lie apart, which need neither a search for k nor a vote.

Graphs see too few samples to count them, and among many axes a sample's nearest are mostly
chance. The line between two centres has neither fault.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dscbdc_jax.ensemble import constants
from dscbdc_jax.ensemble.census import Census, drawn
from dscbdc_jax.ensemble.spaces import Encoders, fit_spaces
from dscbdc_jax.features.codes import encode_present
from dscbdc_jax.features.samples import Samples, View
from dscbdc_jax.graphs.assignment import rand_index, ranked
from dscbdc_jax.graphs.search import nearest
from dscbdc_jax.threads import serial_blas

# From this k on, clusters need more axes than the search for k has.
MANY = (constants.AXES - constants.LEAD) // 2 + 1
# Limits on cost: the samples drawn, the rounds, and the least number of seeds in a round.
_DRAWN, _ROUNDS, _SEEDS = 20_000, 10, 128
# The drawn samples that make an island, and those of each that join the survey.
_LEAST, _SURVEYED = 4, 10
# Halves of one Gaussian have a separation of 1.3, and of a uniform cluster 1.7. Less than the
# first of these is merged. Most samples' islands must have the second from all others.
_TOUCHING, _APART = 2.0, 2.5
# From this round on, the rounds end when one adds no island and agrees this well with the last.
_JUDGED, _SETTLED = 3, 0.95
# The share of its breadth that an island keeps, so that a sample's nearest lie in the island of
# its nearest centre. With all of it, narrow islands draw the samples of broad ones.
_BREADTH = 0.25
# The share of islands that may lie twice as far out in one column as in any other.
_SPIKES = 0.1
# How far the islands may be from a given k, as a share of it.
_SLACK = 0.15


class Islands(NamedTuple):
    """A survey that holds some of every island, with its labels and its points, drawn inwards."""

    rows: np.ndarray
    labels: np.ndarray
    points: np.ndarray
    encoders: Encoders
    view_weights: np.ndarray


def _means(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    shares = 1 / np.bincount(labels)[labels]
    return sparse.csr_array((shares.astype(X.dtype), (labels, np.arange(len(X))))) @ X


def _assigned(F: np.ndarray, centres: np.ndarray, least: int) -> np.ndarray:
    """Label each point by its nearest centre, of those that draw `least` points."""
    labels = nearest(F, centres, 1)[0][:, 0]
    kept = np.bincount(labels, minlength=len(centres)) >= least
    lost = ~kept[labels]
    labels = (kept.cumsum() - 1)[labels]
    labels[lost] = nearest(F[lost], centres[kept], 1)[0][:, 0]
    return labels


def separations(F: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the distance of each two centres over their clusters' summed deviations along it."""
    centres, sizes = _means(F, labels), np.bincount(labels)
    R, unbiased = F - centres[labels], sizes / (sizes - 1).clip(1)
    along = R @ centres.T
    along -= np.take_along_axis(along, labels[:, None], 1)
    spread = np.sqrt(_means(np.square(along, out=along), labels) * unbiased[:, None])
    # Among many axes, the means of two small samples of one cluster lie far apart by chance.
    chance = _means(np.vecdot(R, R), labels) * unbiased / sizes
    own = np.vecdot(centres, centres) - chance
    found = (own[:, None] + own - 2 * centres @ centres.T) / (spread + spread.T + 1e-12)
    np.fill_diagonal(found, np.inf)
    return found


def _joined(labels: np.ndarray, apart: np.ndarray, most: int) -> np.ndarray:
    """Join each cluster to the closest larger one if they touch, or if more than `most` remain.

    A small cluster between two large ones then cannot bridge them.
    """
    sizes = np.bincount(labels)
    ranks = sizes.argsort(kind="stable").argsort()
    # The edge of a large cluster can pass for a small one.
    apart = np.where(ranks > ranks[:, None], apart / (1 + 1 / sizes[:, None]), np.inf)
    closest, least = apart.argmin(axis=1), apart.min(axis=1)
    joining = least.argsort()[: max(np.sum(least < _TOUCHING), len(sizes) - most)]
    links = sparse.csr_array((np.ones(len(joining)), (joining, closest[joining])), apart.shape)
    return connected_components(links, directed=False)[1][labels]


def _misfits(F: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return each point's distance from its nearest centre over that from the next."""
    first, second = nearest(F, centres, 2)[1].astype(float).T + 1e-12
    return first / second


def partition(F: np.ndarray, rng: np.random.Generator, hoped: int = 0) -> np.ndarray | None:
    """Return the points' islands, or None if they have none.

    Each round adds centres, lets k-means settle them, and joins those that touch. The rounds
    do not end early with fewer islands than are `hoped` for.
    """
    n = len(F)
    centres, chances, labels = F[:0], np.ones(n), np.zeros(n, int)
    for turn in range(1, _ROUNDS + 1):
        count = min(max(_SEEDS, len(centres)), n // _LEAST)
        seeds = F[rng.choice(n, count, False, chances / chances.sum())]
        centres, last = np.r_[centres, F[nearest(seeds, F, _LEAST + 1)[0]].mean(axis=1)], labels
        for _ in range(2):
            labels = _assigned(F, centres, 2)
            centres = _means(F, labels)
        for _ in range(2):
            labels = _joined(labels, separations(F, labels), constants.MOST_ISLANDS)
        labels = _assigned(F, _means(F, labels), _LEAST)
        centres = _means(F, labels)
        if len(centres) < MANY // 2:
            return None
        if turn >= _JUDGED:
            apart = separations(F, labels).min(axis=1)[labels]
            # The clusters that are still unseen form one, which touches others.
            if np.median(apart[labels != np.bincount(labels).argmax()]) < _APART:
                return None
            ended = hoped <= len(centres) <= last.max() + 1 or turn == _ROUNDS
            if ended and rand_index(last, labels, len(centres)) >= _SETTLED:
                return labels if np.median(apart) >= _APART else None
        # Half of the next seeds fall between centres, where an unseen cluster's points lie.
        weights = _misfits(F, centres) ** 32 + 1e-300
        chances = 1 + weights / weights.mean()
    return None


def _exactly(k: int, F: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """Return k clusters, if there are about as many islands."""
    if abs(labels.max() + 1 - k) > _SLACK * k:
        return None
    if labels.max() >= k:
        labels = _joined(labels, separations(F, labels), k)
    # The other clusters were too small to be islands. Each is one sample that fits none.
    lacking, misfits = np.arange(labels.max() + 1, k), _misfits(F, _means(F, labels))
    labels[np.argsort(-misfits)[: len(lacking)]] = lacking
    return labels if len(np.unique(labels)) == k else None


def _are_spikes(X: View, labels: np.ndarray) -> bool:
    """Say whether many islands stand out in a single column, as its extreme values would."""
    if sparse.issparse(X) or X.shape[1] < constants.WIDE[0]:
        return False
    X, labels = X[: constants.SURVEY], labels[: constants.SURVEY]
    X = np.nan_to_num(X - np.nanmean(X, axis=0, dtype=float), copy=False)
    offsets = abs(_means(X, labels)) / (X.std(axis=0) + 1e-300)
    second, first = np.partition(offsets, -2, axis=1)[:, -2:].T
    return bool(np.mean(first > 2 * second) > _SPIKES)


def suit_islands(samples: Samples) -> bool:
    """Say whether to look for islands. In narrow or mixed tables, columns' few values make them."""
    return sum(X.shape[1] for X in samples.views) > constants.WIDE[0] and not any(samples.weighed)


@serial_blas
def find_islands(samples: Samples, census: Census, k: int | None = None) -> Islands | None:
    """Look for islands in the census's plain space, among more samples than it has."""
    if sum(axes.width for axes in census.tables.axes) <= constants.WIDE[0]:  # Most are constant.
        return None
    rng = np.random.default_rng(census.seed)
    rows, encoders = drawn(samples, census.k, _DRAWN, rng), fit_spaces(census.tables, census.k)[1]
    rows = rows[np.sort(np.unique(rows, return_index=True)[1])]  # Copies would be tiny islands.
    views = {v: samples.views[v][rows] for v in encoders.plain}
    codes = [encode_present(encoders.plain[v], X) for v, X in views.items()]
    F = np.nan_to_num(np.hstack(codes), copy=False)
    labels = partition(F, rng, k or 0) if len(F) >= MANY * _LEAST else None
    if labels is None or any(_are_spikes(X, labels) for X in views.values()):
        return None
    if k and (labels := _exactly(k, F, labels)) is None:
        return None
    (order, ranks), sizes = ranked(labels), np.bincount(labels)
    kept = np.union1d(order[ranks < _SURVEYED], np.arange(min(len(F), constants.SURVEY)))
    kept = np.r_[kept, np.flatnonzero(sizes[labels] == 1)]  # A block of the graph needs an edge.
    centres = _means(F, labels)[labels[kept]]
    points = centres + _BREADTH * (F[kept] - centres)
    return Islands(rows[kept], labels[kept], points, encoders, census.tables.weights)
