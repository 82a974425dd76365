"""Low-rank subspace clustering (Vidal and Favaro 2014), in closed form.

Minimises ‖X - ZᵀX‖² / 2 + rank_weight ‖Z‖_* over symmetric Z.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from dscbdc_jax.methods.settings import Scalar
from dscbdc_jax.ops.products import exact_matmul
from dscbdc_jax.ops.proximal import soft_threshold
from dscbdc_jax.ops.ridge import gram


class Hyperparams(NamedTuple):
    """The default suits samples of unit length."""

    rank_weight: Scalar = 0.1


@jax.jit
def solve(X: Array, hp: Hyperparams) -> Array:
    """Return Z."""
    squares, U = jnp.linalg.eigh(gram(X))
    real = squares > 8 * jnp.finfo(X.dtype).eps * squares[-1]
    kept = real * soft_threshold(squares, hp.rank_weight) / jnp.where(real, squares, 1)
    return exact_matmul(U * kept[None, :], U.T)
