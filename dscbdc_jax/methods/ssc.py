"""Sparse subspace clustering (Elhamifar and Vidal 2013), by over-relaxed ADMM.

Minimises ‖X - ZᵀX‖² / 2 + sparsity ‖Z‖₁ with a zero diagonal. U is the scaled
dual variable. A step costs one n x n x n product.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from dscbdc_jax.methods.descent import Info, relative_change
from dscbdc_jax.methods.settings import Config, Scalar
from dscbdc_jax.ops.products import exact_matmul
from dscbdc_jax.ops.proximal import soft_threshold
from dscbdc_jax.ops.ridge import gram, ridge_inverse
from dscbdc_jax.ops.supports import DENSE

_RELAXATION = 1.8
_WORKING_SET, _ROUNDS, _INNER_STEPS = 32, 14, 30
# The small problems converge faster with a penalty this many times lower.
_SMALL_PENALTY = 4


class Hyperparams(NamedTuple):
    """The default suits samples of unit length."""

    sparsity: Scalar = 0.02


class State(NamedTuple):
    """`inverse` is ρ (XXᵀ + ρI)⁻¹."""

    Z: Array
    U: Array
    inverse: Array


def penalty(sparsity: Scalar) -> Scalar:
    """Return ADMM's ρ. A fixed threshold, sparsity / ρ, converges well on unit-length samples."""
    return 20 * sparsity + 1e-3


def _shrink(solved: Array, Z: Array, U: Array, threshold: Scalar) -> tuple[Array, Array]:
    """Finish an ADMM step from its least-squares half. Return the new Z and U."""
    mixed = _RELAXATION * solved + (1 - _RELAXATION) * Z + U
    new = soft_threshold(mixed, threshold)
    return new, mixed - new


def admm(state: State, sparsity: Scalar) -> tuple[State, Info]:
    """Take one step. The loss is the objective split between the step's two copies of Z."""
    Z, U, inverse = state
    rho, eye = penalty(sparsity), jnp.eye(len(Z), dtype=Z.dtype)
    target = Z - U - eye
    offset = exact_matmul(inverse, target)
    new, dual = _shrink(eye + offset, Z, U, jnp.where(eye > 0, jnp.inf, sparsity / rho))
    # XXᵀ offset = ρ (target - offset), so the residual needs no further product.
    value = rho / 2 * jnp.sum(offset * (target - offset)) + sparsity * jnp.sum(jnp.abs(new))
    return State(new, dual, inverse), Info(value, relative_change((new, Z), (dual, U)))


def _on_working_sets(G: Array, sparsity: Scalar) -> Array:
    """Approach Z by solving, for each sample, over its few most promising others at a time."""
    n, m, rho = len(G), min(_WORKING_SET, len(G) - 1), penalty(sparsity) / _SMALL_PENALTY
    rows = jnp.arange(n)[:, None]

    def improve(_: int, A: Array) -> Array:
        pull = G - exact_matmul(A, G)
        chosen = lax.top_k(DENSE.off_diagonal(1 + jnp.abs(pull) + (A != 0)), m)[1]
        small = G[chosen[:, :, None], chosen[:, None, :]]
        inverse, b = jax.vmap(ridge_inverse, (0, None))(small, rho), G[rows, chosen]

        def advance(_: int, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            solved = jnp.sum(inverse * (b + rho * (pair[0] - pair[1]))[:, None, :], axis=2)
            return _shrink(solved, *pair, sparsity / rho)

        start = A[rows, chosen], jnp.clip(pull[rows, chosen], -sparsity, sparsity) / rho
        return (
            jnp.zeros_like(A)
            .at[rows, chosen]
            .set(lax.fori_loop(0, _INNER_STEPS, advance, start)[0])
        )

    return lax.fori_loop(0, _ROUNDS, improve, jnp.zeros_like(G)).T


def loss(Z: Array, X: Array, hp: Hyperparams) -> Array:
    """Return the objective."""
    return jnp.sum((X - exact_matmul(Z.T, X)) ** 2) / 2 + hp.sparsity * jnp.sum(jnp.abs(Z))


@functools.partial(jax.jit, static_argnames="config")
def init(X: Array, hp: Hyperparams, config: Config) -> State:
    """Start from the solution on working sets, which is the optimum if Z is sparse enough."""
    G, rho = gram(X), penalty(hp.sparsity)
    Z = _on_working_sets(G, hp.sparsity)
    pull = G - exact_matmul(G, Z)
    bound = jnp.where(jnp.eye(len(G), dtype=bool), jnp.inf, hp.sparsity)
    return State(Z, jnp.clip(pull, -bound, bound) / rho, rho * ridge_inverse(G, rho))


@functools.partial(jax.jit, static_argnames="config")
def step(state: State, X: Array, hp: Hyperparams, config: Config) -> tuple[State, Info]:
    """Take one ADMM step."""
    return admm(state, hp.sparsity)
