"""Build each candidate's graph on a few thousand samples, and weigh them without labels."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse, special

from dscbdc_jax.clustering.neighbourhoods import neighbour_graph, shared_neighbours
from dscbdc_jax.clustering.spectral import Spectrum
from dscbdc_jax.ops.ridge import gram, ridge_codes
from dscbdc_jax.pipelines.candidates import Candidate, candidates_for, code_names
from dscbdc_jax.pipelines.encodings import Encodings
from dscbdc_jax.pipelines.layers import Code
from dscbdc_jax.pipelines.neighbours import strongest
from dscbdc_jax.pipelines.relevance import relevance
from dscbdc_jax.pipelines.samples import View, present

DENSE_SAMPLES = 2500
MAX_NEIGHBOURS = 80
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


@functools.partial(jax.jit, static_argnames="m")
def _strongest_codes(G: Array, ridge: float, m: int, signed: bool) -> tuple[Array, Array]:
    scale = jnp.maximum(jnp.diag(G), 1e-12) ** -0.5
    return strongest(ridge_codes(scale[:, None] * G * scale[None, :], ridge).T, m, signed)


class Survey:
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
        size = (
            n
            if everything
            else int(np.clip(_SAMPLES_PER_CLUSTER * k, DENSE_SAMPLES, _MAX_SURVEYED))
        )
        order = np.random.default_rng(seed).permutation(n)
        # However rare a view is, it needs a few samples to fit its encoders on.
        rare = [order[present(view)[order]][: 1 + size // 20] for view in views]
        self.rows = np.unique(np.concatenate([order[:size], *rare]))
        self.masks = [present(view)[self.rows] for view in views]
        self.encodings = [
            Encodings(view[self.rows[mask]], k, weights)
            for view, mask, weights in zip(
                views, self.masks, trained or [{}] * len(views), strict=True
            )
        ]
        self.candidates = candidates_for(self.encodings)
        self._last_gram: tuple[tuple[str, ...], Array] | None = None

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
        """Return one code of view v. Zeros for the samples it lacks would set them apart."""
        (chain, F), mask = self.encodings[v][name], self.masks[v]
        if mask.all():
            return Code(chain, F)
        full = np.tile(F.mean(axis=0), (len(mask), 1))
        full[mask] = F
        return Code(chain, full)

    def recipe(self, candidate: Candidate) -> list[tuple[int, float, str]]:
        """Return the view, weight and name of each code that a candidate joins."""
        names = [code_names(candidate, encodings) for encodings in self.encodings]
        weights = self.view_weights
        return [(v, weights[v] / len(own), name) for v, own in enumerate(names) for name in own]

    def parts(self, candidate: Candidate) -> list[tuple[int, float, Code]]:
        """Return the (view, weight, code) triples that a candidate joins."""
        return [(v, w, self.code(v, name)) for v, w, name in self.recipe(candidate)]

    def ridge(self, candidate: Candidate) -> float:
        """Return the weight of ‖Z‖²."""
        return float(candidate.ridge)

    def graph(self, candidate: Candidate) -> sparse.csr_array:
        """Solve for a candidate's Z in closed form, over all pairs of surveyed samples."""
        if self._last_gram is None or self._last_gram[0] != candidate.codes:
            grams = (
                np.asarray(gram(code.F)) * np.float32(w) for _, w, code in self.parts(candidate)
            )
            self._last_gram = candidate.codes, jnp.asarray(sum(grams))
        m = min(MAX_NEIGHBOURS, len(self.rows))
        best = _strongest_codes(self._last_gram[1], self.ridge(candidate), m, candidate.signed)
        return build_graph(candidate, np.asarray(best[0]), np.asarray(best[1]), self.k)
