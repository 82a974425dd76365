"""Laplacians and connected components of a graph with symmetric weights A."""

import jax.numpy as jnp
from jax import Array, lax

from dscbdc_jax.ops.supports import DENSE, Support


def symmetrised(Z: Array, support: Support = DENSE) -> Array:
    """Return (|Z| + |Zᵀ|) / 2."""
    return (jnp.abs(Z) + jnp.abs(support.transpose(Z))) / 2


def laplacian(A: Array) -> Array:
    """Return the unnormalised Laplacian of (A + Aᵀ) / 2."""
    A = (A + A.T) / 2
    return jnp.diag(A.sum(axis=1)) - A


def components(A: Array, n: int, support: Support = DENSE) -> Array:
    """Name each sample's connected component by its lowest member."""

    def merge(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        names, _ = carry
        own, other = support.ends(names)
        lowest = jnp.minimum(names, support.row_min(jnp.where(A > 0, other, own)))
        # Passing the news to each group's root, then following roots, takes O(log n) rounds.
        merged = lowest.at[names].min(lowest)
        merged = lax.fori_loop(0, 4, lambda _, parent: parent[parent], merged)
        return merged, jnp.any(merged != names)

    start = jnp.arange(n, dtype=jnp.int32), jnp.array(True)
    return lax.while_loop(lambda carry: carry[1], merge, start)[0]
