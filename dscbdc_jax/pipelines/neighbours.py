"""For each query, the keys with the largest inner products."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dscbdc_jax.ops.products import exact_matmul

# Up to this many query-key pairs, an exhaustive search is as fast as building an index.
EXACT_PAIRS = 12_000**2
_BLOCK_PAIRS = 1 << 23
_PROBES = 12
_KEYS_PER_LIST = 150


@functools.partial(jax.jit, static_argnames="m")
def strongest(scores: Array, m: int, signed: bool) -> tuple[Array, Array]:
    """Return the columns and non-negative strengths of each row's m best scores."""
    values, index = lax.top_k(jnp.where(signed, jnp.abs(scores), scores), m)
    return index, jnp.maximum(values, 0)


@functools.partial(jax.jit, static_argnames="m")
def _exhaustive(queries: Array, keys: Array, m: int, signed: bool) -> tuple[Array, Array]:
    return strongest(exact_matmul(queries, keys.T), m, signed)


def _indexed(
    queries: np.ndarray, keys: np.ndarray, m: int, signed: bool
) -> tuple[np.ndarray, np.ndarray]:
    import faiss  # Only large inputs should pay for this import.

    d, lists = keys.shape[1], max(1, len(keys) // _KEYS_PER_LIST)
    index = faiss.IndexIVFFlat(faiss.IndexFlatIP(d), d, lists, faiss.METRIC_INNER_PRODUCT)
    index.cp.spherical, index.cp.niter, index.cp.min_points_per_centroid = True, 6, 1
    index.cp.max_points_per_centroid, index.nprobe = 20, _PROBES
    index.train(keys)
    index.add(keys)
    values, found = index.search(queries, m)
    if signed:
        # A point and its negative lie in the same subspace.
        opposite, others = index.search(-queries, m)
        values, found = np.hstack([values, opposite]), np.hstack([found, others])
        best = np.argsort(-values, axis=1)[:, :m]
        values, found = np.take_along_axis(values, best, 1), np.take_along_axis(found, best, 1)
    return found.clip(0).astype(np.int32), np.where(found < 0, 0, values.clip(0))


def largest_products(
    queries: np.ndarray, keys: np.ndarray, m: int, signed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and strengths of each query's m best keys, strongest first.

    With `signed`, a product counts by its absolute value; without, negative ones
    have strength 0. Past `EXACT_PAIRS` the search is approximate, through Faiss.
    """
    m = min(m, len(keys))
    if len(queries) * len(keys) > EXACT_PAIRS:
        return _indexed(queries, keys, m, signed)
    size = int(np.clip(_BLOCK_PAIRS // len(keys), 1, 256))
    padded, held = np.pad(queries, ((0, -len(queries) % size), (0, 0))), jnp.asarray(keys)
    blocks = [_exhaustive(x, held, m, signed) for x in np.split(padded, len(padded) // size)]
    index, values = (np.concatenate(part)[: len(queries)] for part in zip(*blocks, strict=True))
    return index, values
