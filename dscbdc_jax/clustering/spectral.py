"""Normalised spectral clustering (Ng, Jordan and Weiss 2001), for dense and sparse graphs."""

import functools
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array
from scipy import sparse
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.preprocessing import normalize

from dscbdc_jax.clustering.edges import to_edges
from dscbdc_jax.ops.eigen import lowest_eigenpairs, scrambled_block
from dscbdc_jax.ops.supports import DENSE, Support

Graph: TypeAlias = np.ndarray | sparse.csr_array
# Up to this size a full decomposition takes less time than compiling the block solver.
_FULL_EIGH_SAMPLES = 900
_SPARE_VECTORS = 10
# Small problems can afford more k-means starts: this, over n k, from 2 to 12.
_START_BUDGET = 100_000
_ZERO = 1e-5


class Spectrum(NamedTuple):
    """The lowest eigenvalues of a normalised Laplacian, ascending, with their vectors."""

    values: np.ndarray
    vectors: np.ndarray


def _normalised(A: Array, support: Support) -> Array:
    """Return D^-1/2 A D^-1/2. An isolated sample gets eigenvalue 1, not a cluster of its own."""
    degree = support.degree(A)
    own, other = support.ends(jnp.where(degree > 0, degree, 1) ** -0.5)
    return own * A * other


@jax.jit
def _laplacian(A: Array) -> Array:
    return jnp.eye(len(A), dtype=A.dtype) - _normalised(A, DENSE)


@jax.jit
def _full(A: Array) -> tuple[Array, Array]:
    return jnp.linalg.eigh(_laplacian(A))


def eigenvalues(graph: sparse.csr_array) -> np.ndarray:
    """Return the whole spectrum. SciPy skips the vectors, which JAX would compute and drop."""
    return scipy.linalg.eigvalsh(_laplacian(graph.toarray().astype(np.float32))).clip(0)


@functools.partial(jax.jit, static_argnames=("n", "count"))
def _iterative(A: Array, support: Support, n: int, count: int) -> tuple[Array, Array]:
    N = _normalised(A, support)
    width = -(-(count + _SPARE_VECTORS) // 8) * 8
    start = scrambled_block(n, width, A.dtype)
    return lowest_eigenpairs(
        lambda V: V - support.apply(N, V), 2.0, start, count, tol=1e-4, max_rounds=40, max_degree=60
    )[:2]


def spectrum(graph: Graph, count: int) -> Spectrum:
    """Return the `count` lowest eigenpairs of a symmetric, non-negative graph.

    Args:
        graph: The affinity.
        count: How many pairs; fewer come back if the graph is smaller.
    """
    graph = graph.astype(np.float32)
    n, is_dense = graph.shape[0], not sparse.issparse(graph)
    if n <= max(_FULL_EIGH_SAMPLES * (3 if is_dense else 1), 8 * count):
        values, vectors = _full(graph if is_dense else graph.toarray())  # type: ignore[union-attr]
    elif is_dense:
        values, vectors = _iterative(graph, DENSE, n, count)
    else:
        edges, weights = to_edges(graph)
        values, vectors = _iterative(weights, edges, n, count)
    return Spectrum(np.asarray(values)[:count].clip(0), np.asarray(vectors)[:, :count].copy())


def embed(graph: Graph, k: int, spare: int = 0) -> np.ndarray:
    """Return the k lowest eigenvectors, and `spare` more.

    Each spare one is weighted by the ratio of the k-th eigenvalue to its own. So they
    vanish after a clear gap, and otherwise soften the arbitrary cut at k.
    """
    values, vectors = spectrum(graph, k + spare)
    return vectors * np.minimum(1, (values[k - 1] + _ZERO) / (values + _ZERO))


def assign(vectors: np.ndarray, k: int, seed: int | None = None) -> np.ndarray:
    """Split the rows of an embedding into k non-empty clusters, by k-means on unit-length rows.

    One start takes the k most independent rows, which finds small clusters
    that k-means++ misses. With a seed, random starts compete with it on inertia.
    """
    points = normalize(vectors)
    pivots = scipy.linalg.qr(vectors[:, :k].T, mode="r", pivoting=True)[1][:k]
    left, _, right = np.linalg.svd(vectors[pivots, :k])
    starts = [np.pad(left @ right, ((0, 0), (0, vectors.shape[1] - k)))]
    if seed is not None:
        rng, count = np.random.RandomState(seed), np.clip(_START_BUDGET // (len(points) * k), 2, 12)
        starts += [kmeans_plusplus(points, k, random_state=rng)[0] for _ in range(count)]
    runs = (KMeans(k, init=start, n_init=1).fit(points) for start in starts)
    labels = min(runs, key=lambda run: run.inertia_).labels_
    # Number clusters by size, so that the same partition always has the same names.
    first = np.unique(labels, return_index=True)[1]
    return np.argsort(np.lexsort((first, -np.bincount(labels))))[labels]


def spectral_labels(graph: Graph, k: int, seed: int | None = None) -> np.ndarray:
    """Split a graph into k clusters."""
    return assign(embed(graph, k), k, seed)
