"""Low-rank representation (Liu et al. 2013), by ADMM in the column space of X.

Minimises ‖Z‖_* + error_weight Σ_j ‖x_j - (ZᵀX)_j‖. With X = B diag(s) Vᵀ, the
optimum is Z = B Jᵀ, and the errors have the lengths of the rows of
(B - J) diag(s). So J has only as many columns as X has rank. Q stands for
B - J, and U is the scaled dual variable.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dscbdc_jax.methods.descent import Info, relative_change
from dscbdc_jax.methods.settings import Config, Scalar
from dscbdc_jax.ops.products import exact_matmul
from dscbdc_jax.ops.proximal import shrink_scaled_rows, shrink_singular_values

_PENALTY = 2.0
_RELAXATION = 1.5


class Hyperparams(NamedTuple):
    """The default suits samples of unit length."""

    error_weight: Scalar = 1.0


class State(NamedTuple):
    """Each matrix is n x min(n, d)."""

    J: Array
    Q: Array
    U: Array
    B: Array
    s: Array

    @property
    def Z(self) -> Array:
        return exact_matmul(self.B, self.J.T)


@functools.partial(jax.jit, static_argnames="config")
def init(X: Array, hp: Hyperparams, config: Config) -> State:
    """Decompose X, and start from Z = 0."""
    B, s, _ = jnp.linalg.svd(X, full_matrices=False)
    B = B * (s > 8 * jnp.finfo(X.dtype).eps * s[0])[None, :]
    return State(jnp.zeros_like(B), jnp.zeros_like(B), jnp.zeros_like(B), B, s)


@functools.partial(jax.jit, static_argnames="config")
def step(state: State, X: Array, hp: Hyperparams, config: Config) -> tuple[State, Info]:
    """Take one ADMM step."""
    _, Q, U, B, s = state
    J, nuclear_norm = shrink_singular_values(B - Q - U, 1 / _PENALTY)
    rest = _RELAXATION * (B - J) + (1 - _RELAXATION) * Q - U
    Q = shrink_scaled_rows(rest, s, hp.error_weight / _PENALTY)
    value = nuclear_norm + hp.error_weight * jnp.linalg.norm((B - J) * s[None, :], axis=1).sum()
    change = relative_change((J, state.J), (Q - rest, U))
    return State(J, Q, Q - rest, B, s), Info(value, change)
