"""The rows of a table that the voters see. The search for k and the vote share them."""

from typing import NamedTuple

import numpy as np

from dscbdc_jax.ensemble import constants
from dscbdc_jax.ensemble.spaces import Tables, fit_tables
from dscbdc_jax.ensemble.tables import axes_needed
from dscbdc_jax.features.samples import Samples, present
from dscbdc_jax.threads import serial_blas

_FIRST = 1000


class Census(NamedTuple):
    """Rows of `Samples` in random order, their tables, and the k and seed that they are for."""

    rows: np.ndarray
    tables: Tables
    k: int
    seed: int

    def serves(self, k: int, seed: int) -> bool:
        """Say whether a census for this k and seed would be the same."""
        enough = len(np.unique(self.rows)) >= k and axes_needed(k) == axes_needed(self.k)
        return enough and seed == self.seed


def drawn(samples: Samples, k: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw rows as often as they were given, with k distinct ones and some of each view."""
    rows = samples.shuffled(rng)
    if samples.strays is not None and np.sum(~samples.strays) >= k:
        rows = rows[~samples.strays[rows]]
    if len(rows) > size:  # Rare groups join the first rows, which all parts of a fit see.
        rows = rows[~np.isin(rows, samples.rare)]
        rows = np.r_[rng.permutation(np.r_[samples.rare, rows[:_FIRST]]), rows[_FIRST:]]
    first = rows[:size] if len(np.unique(rows[:size])) >= k else rows
    needed = [np.sort(np.unique(first, return_index=True)[1])[:k]]
    needed += [np.flatnonzero(present(view)[rows])[: 1 + size // 20] for view in samples.views]
    return rows[np.unique(np.concatenate([np.arange(min(size, len(rows))), *needed]))]


@serial_blas
def take_census(samples: Samples, k: int, seed: int, everything: bool = False) -> Census:
    """Survey the samples that are no strays, or with `everything` all distinct samples."""
    size = max(constants.SURVEY, samples.distinct * everything)
    rows = drawn(samples, samples.distinct if everything else k, size, np.random.default_rng(seed))
    weighed = samples.weighed or (False,) * len(samples.views)
    return Census(rows, fit_tables([X[rows] for X in samples.views], weighed, k), k, seed)
