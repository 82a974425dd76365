"""From a spectral embedding to labels."""

import itertools

import numpy as np
import scipy.linalg
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

# Small problems can afford more k-means starts: this, over n k, from 2 to 12.
_START_BUDGET = 100_000
_SAMPLED = 4000
# Below this inertia no sample is far from its centre, so no other start could win.
_TIGHT = 0.1


def _kmeans(points: np.ndarray, start: np.ndarray) -> KMeans:
    return KMeans(len(start), init=start, n_init=1).fit(points)


def _random_run(points: np.ndarray, k: int, seed: int) -> KMeans:
    """Return the best run from k-means++ starts or, among many points, the most typical.

    Many points with no clear gap have optima of nearly equal inertia, of which the lowest
    is a matter of chance. The one most like the others' varies less from seed to seed.
    """
    rng, size = np.random.RandomState(seed), max(_SAMPLED, 20 * k)
    count = int(np.clip(_START_BUDGET // (min(len(points), size) * k), 2, 12))
    if points.shape[1] > k:  # Spare vectors make many local optima.
        count = max(count, min(10, 400 // k))
    if len(points) <= size:
        return KMeans(k, n_init=count, random_state=rng).fit(points)
    common, *samples = (points[rng.choice(len(points), size, False)] for _ in range(2 * count))
    runs = [KMeans(k, n_init=count // 2, random_state=rng).fit(sample) for sample in samples]
    labels = [run.predict(common) for run in runs]
    agreement = np.zeros((len(runs),) * 2)
    for i, j in itertools.combinations(range(len(runs)), 2):
        agreement[i, j] = agreement[j, i] = rand_index(labels[i], labels[j], k)
    return _kmeans(points, runs[agreement.sum(axis=1).argmax()].cluster_centers_)


def rand_index(a: np.ndarray, b: np.ndarray, k: int) -> float:
    """Return the adjusted Rand index of labels below k, without scikit-learn's costly checks."""
    both, first, second = (np.sum(np.bincount(x) ** 2.0) - len(x) for x in (a * k + b, a, b))
    chance = first * second / (len(a) * (len(a) - 1))
    return (both - chance) / ((first + second) / 2 - chance + 1e-9)


def _pivoted(vectors: np.ndarray) -> np.ndarray:
    """Return the orthonormal rows nearest to the most independent rows, one for each column."""
    pivots = scipy.linalg.qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    left, _, right = np.linalg.svd(vectors[pivots])
    return left @ right


def settled(points: np.ndarray, labels: np.ndarray, rounds: int) -> tuple[np.ndarray, float]:
    """Return labels after a few rounds of k-means, and their silhouette by the centres."""
    eye = np.eye(max(labels.max() + 1, 2), dtype=np.float32)
    for _ in range(rounds):
        members = eye[labels]
        centres = members.T @ points / (members.sum(axis=0)[:, None] + 1e-9)
        squares = np.vecdot(centres, centres) - 2 * points @ centres.T
        labels = squares.argmin(axis=1)
    first, second = np.partition(squares, 1, axis=1)[:, :2].T + np.vecdot(points, points)
    return labels, float(1 - np.sqrt(first.clip(0) / second.clip(1e-12)).mean())


def quick_assign(vectors: np.ndarray, k: int) -> tuple[np.ndarray, float]:
    """Return rough labels from the first k vectors, and their silhouette there."""
    U = vectors[:, :k]
    labels = abs(U @ _pivoted(U[:: max(1, len(U) // max(500, 8 * k))]).T).argmax(axis=1)
    return settled(U / (np.linalg.norm(U, axis=1, keepdims=True) + 1e-30), labels, 3)


def assign(vectors: np.ndarray, k: int, seed: int | None = None) -> np.ndarray:
    """Split the rows of an embedding into k non-empty clusters, by k-means on unit-length rows.

    One start takes the k most independent rows, which finds small clusters
    that k-means++ misses. With a seed, random starts compete with it on inertia.
    """
    points = normalize(vectors)
    runs = [_kmeans(points, np.pad(_pivoted(vectors[:, :k]), ((0, 0), (0, vectors.shape[1] - k))))]
    if seed is not None and runs[0].inertia_ > _TIGHT:
        runs.append(_random_run(points, k, seed))
    return by_size(min(runs, key=lambda run: run.inertia_).labels_)


def ranked(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in order of their clusters, and each one's place within its own."""
    order, sizes = labels.argsort(kind="stable"), np.bincount(labels)
    return order, np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)


def by_size(labels: np.ndarray) -> np.ndarray:
    """Number clusters by size, so that the same partition always has the same names."""
    _, first, labels, sizes = np.unique(labels, True, True, True)
    return np.argsort(np.lexsort((first, -sizes)))[labels]
