"""Sparse subspace clustering (Elhamifar and Vidal 2013), by over-relaxed ADMM.

Minimises ‖X - ZᵀX‖² / 2 + sparsity ‖Z‖₁ with a zero diagonal. U is the scaled
dual variable. A step costs one n x n x n product.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dscbdc_jax.methods.descent import Info, relative_change
from dscbdc_jax.methods.settings import Config, Scalar
from dscbdc_jax.ops.products import exact_matmul
from dscbdc_jax.ops.proximal import soft_threshold
from dscbdc_jax.ops.ridge import gram, ridge_inverse
from dscbdc_jax.ops.supports import DENSE

RELAXATION = 1.8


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


def admm(state: State, sparsity: Scalar) -> tuple[State, Info]:
    """Take one step. The loss is the objective split between the step's two copies of Z."""
    Z, U, inverse = state
    rho, eye = penalty(sparsity), jnp.eye(len(Z), dtype=Z.dtype)
    target = Z - U - eye
    offset = exact_matmul(inverse, target)
    mixed = RELAXATION * (eye + offset) + (1 - RELAXATION) * Z + U
    new = DENSE.off_diagonal(soft_threshold(mixed, sparsity / rho))
    # XXᵀ offset = ρ (target - offset), so the residual needs no further product.
    value = rho / 2 * jnp.sum(offset * (target - offset)) + sparsity * jnp.sum(jnp.abs(new))
    change = relative_change((new, Z), (mixed - new, U))
    return State(new, mixed - new, inverse), Info(value, change)


def loss(Z: Array, X: Array, hp: Hyperparams) -> Array:
    """Return the objective."""
    return jnp.sum((X - exact_matmul(Z.T, X)) ** 2) / 2 + hp.sparsity * jnp.sum(jnp.abs(Z))


@functools.partial(jax.jit, static_argnames="config")
def init(X: Array, hp: Hyperparams, config: Config) -> State:
    """Start from Z = 0."""
    rho = penalty(hp.sparsity)
    inverse = rho * ridge_inverse(gram(X), rho)
    return State(jnp.zeros_like(inverse), jnp.zeros_like(inverse), inverse)


@functools.partial(jax.jit, static_argnames="config")
def step(state: State, X: Array, hp: Hyperparams, config: Config) -> tuple[State, Info]:
    """Take one ADMM step."""
    return admm(state, hp.sparsity)
