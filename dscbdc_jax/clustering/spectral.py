"""Normalised spectral clustering (Ng, Jordan and Weiss 2001), for dense and sparse graphs."""

import itertools
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.preprocessing import normalize

from dscbdc_jax.clustering.edges import is_small, to_edges
from dscbdc_jax.ops.backends import jit_on_device, namespace
from dscbdc_jax.ops.eigen import lowest_eigenpairs, scrambled_block
from dscbdc_jax.ops.supports import DENSE, Support
from dscbdc_jax.ops.threads import serial_blas

Graph: TypeAlias = np.ndarray | sparse.csr_array
# Up to these sizes a direct decomposition takes less time than the block solver.
_DIRECT_SPARSE, _DIRECT_DENSE = 700, 2700
_SPARE_VECTORS = 10
# Small problems can afford more k-means starts: this, over n k, from 2 to 12.
_START_BUDGET = 100_000
_SAMPLED, _MOST_STARTS, _MOST_CENTRES = 4000, 40, 400
# Below this inertia no sample is far from its centre, so no other start could win.
_TIGHT = 0.1
_ZERO = 1e-5


class Spectrum(NamedTuple):
    """The lowest eigenvalues of a normalised Laplacian, ascending, with their vectors."""

    values: np.ndarray
    vectors: np.ndarray


def _normalised(A: Any, support: Support) -> Any:
    """Return D^-1/2 A D^-1/2. An isolated sample gets eigenvalue 1, not a cluster of its own."""
    degree = support.degree(A)
    own, other = support.ends(namespace(degree).where(degree > 0, degree, 1) ** -0.5)
    return own * A * other


def _laplacian(graph: Any) -> np.ndarray:
    A = graph.toarray() if sparse.issparse(graph) else graph
    return np.eye(len(A), dtype=np.float32) - _normalised(np.asarray(A, np.float32), DENSE)


def eigenvalues(graph: sparse.csr_array) -> np.ndarray:
    """Return the whole spectrum, ascending. It is the union of the components' spectra."""
    count, names = connected_components(graph)
    order = np.argsort(names, kind="stable")
    L, ends = _laplacian(graph[order][:, order]), np.cumsum(np.bincount(names, minlength=count))
    blocks = (L[start:end, start:end] for start, end in itertools.pairwise([0, *ends]))
    return np.sort(np.concatenate(list(map(scipy.linalg.eigvalsh, blocks)))).clip(0)


@jit_on_device("n", "count")
def _iterative(A: Any, support: Support, n: int, count: int) -> tuple[Any, Any]:
    N = _normalised(A, support)
    width = -(-(count + _SPARE_VECTORS) // 8) * 8
    start = scrambled_block(n, width, A.dtype, namespace(A))
    return lowest_eigenpairs(
        lambda V: V - support.apply(N, V), 2.0, start, count, tol=1e-4, max_rounds=40, max_degree=60
    )[:2]


def spectrum(graph: Graph, count: int) -> Spectrum:
    """Return the `count` lowest eigenpairs of a symmetric, non-negative graph.

    Args:
        graph: The affinity.
        count: How many pairs; fewer come back if the graph is smaller.
    """
    n, is_dense = graph.shape[0], not sparse.issparse(graph)
    if n <= max(_DIRECT_DENSE if is_dense else _DIRECT_SPARSE, 8 * count):
        values, vectors = scipy.linalg.eigh(
            _laplacian(graph), subset_by_index=(0, min(count, n) - 1)
        )
    elif is_dense:
        values, vectors = _iterative(np.asarray(graph, np.float32), DENSE, n, count)
    else:
        edges, weights = to_edges(graph)
        if not is_small(edges, count):
            edges, weights = jax.device_put((edges, weights))
        values, vectors = _iterative(weights, edges, n, count)
    return Spectrum(np.asarray(values)[:count].clip(0), np.asarray(vectors)[:, :count].copy())


def embed(graph: Graph, k: int, spare: int = 0) -> np.ndarray:
    """Return the k lowest eigenvectors, and `spare` more.

    Each spare one is weighted by the ratio of the k-th eigenvalue to its own. So they
    vanish after a clear gap, and otherwise soften the arbitrary cut at k.
    """
    values, vectors = spectrum(graph, k + spare)
    return vectors * np.minimum(1, (values[k - 1] + _ZERO) / (values + _ZERO))


def _kmeans(points: np.ndarray, start: np.ndarray) -> KMeans:
    return KMeans(len(start), init=start, n_init=1).fit(points)


def _random_start(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Return the centres of the best k-means++ run on a sample of the points."""
    rng, size = np.random.RandomState(seed), max(_SAMPLED, 20 * k)
    if len(points) > size:
        points = points[rng.permutation(len(points))[:size]]
    count = np.clip(_START_BUDGET // (len(points) * k), 2, 12)
    if points.shape[1] > k:  # Spare vectors make many local optima.
        count = max(count, min(_MOST_STARTS, _MOST_CENTRES // k))
    starts = (kmeans_plusplus(points, k, random_state=rng)[0] for _ in range(count))
    runs = (_kmeans(points, start) for start in starts)
    return min(runs, key=lambda run: run.inertia_).cluster_centers_


@serial_blas
def assign(vectors: np.ndarray, k: int, seed: int | None = None) -> np.ndarray:
    """Split the rows of an embedding into k non-empty clusters, by k-means on unit-length rows.

    One start takes the k most independent rows, which finds small clusters
    that k-means++ misses. With a seed, random starts compete with it on inertia.
    """
    points = normalize(vectors)
    pivots = scipy.linalg.qr(vectors[:, :k].T, mode="r", pivoting=True)[1][:k]
    left, _, right = np.linalg.svd(vectors[pivots, :k])
    runs = [_kmeans(points, np.pad(left @ right, ((0, 0), (0, vectors.shape[1] - k))))]
    if seed is not None and runs[0].inertia_ > _TIGHT:
        runs.append(_kmeans(points, _random_start(points, k, seed)))
    labels = min(runs, key=lambda run: run.inertia_).labels_
    # Number clusters by size, so that the same partition always has the same names.
    first = np.unique(labels, return_index=True)[1]
    return np.argsort(np.lexsort((first, -np.bincount(labels))))[labels]


def spectral_labels(graph: Graph, k: int, seed: int | None = None) -> np.ndarray:
    """Split a graph into k clusters."""
    return assign(embed(graph, k), k, seed)
