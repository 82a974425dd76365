"""A block eigensolver for the low end of a positive semi-definite operator.

Chebyshev-filtered subspace iteration: a block method finds repeated
eigenvalues, can start from an earlier answer, and needs only products.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from dscbdc_jax.ops.products import exact_matmul

Operator = Callable[[Array], Array]
# One filter may favour the lowest direction by about e^8; more would swamp the rest in float32.
_LOG_GAIN = 8.0


class Eigenpairs(NamedTuple):
    """Ascending values, orthonormal vectors, and the largest residual among those wanted."""

    values: Array
    vectors: Array
    residual: Array


def scrambled_block(n: int, m: int, dtype: jnp.dtype) -> Array:
    """Return a fixed n x m block with no structure, far cheaper to compile than a random one."""
    x = jnp.arange(1, n * m + 1, dtype=jnp.uint32).reshape(n, m)
    for multiplier in (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D):
        x = x * jnp.uint32(multiplier)
        x = x ^ (x >> 15)
    return (x.astype(dtype) / 2.0**31 - 1) * (3 / n) ** 0.5


def lowest_eigenpairs(
    operator: Operator,
    bound: ArrayLike,
    start: Array,
    wanted: ArrayLike,
    *,
    tol: float,
    max_rounds: int,
    max_degree: int,
) -> Eigenpairs:
    """Improve a block until its lowest `wanted` vectors are eigenvectors.

    Args:
        operator: Multiplies an n x m block by a symmetric matrix with spectrum in [0, bound].
        bound: An upper bound on that spectrum.
        start: The first block. Columns beyond `wanted` speed up convergence.
        wanted: How many pairs must converge; may be traced. With none, nothing is computed.
        tol: Stop once each wanted residual norm is below this share of `bound`.
        max_rounds: Stop after this many filters in any case.
        max_degree: Most products in one filter.
    """
    is_wanted = jnp.arange(start.shape[1]) < wanted

    def filtered(V: Array, values: Array) -> Array:
        cut = jnp.clip(values[-1], 1e-4 * bound, 0.99 * bound)
        centre, radius = (bound + cut) / 2, (bound - cut) / 2
        degree = jnp.clip(_LOG_GAIN / jnp.arccosh(centre / radius), 1, max_degree).astype(jnp.int32)

        def recur(i: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            mapped = (centre * pair[1] - operator(pair[1])) / radius
            return pair[1], jnp.where(i == 0, mapped, 2 * mapped - pair[0])

        return lax.fori_loop(0, degree, recur, (V, V))[1]

    def improve(carry: tuple[Array, Eigenpairs]) -> tuple[Array, Eigenpairs]:
        rounds, (values, V, _) = carry
        Q = jnp.linalg.qr(filtered(V, values))[0]
        AQ = operator(Q)
        values, rotation = jnp.linalg.eigh(exact_matmul(Q.T, AQ))
        V = exact_matmul(Q, rotation)
        errors = jnp.linalg.norm(exact_matmul(AQ, rotation) - V * values[None, :], axis=0)
        return rounds + 1, Eigenpairs(values, V, jnp.max(errors * is_wanted) / bound)

    guess = jnp.sort(jnp.sum(start * operator(start), axis=0) / jnp.sum(start**2, axis=0))
    unsolved = jnp.where(is_wanted[0], jnp.inf, 0).astype(start.dtype)
    return lax.while_loop(
        lambda carry: (carry[0] < max_rounds) & (carry[1].residual > tol),
        improve,
        (jnp.array(0), Eigenpairs(guess, start, unsolved)),
    )[1]
