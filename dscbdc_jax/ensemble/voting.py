"""The default for tables: voters part a survey, and their agreement is the template."""

import functools
import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from dscbdc_jax.ensemble import constants
from dscbdc_jax.ensemble.census import Census
from dscbdc_jax.ensemble.evidence import indicators, weigh
from dscbdc_jax.ensemble.islands import Islands
from dscbdc_jax.ensemble.spaces import Chains, Encoders, fit_spaces
from dscbdc_jax.ensemble.voters import CLOSEST, Poll, Votes, others, poll
from dscbdc_jax.graphs.neighbourhoods import linked
from dscbdc_jax.threads import serial_blas
from dscbdc_jax.training.monitor import Monitor


class Ballot(NamedTuple):
    """What the voters found.

    Attributes:
        rows: The row of `Samples` that each surveyed sample is. Copies stand once each.
        template: The share of the vote that joins each edge's ends.
        shares: Each voter's share.
        profiles: Rows whose inner products are that share, for any pair.
        view_weights: Each view's weight; 0 for one that was left out.
        chains: The layers to the space in which other samples find their neighbours.
        signed: Whether that space is for ridge coefficients, and not for distances.
        leading: The labels of the voter with the largest share.
        keys: The points that other samples find, if those are not the surveyed samples' codes.
    """

    rows: np.ndarray
    template: sparse.csr_array
    shares: dict[str, float]
    profiles: np.ndarray
    view_weights: np.ndarray
    chains: Chains
    signed: bool
    leading: np.ndarray
    keys: np.ndarray | None = None


def _mates(votes: Votes, shares: dict[str, float], rng: np.random.Generator) -> np.ndarray:
    """Draw for each sample random members of its clusters, from each voter by its share.

    A graph of neighbours alone would fall apart inside a long or patchy cluster.
    """
    n = len(next(iter(votes.values())))
    draws = (np.arange(constants.MATES) + rng.random((n, 1))) / constants.MATES
    voters = np.searchsorted(np.cumsum([shares[name] for name in votes])[:-1], draws)
    mates = np.zeros(draws.shape, np.int32)
    for voter, labels in enumerate(votes.values()):
        (rows, slots), sizes = np.argwhere(voters == voter).T, np.bincount(labels)
        places = (np.cumsum(sizes) - sizes)[labels[rows]] + rng.integers(sizes[labels[rows]])
        mates[rows, slots] = np.argsort(labels, kind="stable")[places]
    return mates


def _agreement(votes: Votes, shares: dict[str, float], i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Return the share of the vote that puts samples i and j together."""
    return functools.reduce(np.add, (shares[name] * (x[i] == x[j]) for name, x in votes.items()))


def _ballot(
    rows: np.ndarray,
    polled: Poll,
    shares: dict[str, float],
    encoders: Encoders,
    view_weights: np.ndarray,
    k: int,
    seed: int,
) -> Ballot:
    rng, votes = np.random.default_rng([seed, 1]), polled.votes
    edges = (linked(_mates(votes, shares, rng)) + polled.close).tocoo()
    agreement = _agreement(votes, shares, edges.row, edges.col)
    values = (agreement * (edges.row != edges.col)).astype(np.float32)
    template = sparse.csr_array((values, edges.coords), edges.shape)
    template.eliminate_zeros()

    # New samples are placed in the space whose neighbours the voters most often join.
    own = np.arange(len(rows))[:, None]
    joined = {name: _agreement(votes, shares, own, x).mean() for name, x in polled.closest.items()}
    space = max((name for name in joined if getattr(encoders, name)), key=joined.__getitem__)
    chains = getattr(encoders, space)
    profiles = indicators(votes, shares, k)
    signed, leading = space == "ridge", votes[max(shares, key=shares.__getitem__)]
    return Ballot(rows, template, shares, profiles, view_weights, chains, signed, leading)


@serial_blas
def vote(census: Census, k: int, seed: int, monitor: Monitor) -> Ballot:
    """Poll the voters on the surveyed samples."""
    spaces, encoders = fit_spaces(census.tables, k)
    monitor.progress("voters", 1, 3)
    with warnings.catch_warnings():
        # A voter may find fewer than k distinct points in its space.
        warnings.simplefilter("ignore", ConvergenceWarning)
        polled = poll(spaces, k, seed)
        monitor.progress("voters", 2, 3)
        votes, shares = weigh(spaces, polled, k, seed)
    monitor.progress("voters", 3, 3)
    polled = polled._replace(votes=votes)
    return _ballot(census.rows, polled, shares, encoders, census.tables.weights, k, seed)


@serial_blas
def unopposed(islands: Islands, k: int, seed: int) -> Ballot:
    """Return the ballot in which the islands are the only voter."""
    rows, labels, points, encoders, view_weights = islands
    closest = others(points, CLOSEST)[0]
    close = linked(closest)
    polled = Poll({"islands": labels}, close, close, {"plain": closest})
    ballot = _ballot(rows, polled, {"islands": 1.0}, encoders, view_weights, k, seed)
    return ballot._replace(keys=points)
