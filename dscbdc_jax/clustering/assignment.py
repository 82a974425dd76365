"""From a spectral embedding to labels."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from dscbdc_jax.ops.threads import serial_blas

# Small problems can afford more k-means starts: this, over n k, from 2 to 12.
_START_BUDGET = 100_000
_SAMPLED = 4000
# Below this inertia no sample is far from its centre, so no other start could win.
_TIGHT = 0.1


def _kmeans(points: np.ndarray, start: np.ndarray) -> KMeans:
    return KMeans(len(start), init=start, n_init=1).fit(points)


def _random_runs(points: np.ndarray, k: int, seed: int) -> Iterator[KMeans]:
    """Yield runs from k-means++ starts. Among many points, the starts compete on samples."""
    rng, size = np.random.RandomState(seed), max(_SAMPLED, 20 * k)
    count = int(np.clip(_START_BUDGET // (min(len(points), size) * k), 2, 12))
    if points.shape[1] > k:  # Spare vectors make many local optima.
        count = max(count, min(10, 400 // k))
    model = KMeans(k, n_init=count, random_state=rng)
    if len(points) <= size:
        yield model.fit(points)
        return
    for _ in range(1 + count // 2):
        sample = points[rng.permutation(len(points))[:size]]
        yield _kmeans(points, model.fit(sample).cluster_centers_)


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
        runs += _random_runs(points, k, seed)
    labels = min(runs, key=lambda run: run.inertia_).labels_
    # Number clusters by size, so that the same partition always has the same names.
    first = np.unique(labels, return_index=True)[1]
    return np.argsort(np.lexsort((first, -np.bincount(labels))))[labels]
