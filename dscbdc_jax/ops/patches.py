"""The 3 x 3, stride-2 patches of images held as (channels, height, width, samples).

With samples last, a convolution is one product over patches, and patches are
copies of whole rows of memory. On CPU that is several times faster than
`lax.conv`, above all inside loops and under `vmap`. `unfold` and `fold` are
each other's gradient; autodiff would use a far slower scatter.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def halved(size: int) -> int:
    """Return a side's length after a stride of 2."""
    return (size + 1) // 2


def _take(x: Array, index: np.ndarray, valid: np.ndarray) -> Array:
    """Pick rows of x, with zeros where the index is not valid."""
    index, valid = np.broadcast_arrays(index, valid)
    rows = x.reshape(-1, x.shape[-1]).at[(index * valid).ravel()].get(mode="promise_in_bounds")
    return jnp.where(valid.reshape(-1, 1), rows, 0).reshape(*index.shape, -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def unfold(x: Array, size: tuple[int, ...]) -> Array:
    """Return (c, 3, 3, h/2, w/2, n) patches centred on the even pixels of images of `size`."""
    h, w = size
    c, down, right, i, j = np.ogrid[: len(x), -1:2, -1:2, 0:h:2, 0:w:2]
    i, j = i + down, j + right
    return _take(x, (c * h + i) * w + j, (i >= 0) & (i < h) & (j >= 0) & (j < w))


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def fold(patches: Array, size: tuple[int, ...]) -> Array:
    """Add overlapping patches into (c, h, w, n) images: the adjoint of `unfold`."""
    rows, columns = map(halved, size)
    c, i, j = np.ogrid[: len(patches), : size[0], : size[1]]
    parts = []
    # Along each axis a pixel lies in the patch at half its index and, if odd, in the next.
    for below, beside in itertools.product((0, 1), repeat=2):
        row, column = i // 2 + below, j // 2 + beside
        down, right = i - 2 * row + 1, j - 2 * column + 1
        index = (((c * 3 + down) * 3 + right) * rows + row) * columns + column
        valid = (down >= 0) & (right >= 0) & (row < rows) & (column < columns)
        parts.append(_take(patches, index, valid))
    return functools.reduce(jnp.add, parts)


unfold.defvjp(lambda x, size: (unfold(x, size), None), lambda size, _, g: (fold(g, size),))
fold.defvjp(lambda x, size: (fold(x, size), None), lambda size, _, g: (unfold(g, size),))
