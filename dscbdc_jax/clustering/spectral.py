"""Normalised spectral clustering (Ng, Jordan and Weiss 2001), for dense and sparse graphs."""

import functools
import itertools
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dscbdc_jax.clustering.assignment import assign
from dscbdc_jax.clustering.edges import is_small, localised, to_edges
from dscbdc_jax.ops.backends import either_way, namespace
from dscbdc_jax.ops.eigen import lowest_eigenpairs, scrambled_block
from dscbdc_jax.ops.supports import DENSE, Support
from dscbdc_jax.ops.threads import serial_blas

Graph: TypeAlias = np.ndarray | sparse.csr_array
# Up to these sizes a direct decomposition takes less time than the block solver.
_DIRECT_SPARSE, _DIRECT_DENSE = 700, 2700
_SPARE_VECTORS = 10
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


def _fading(values: Any, k: int) -> Any:
    """Return 1 for the k lowest eigenvalues, and for each later one the k-th's ratio to it."""
    values = values.clip(0) + _ZERO
    return (values[k - 1] / values).clip(max=1)


@either_way
@functools.partial(jax.jit, static_argnames=("n", "count", "k"))
def _iterative(A: Any, support: Support, n: int, count: int, k: int) -> tuple[Any, Any]:
    N = _normalised(A, support)
    width = -(-(count + _SPARE_VECTORS) // 8) * 8
    start = scrambled_block(n, width, A.dtype, namespace(A))
    return lowest_eigenpairs(
        lambda V: V - support.apply(N, V),
        2.0,
        start,
        count,
        tol=1e-4,
        max_rounds=40,
        max_degree=60,
        importance=functools.partial(_fading, k=k),
    )[:2]


@serial_blas
def spectrum(graph: Graph, count: int, spare: int = 0) -> Spectrum:
    """Return the `count` lowest eigenpairs of a symmetric, non-negative graph.

    Args:
        graph: The affinity.
        count: How many pairs; fewer come back if the graph is smaller.
        spare: How many more, each only as exact as its weight in `embed` needs.
    """
    n, is_dense = graph.shape[0], not sparse.issparse(graph)
    k, count = count, count + spare
    if n <= max(_DIRECT_DENSE if is_dense else _DIRECT_SPARSE, 8 * count):
        values, vectors = scipy.linalg.eigh(
            _laplacian(graph), subset_by_index=(0, min(count, n) - 1)
        )
    elif is_dense:
        values, vectors = _iterative(np.asarray(graph, np.float32), DENSE, n, count, k)
    else:
        graph, places = localised(sparse.csr_array(graph))
        edges, weights = to_edges(graph)
        if not is_small(edges, count):
            edges, weights = jax.device_put((edges, weights))
        values, vectors = _iterative(weights, edges, n, count, k)
        vectors = np.asarray(vectors)[places]
    return Spectrum(np.asarray(values)[:count].clip(0), np.asarray(vectors)[:, :count].copy())


def embed(graph: Graph, k: int, spare: int = 0) -> np.ndarray:
    """Return the k lowest eigenvectors, and `spare` more.

    Each spare one is weighted by the ratio of the k-th eigenvalue to its own. So they
    vanish after a clear gap, and otherwise soften the arbitrary cut at k.
    """
    values, vectors = spectrum(graph, k, spare)
    return vectors * _fading(values, k)


def spectral_labels(graph: Graph, k: int, seed: int | None = None) -> np.ndarray:
    """Split a graph into k clusters."""
    return assign(embed(graph, k), k, seed)
