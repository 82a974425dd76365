"""Graphs with symmetric weights A: Laplacians, connected components and Gaussian weights."""

import numpy as np
from jax import Array

from dscbdc_jax.ops.backends import namespace, repeat, segment_min, while_loop
from dscbdc_jax.ops.supports import DENSE, Support


def symmetrised(Z: Array, support: Support = DENSE) -> Array:
    """Return (|Z| + |Zᵀ|) / 2."""
    return (abs(Z) + abs(support.transpose(Z))) / 2


def laplacian(A: Array) -> Array:
    """Return the unnormalised Laplacian of (A + Aᵀ) / 2."""
    A = (A + A.T) / 2
    return namespace(A).diag(A.sum(axis=1)) - A


def components(A: Array, n: int, support: Support = DENSE) -> Array:
    """Name each sample's connected component by its lowest member."""
    xp = namespace(A, support)

    def merge(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        names, _ = carry
        own, other = support.ends(names)
        lowest = xp.minimum(names, support.row_min(xp.where(A > 0, other, own)))
        # Passing the news to each group's root, then following roots, takes O(log n) rounds.
        merged = xp.minimum(lowest, segment_min(lowest, names, n))
        merged = repeat(4, lambda _, parent: parent[parent], merged, xp)
        return merged, xp.any(merged != names)

    start = xp.arange(n, dtype=xp.int32), xp.array(True)
    return while_loop(lambda carry: carry[1], merge, start, xp)[0]


def gaussian_kernel(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Return exp(-‖x - y‖²) for all pairs of rows."""
    exponents = X @ (2 * Y).T - np.sum(X**2, axis=1)[:, None] - np.sum(Y**2, axis=1)
    # The floor keeps the values clear of subnormal numbers, which slow products tenfold.
    return np.exp(exponents.clip(-60, 0, out=exponents), out=exponents)
