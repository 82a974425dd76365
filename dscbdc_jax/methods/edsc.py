"""Efficient dense subspace clustering (Ji et al. 2014), by exact alternation.

Minimises ‖X - ZᵀX - E‖² / 2 + ridge ‖Z‖² / 2 + t ‖E‖₁, where t is
`error_threshold` times the root mean square of X's entries.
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
from dscbdc_jax.ops.ridge import ridge_keys


class Hyperparams(NamedTuple):
    """The defaults suit samples of unit length."""

    ridge: Scalar = 0.3
    error_threshold: Scalar = 0.2


class State(NamedTuple):
    """`keys` is (XXᵀ + ridge I)⁻¹ X."""

    Z: Array
    keys: Array


@functools.partial(jax.jit, static_argnames="config")
def init(X: Array, hp: Hyperparams, config: Config) -> State:
    """Start from the optimum for E = 0."""
    keys = ridge_keys(X, hp.ridge)
    return State(exact_matmul(keys, X.T), keys)


@functools.partial(jax.jit, static_argnames="config")
def step(state: State, X: Array, hp: Hyperparams, config: Config) -> tuple[State, Info]:
    """Minimise over E, then over Z."""
    t = hp.error_threshold * jnp.sqrt(jnp.mean(X**2))
    residual = X - exact_matmul(state.Z.T, X)
    E = soft_threshold(residual, t)
    value = (jnp.sum((residual - E) ** 2) + hp.ridge * jnp.sum(state.Z**2)) / 2
    Z = exact_matmul(state.keys, (X - E).T)
    return State(Z, state.keys), Info(value + t * jnp.abs(E).sum(), relative_change((Z, state.Z)))
