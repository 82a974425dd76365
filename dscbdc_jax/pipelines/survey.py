"""Build each candidate's graph on a few thousand samples, and weigh them without labels."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from dscbdc_jax.clustering.neighbourhoods import neighbour_graph, shared_neighbours
from dscbdc_jax.clustering.spectral import Spectrum
from dscbdc_jax.ops.ridge import gram, ridge_inverse, ridge_keys
from dscbdc_jax.pipelines.candidates import Candidate, candidates_for, code_names
from dscbdc_jax.pipelines.encodings import Encodings
from dscbdc_jax.pipelines.layers import Code
from dscbdc_jax.pipelines.neighbours import Best, largest_products, strongest
from dscbdc_jax.pipelines.prediction import filled, join
from dscbdc_jax.pipelines.relevance import relevance
from dscbdc_jax.pipelines.samples import View, present

DENSE_SAMPLES = 2500
# Eigenvalues below this are as good as zero, whatever their ratio.
GAP_FLOOR = 1e-3
_MAX_SURVEYED = 8000
_SAMPLES_PER_CLUSTER = 20
_TEMPERATURE = 0.08


class Trial(NamedTuple):
    """A candidate's graph, and the low end of its spectrum."""

    candidate: Candidate
    graph: sparse.csr_array
    spectrum: Spectrum


def relative_gap(values: np.ndarray, k: int) -> float:
    """Return how far eigenvalue k + 1 stands above eigenvalue k, from 0 to 1."""
    if k >= len(values):
        return 0.0
    return float((values[k] - values[k - 1]) / (values[k] + GAP_FLOOR))


def shares(trials: Sequence[Trial], k: int) -> np.ndarray:
    """Weigh trials by how cleanly each falls into k parts. Class sizes play no role."""
    gaps = np.array([relative_gap(trial.spectrum.values, k) for trial in trials])
    return special.softmax(gaps / _TEMPERATURE)


def build_graph(
    candidate: Candidate, index: np.ndarray, strength: np.ndarray, k: int
) -> sparse.csr_array:
    """Make a graph from each sample's strongest coefficients."""
    # More neighbours than a cluster has members could only cross clusters.
    kept = min(candidate.neighbours, max(4, int(1.5 * len(index) / k)))
    return shared_neighbours(neighbour_graph(index, strength, kept), candidate.power)


def surveyed(n: int, k: int) -> int:
    """Return how many of n samples a survey holds."""
    return min(n, int(np.clip(_SAMPLES_PER_CLUSTER * k, DENSE_SAMPLES, _MAX_SURVEYED)))


def strongest_coefficients(F: np.ndarray, ridge: float, m: int, signed: bool) -> Best:
    """Return each sample's m largest ridge coefficients, up to a factor of its own.

    Leaving a sample out of its own regression only scales its other coefficients. So
    they are inner products with `ridge_keys`, which needs no n x n inverse.
    """
    if 2 * F.shape[1] < len(F):
        return largest_products(F, ridge_keys(F, ridge), m, signed)
    return strongest(-ridge_inverse(gram(F), ridge), min(m, len(F)), signed)


class Source:
    """Codes of some samples, from which each candidate's graph can be built."""

    k: int
    _last: tuple[Any, Best] | None = None

    def code(self, v: int, name: str) -> Code:
        """Return one code of view v, with the mean code for the samples it lacks."""
        raise NotImplementedError

    def recipe(self, candidate: Candidate) -> list[tuple[int, float, str]]:
        """Return the view, weight and name of each code that a candidate joins."""
        raise NotImplementedError

    def ridge(self, candidate: Candidate) -> float:
        """Return the weight of ‖Z‖²."""
        return float(candidate.ridge)

    def parts(self, candidate: Candidate) -> list[tuple[int, float, Code]]:
        """Return the (view, weight, code) triples that a candidate joins."""
        return [(v, w, self.code(v, name)) for v, w, name in self.recipe(candidate)]

    def width(self, candidate: Candidate) -> int:
        """Return how many coefficients to find for each sample."""
        return candidate.neighbours + 1

    def graph(self, candidate: Candidate) -> sparse.csr_array:
        """Solve for a candidate's Z. One that differs only in its graph reuses the last."""
        problem = self.ridge(candidate), self.width(candidate), candidate.signed
        if self._last is None or self._last[0] != (self.recipe(candidate), problem):
            _, weights, codes = zip(*self.parts(candidate), strict=True)
            F = join([code.F for code in codes], weights)
            self._last = (self.recipe(candidate), problem), strongest_coefficients(F, *problem)
        return build_graph(candidate, *self._last[1], self.k)


class Survey(Source):
    """The encoders of all views, fitted on as many samples as the dense formulas suit.

    Attributes:
        rows: The surveyed samples; all of them unless there are many.
        encodings: Each view's codes, over the surveyed samples that it describes.
        masks: Which of the surveyed samples those are.
    """

    def __init__(
        self,
        views: Sequence[View],
        k: int,
        seed: int,
        trained: Sequence[Mapping[str, np.ndarray]] = (),
        everything: bool = False,
    ):
        n, self.k = views[0].shape[0], k
        size = n if everything else surveyed(n, k)
        order = np.random.default_rng(seed).permutation(n)
        # However rare a view is, it needs a few samples to fit its encoders on.
        described = list(map(present, views))
        rare = [order[mask[order]][: 1 + size // 20] for mask in described]
        self.rows = np.unique(np.concatenate([order[:size], *rare]))
        self.masks = [mask[self.rows] for mask in described]
        self.encodings = [
            Encodings(view[self.rows[mask]], k, weights)
            for view, mask, weights in zip(
                views, self.masks, trained or [{}] * len(views), strict=True
            )
        ]
        self.candidates = candidates_for(self.encodings)

    @functools.cached_property
    def view_weights(self) -> np.ndarray:
        """How much each view counts when codes are joined."""
        if len(self.encodings) == 1:
            return np.ones(1)
        probe = Candidate(("cosine",), 0, 0, 0)
        names = (code_names(probe, encodings)[-1] for encodings in self.encodings)
        return relevance(
            [self.code(v, name).F * self.masks[v][:, None] for v, name in enumerate(names)]
        )

    def code(self, v: int, name: str) -> Code:
        (chain, F), mask = self.encodings[v][name], self.masks[v]
        if mask.all():
            return Code(chain, F)
        full = np.full((len(mask), F.shape[1]), np.nan, F.dtype)
        full[mask] = F
        return Code(chain, filled(full, F.mean(axis=0)))

    def recipe(self, candidate: Candidate) -> list[tuple[int, float, str]]:
        names = [code_names(candidate, encodings) for encodings in self.encodings]
        weights = self.view_weights
        return [(v, weights[v] / len(own), name) for v, own in enumerate(names) for name in own]

    def width(self, candidate: Candidate) -> int:
        alike = (c.neighbours for c in self.candidates if c[:2] == candidate[:2])
        return max([candidate.neighbours, *alike]) + 1
