"""One formula for two kinds of array.

Compiling an alternation takes seconds, and running it on a few thousand samples a
fraction of one. So its formulas take their functions from their arguments: NumPy
arrays are computed at once on the host, and JAX arrays are traced, compiled and may
be sharded. This module holds what the two spell differently.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from scipy import linalg, sparse

from dscbdc_jax.ops.threads import in_threads

T = TypeVar("T")


def on_host(*trees: Any) -> bool:
    """Say whether no array is JAX's, traced or not."""
    return not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Any) -> Any:
    """Return `numpy` or `jax.numpy`, whichever the arrays need."""
    return np if on_host(*trees) else jnp


@functools.cache
def either_way(compiled: Any) -> Callable[..., Any]:
    """Return a version of a jitted function that compiles nothing if all arrays are NumPy's."""

    @functools.wraps(compiled.__wrapped__)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not on_host(args, kwargs):
            return compiled(*args, **kwargs)
        # As in compiled code, a value that is not finite is for the caller to find.
        with np.errstate(all="ignore"):
            return compiled.__wrapped__(*args, **kwargs)

    return call


def while_loop(going: Callable[[T], Any], body: Callable[[T], T], carry: T, xp: Any) -> T:
    """`lax.while_loop`."""
    if xp is jnp:
        return lax.while_loop(going, body, carry)
    while going(carry):
        carry = body(carry)
    return carry


def repeat(count: Any, body: Callable[[Any, T], T], carry: T, xp: Any) -> T:
    """`lax.fori_loop` from 0."""
    if xp is jnp:
        return lax.fori_loop(0, count, body, carry)
    return functools.reduce(lambda value, i: body(i, value), range(count), carry)


def constant(tree: T) -> T:
    """`lax.stop_gradient`."""
    return tree if on_host(tree) else lax.stop_gradient(tree)


def take(x: Any, index: Any) -> Any:
    """Return the rows of x at indices that are known to be in range."""
    if on_host(x, index):
        return x.take(index, axis=0)
    return jnp.asarray(x).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def segment_sum(x: Any, index: Any, n: int, ascending: bool = False) -> Any:
    """Add up the rows of x that share an index from 0 to n - 1."""
    if on_host(x, index):
        columns = np.arange(len(index) + 1, dtype=index.dtype)
        return sparse.csc_array((np.ones(len(index), x.dtype), index, columns), (n, len(x))) @ x
    return jax.ops.segment_sum(x, index, n, ascending, mode="promise_in_bounds")


def segment_min(x: Any, index: Any, n: int, ascending: bool = False) -> Any:
    """Return the least of the integers that share an index; the type's largest if none does."""
    if on_host(x, index):
        np.minimum.at(least := np.full(n, np.iinfo(x.dtype).max, x.dtype), index, x)
        return least
    return jax.ops.segment_min(x, index, n, ascending)


def eigh(A: Any) -> tuple[Any, Any]:
    """`jnp.linalg.eigh`, which answers NaN where NumPy would raise."""
    if on_host(A) and not np.isfinite(A).all():
        return A[0] * np.nan, A * np.nan
    return namespace(A).linalg.eigh(A)


def orthonormalised(V: Any) -> Any:
    """Return the Q of V's thin QR decomposition. NumPy's own would work in float64."""
    if on_host(V):
        return linalg.qr(V, mode="economic", check_finite=False)[0]
    return jnp.linalg.qr(V)[0]


def each(function: Callable[[Any], T], stacked: Any) -> T:
    """`lax.map`, which on the host runs in threads."""
    if not on_host(stacked):
        return lax.map(function, stacked)
    count = len(jax.tree.leaves(stacked)[0])
    items = (jax.tree.map(operator.itemgetter(i), stacked) for i in range(count))
    results = in_threads(np.errstate(all="ignore")(function), items)
    return jax.tree.map(lambda *leaves: np.stack(leaves), *results)
