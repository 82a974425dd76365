"""Labels for new samples: each is expressed by the training samples, whose clusters then vote."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dscbdc_jax.features.codes import encode_present, filled, join
from dscbdc_jax.features.layers import Code, Layer
from dscbdc_jax.features.samples import View, distinct_rows
from dscbdc_jax.graphs.assignment import ranked
from dscbdc_jax.graphs.ridge import search_keys
from dscbdc_jax.graphs.search import Best, Index, Search, largest_products, nearest
from dscbdc_jax.training.sharding import shared_out

MOST_KEYS = 12_000
_NEAREST, _BLOCK_ROWS = 5, 16_384
# The cells of an index that hold each key.
_SPILL = 4


class Part(NamedTuple):
    """One encoder of one view, its weight among those joined, and a missing sample's code."""

    view: int
    weight: float
    chain: tuple[Layer, ...]
    fill: np.ndarray


class Predictor(NamedTuple):
    """All that labelling new samples needs.

    Attributes:
        parts: The encoders.
        keys: A new code's inner products with these rows are its coefficients.
        labels: The cluster of each key.
        voters: How many of the largest coefficients vote.
        signed: Whether negative coefficients vote too, as on subspaces through the origin.
        by_distance: Whether the keys are codes, of which the nearest vote, in the views present.
        pivots: After a large fit, the rows of the keys by which an approximate search goes.
    """

    parts: tuple[Part, ...]
    keys: np.ndarray
    labels: np.ndarray
    voters: int
    signed: bool
    by_distance: bool = False
    pivots: np.ndarray | None = None

    def _parts(self, views: Sequence[View]) -> list[np.ndarray]:
        return [encode_present(part.chain, views[part.view]) for part in self.parts]

    def _joined(self, codes: list[np.ndarray]) -> np.ndarray:
        codes = [filled(F, part.fill) for F, part in zip(codes, self.parts, strict=True)]
        if self.by_distance:
            return np.hstack(codes)
        return join(codes, [part.weight for part in self.parts])

    def _search(self) -> Callable[[list[np.ndarray]], Best]:
        """Return a function from the parts' codes to their best keys."""
        search: Search = functools.partial(largest_products, signed=self.signed)
        if self.by_distance:
            starts = np.cumsum([0, *(len(part.fill) for part in self.parts[:-1])]).tolist()
            search = functools.partial(nearest, parts=starts)

        def joined(codes: list[np.ndarray]) -> np.ndarray:
            return np.hstack(codes) if self.by_distance else self._joined(codes)

        if self.pivots is None:
            return lambda codes: search(joined(codes), self.keys, self.voters)
        index = Index(search, self.keys, self.keys[self.pivots], _SPILL, self.voters)
        return lambda codes: index(joined(codes))

    def _ballots(self, views: Sequence[View], search: Callable[[list[np.ndarray]], Best]) -> Best:
        codes = self._parts(views)
        described = np.any([~np.isnan(F[:, 0]) for F in codes], axis=0)
        index, values = search(codes)
        # A sample that no view describes has no neighbour.
        weights = described[:, None] / (values + 1e-6) if self.by_distance else values**2
        return index, weights / (weights.sum(axis=1, keepdims=True) + 1e-30)

    def ballots(self, views: Sequence[View]) -> Best:
        """Return the keys that vote for each sample and their shares, with all processes' help."""
        search = self._search()

        def vote(rows: slice) -> Best:
            return self._ballots([view[rows] for view in views], search)

        index, shares = shared_out(vote, views[0].shape[0], _BLOCK_ROWS)
        return index, shares

    def _each(self, views: Sequence[View], work: Callable[[list[View]], np.ndarray]) -> np.ndarray:
        """Work on blocks of the distinct samples."""
        # BLAS rounds a row by its place in a product, so the rows go in an order of their own.
        rows, places = distinct_rows(views)

        def block(own: slice) -> tuple[np.ndarray]:
            return (work([view[rows[own]] for view in views]),)

        return shared_out(block, len(rows), _BLOCK_ROWS, together=False)[0][places]

    def codes(self, views: Sequence[View]) -> np.ndarray:
        """Return the joined codes of samples."""
        return self._each(views, lambda block: self._joined(self._parts(block)))

    def _votes(
        self, views: Sequence[View], search: Callable[[list[np.ndarray]], Best]
    ) -> np.ndarray:
        index, weights = self._ballots(views, search)
        n, k = len(index), self.labels.max() + 1
        cells = np.arange(n)[:, None] * k + self.labels[index]
        votes = np.bincount(cells.ravel(), weights.ravel(), n * k).reshape(n, k)
        votes[~votes.any(axis=1)] = 1
        return votes / votes.sum(axis=1, keepdims=True)

    def votes(self, views: Sequence[View]) -> np.ndarray:
        """Return each sample's share of votes for each cluster."""
        return self._each(views, functools.partial(self._votes, search=self._search()))

    def predict(self, views: Sequence[View]) -> np.ndarray:
        """Return each sample's cluster."""
        search = self._search()
        return self._each(views, lambda block: self._votes(block, search).argmax(axis=1))

    def thinned(self) -> Predictor:
        """Keep a limited number of keys, with relatively more from the small clusters."""
        if len(self.keys) <= MOST_KEYS or self.by_distance or self.pivots is not None:
            return self
        shuffled = np.random.default_rng(0).permutation(len(self.keys))
        places, ranks = ranked(self.labels[shuffled])
        order = shuffled[places]
        sizes = np.bincount(self.labels)[self.labels[order]]
        rows = np.sort(order[np.argsort(ranks / np.sqrt(sizes))[:MOST_KEYS]])
        return self._replace(keys=self.keys[rows], labels=self.labels[rows])


def make_predictor(
    codes: Sequence[tuple[int, float, Code]],
    labels: np.ndarray,
    ridge: float = 1.0,
    voters: int = 6,
    signed: bool = False,
) -> Predictor:
    """Build a predictor from (view, weight, code) triples of the training samples."""
    F = join([code.F for _, _, code in codes], [weight for _, weight, _ in codes])
    parts = tuple(
        Part(view, float(weight), code.chain, code.F.mean(axis=0)) for view, weight, code in codes
    )
    return Predictor(parts, search_keys(F, ridge), labels, voters, signed)


def neighbour_predictor(
    chains: Mapping[int, tuple[Layer, ...]], views: Sequence[View], signed: bool
) -> Predictor:
    """Return a predictor whose keys are these samples' own codes. It has no labels yet."""
    codes = [encode_present(chain, views[v]) for v, chain in chains.items()]
    parts = tuple(
        Part(v, 1.0, chain, np.nanmean(F, axis=0))
        for (v, chain), F in zip(chains.items(), codes, strict=True)
    )
    keys = np.hstack([filled(F, part.fill) for F, part in zip(codes, parts, strict=True)])
    return Predictor(parts, keys, np.zeros(0, int), _NEAREST, signed, by_distance=not signed)
