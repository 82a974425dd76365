"""Low-rank kernel subspace clustering (Ji et al. 2017).

Learns features B, as rows, whose Gram matrix stays near the kernel
K = (XXᵀ + offset)² / (1 + offset)². With a zero diagonal in Z, it minimises

    ‖B - ZᵀB‖² / 2 + sparsity ‖Z‖₁ + rank_weight ‖B‖_* + kernel_weight ‖K - BBᵀ‖² / 2.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from dscbdc_jax.methods import ssc
from dscbdc_jax.methods.descent import Info, relative_change
from dscbdc_jax.methods.settings import Config, Scalar
from dscbdc_jax.ops.products import exact_matmul
from dscbdc_jax.ops.ridge import gram

_SPARSE_STEPS = 10


class Hyperparams(NamedTuple):
    """The defaults suit samples of unit length. `kernel_weight` must be positive."""

    sparsity: Scalar = 0.03
    rank_weight: Scalar = 0.01
    kernel_weight: Scalar = 100.0
    offset: Scalar = 0.0


class State(NamedTuple):
    """U is the dual variable of the sparse coding."""

    Z: Array
    U: Array
    K: Array


def update_B(Z: Array, K: Array, hp: Hyperparams) -> tuple[Array, Array]:
    """Minimise over B, and return its left singular vectors and values."""
    misfit = gram(jnp.eye(len(Z), dtype=Z.dtype) - Z)
    target, vectors = jnp.linalg.eigh(K - misfit / (2 * hp.kernel_weight))
    # Each value s minimises (target - s²)² / 2 + t s: the largest root of a cubic, or else 0.
    t, radius = hp.rank_weight / hp.kernel_weight, jnp.sqrt(jnp.maximum(target, 1e-12) / 3)
    s = 2 * radius * jnp.cos(jnp.arccos(jnp.clip(-t / (4 * radius**3), -1, 1)) / 3)
    return vectors, jnp.where(s**3 / 2 - target * s + t < 0, s, 0)


@functools.partial(jax.jit, static_argnames="config")
def init(X: Array, hp: Hyperparams, config: Config) -> State:
    """Form the kernel, and start from Z = 0."""
    K = ((gram(X) + hp.offset) / (1 + hp.offset)) ** 2
    return State(jnp.zeros_like(K), jnp.zeros_like(K), K)


@functools.partial(jax.jit, static_argnames="config")
def step(state: State, X: Array, hp: Hyperparams, config: Config) -> tuple[State, Info]:
    """Minimise over B, then take a few of SSC's steps on it."""
    vectors, s = update_B(state.Z, state.K, hp)
    rho, B = ssc.penalty(hp.sparsity), vectors * s[None, :]
    inverse = exact_matmul(vectors * (rho / (s**2 + rho))[None, :], vectors.T)
    (Z, U, _), infos = lax.scan(
        lambda coding, _: ssc.admm(coding, hp.sparsity),
        ssc.State(state.Z, state.U, inverse),
        length=_SPARSE_STEPS,
    )
    value = hp.rank_weight * s.sum() + hp.kernel_weight / 2 * jnp.sum((state.K - gram(B)) ** 2)
    return State(Z, U, state.K), Info(value + infos.loss[-1], relative_change((Z, state.Z)))
