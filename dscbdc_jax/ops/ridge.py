"""Ridge regression of samples on one another, which most methods here start from."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jax.typing import ArrayLike
from scipy.linalg import get_lapack_funcs

from dscbdc_jax.ops.backends import either_way, namespace
from dscbdc_jax.ops.products import exact_matmul
from dscbdc_jax.ops.supports import DENSE


@either_way
@jax.jit
def gram(F: Any) -> Any:
    """Return the inner products of F's rows."""
    return exact_matmul(F, F.T)


@either_way
@jax.jit
def ridge_inverse(G: Any, ridge: ArrayLike) -> Any:
    """Return (G + ridge I)⁻¹. A ridge below G's rounding error is raised to it."""
    xp = namespace(G, ridge)
    eye = xp.eye(len(G), dtype=G.dtype)
    shifted = G + xp.maximum(ridge, xp.finfo(G.dtype).eps * (xp.trace(G) + 1)) * eye
    if xp is jnp:
        return cho_solve(cho_factor(shifted), eye)
    # LAPACK inverts from the factor in under half the operations of solving for the identity.
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (shifted,))
    factor, failed = factorise(shifted.T, overwrite_a=True)
    upper = invert(factor, overwrite_c=True)[0]
    return eye * np.nan if failed else upper + upper.T - upper.T * eye


@either_way
@jax.jit
def ridge_codes(G: Any, ridge: ArrayLike) -> Any:
    """Minimise ‖F - ZᵀF‖² + ridge ‖Z‖² over Z with a zero diagonal, given G = FFᵀ."""
    P = ridge_inverse(G, ridge)
    return DENSE.off_diagonal(-P / P.diagonal()[None, :])


@either_way
@jax.jit
def ridge_keys(F: Any, ridge: ArrayLike) -> Any:
    """Return K such that K f is the ridge code of any sample f over the rows of F."""
    if F.shape[0] <= F.shape[1]:
        return exact_matmul(ridge_inverse(gram(F), ridge), F)
    return exact_matmul(F, ridge_inverse(gram(F.T), ridge))
