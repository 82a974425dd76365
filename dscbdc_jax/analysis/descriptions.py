"""What sets each cluster apart, in the input's own columns and units."""

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dscbdc_jax.data.sources import Kind, Source
from dscbdc_jax.features.columns import Columns
from dscbdc_jax.features.samples import View, dense, flat, row_blocks
from dscbdc_jax.features.validation import Training
from dscbdc_jax.training.sharding import summed

_FEATURES, _MEMBERS, _CANDIDATES = 10, 6, 200
# A feature that is constant on both sides gets this share of its whole spread.
_LEAST_SPREAD = 0.05
_EPOCH = datetime.datetime(1970, 1, 1)


class Contrast(NamedTuple):
    """Some features' means in each cluster and outside it, as (clusters, features) arrays.

    Attributes:
        named: Gives the name and kind of the feature at a position.
        effect: The means' difference, over the root of the two sides' mean variance.
    """

    named: Callable[[int], tuple[str, Kind]]
    inside: np.ndarray
    outside: np.ndarray
    effect: np.ndarray


def _contrast(
    named: Callable[[int], tuple[str, Kind]], X: View, members: sparse.csc_array, centre: Any = 0
) -> Contrast:
    """Compare columns, gaps aside. Subtracting `centre` keeps a large offset out of the squares."""

    def powers(rows: slice) -> np.ndarray:
        block = X[rows].astype(float) if sparse.issparse(X) else X[rows] - centre.astype(float)
        own, values = members[:, rows], block.data if sparse.issparse(X) else block
        counts = np.broadcast_to(own.sum(axis=1)[:, None], (own.shape[0], X.shape[1]))
        if (gaps := np.isnan(values)).any():
            counts = counts - dense(own @ (block != block))
            values[gaps] = 0
        values.clip(-1e140, 1e140, out=values)
        return np.array([counts, dense(own @ block), dense(own @ (block * block))])

    def moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, square = x[1:] / np.where(x[0] > 0, x[0], np.nan)
        return mean, (square - mean**2).clip(0)

    sums = summed(powers, row_blocks(X, 1 << 19))
    total = sums.sum(axis=1, keepdims=True)
    (inside, within), (outside, without), (_, whole) = map(moments, (sums, total - sums, total))
    spread = np.sqrt((within + without) / 2 + _LEAST_SPREAD**2 * whole)
    effect = np.nan_to_num((inside - outside) / np.where(spread > 0, spread, np.nan))
    offset = 0 if sparse.issparse(X) else centre
    return Contrast(named, inside + offset, outside + offset, effect)


def contrasts(
    source: Source, columns: Columns, labels: np.ndarray, inliers: np.ndarray, prefix: str = ""
) -> Iterator[Contrast]:
    """Yield the contrast of a table's numbers, then that of each category's levels."""
    source, n = columns.matched(source), len(labels)
    members = sparse.csc_array((inliers.astype(float), labels, np.arange(n + 1)))
    used = np.arange(source.X.shape[1]) if columns.used is None else columns.used
    X = source.X if columns.used is None else source.X[:, used]

    def number(j: int) -> tuple[str, Kind]:
        return prefix + source.title(used[j]), source.declared.get(used[j], Kind.AMOUNT)

    numbers = _contrast(number, X, members, columns.fill)
    numbers.effect[:, list(columns.categories)] = 0
    yield numbers
    for j, (names, shares) in columns.categories.items():
        codes, shown = dense(X[:, [j]]), np.arange(min(len(shares), 50))
        flags = np.where(np.isnan(codes), np.float32("nan"), codes == shown)
        titles = [(f"{prefix}{source.title(j)} = {names[i]}", Kind.CATEGORY) for i in shown]
        yield _contrast(titles.__getitem__, flags, members, np.zeros(len(shown)))


def view_prefix(source: Source, views: int) -> str:
    """Return what goes before a feature's name, to tell it from another view's."""
    return f"{source.name}: " * (views > 1)


def _shown(value: float, kind: Kind) -> float | str:
    if kind == Kind.DATE:
        return (_EPOCH + datetime.timedelta(seconds=value)).isoformat(" ", "seconds")
    return float(value)


def _telling(contrast: Contrast) -> Iterator[dict[str, Any]]:
    for cluster, effects in enumerate(contrast.effect):
        best = np.argsort(-abs(effects), kind="stable")[:_FEATURES]
        for j in best[effects[best] != 0]:
            name, kind = contrast.named(j)
            yield {
                "cluster": cluster,
                "feature": name,
                "inside": _shown(contrast.inside[cluster, j], kind),
                "outside": _shown(contrast.outside[cluster, j], kind),
                "effect": float(effects[j]),
                "kind": "share" if kind in (Kind.CATEGORY, Kind.BOOLEAN) else "mean",
            }


def _typical(
    source: Source, labels: np.ndarray, inliers: np.ndarray, order: np.ndarray
) -> Iterator[dict[str, Any]]:
    """Yield the confident images that are nearest to their mean, with that distance.

    `order` lists the samples, the most confident first.
    """
    X = flat(source.X)
    order = order[(inliers & ~np.isnan(X[:, 0]))[order]]
    groups = {c: order[labels[order] == c][:_CANDIDATES] for c in np.unique(labels[order]).tolist()}
    means = {cluster: X[rows].mean(axis=0, dtype=float) for cluster, rows in groups.items()}
    total = np.sum(list(means.values()), axis=0)
    for cluster, rows in groups.items():
        rest = (total - means[cluster]) / (len(means) - 1) if len(means) > 1 else total
        inside, outside = (
            np.linalg.norm(X[rows] - mean, axis=1) / X.shape[1] ** 0.5
            for mean in (means[cluster], rest)
        )
        for i in np.argsort(inside, kind="stable")[:_MEMBERS]:
            yield {
                "cluster": cluster,
                "feature": source.ids[rows[i]] if source.ids else f"image {rows[i]}",
                "inside": float(inside[i]),
                "outside": float(outside[i]),
                "effect": float((outside[i] - inside[i]) / (inside.mean() or 1)),
                "kind": "member",
                "member": int(rows[i]),
            }


def describe(
    training: Training, labels: np.ndarray, inliers: np.ndarray, confidence: np.ndarray
) -> list[dict[str, Any]]:
    """Return each cluster's most telling features, then its typical images. Outliers aside."""
    rows: list[dict[str, Any]] = []
    images: list[dict[str, Any]] = []
    views = len(training.sources)
    for source, columns in zip(training.sources, training.transforms, strict=True):
        if not columns:
            images += _typical(source, labels, inliers, training.samples.sorted_by(-confidence))
        elif labels.any():
            for found in contrasts(source, columns, labels, inliers, view_prefix(source, views)):
                rows += _telling(found)
    by_cluster: dict[int, list] = {cluster: [] for cluster in range(labels.max() + 1)}
    for row in sorted(rows, key=lambda row: (-round(abs(row["effect"]), 9), row["effect"] < 0)):
        by_cluster[row["cluster"]] += [row] * (len(by_cluster[row["cluster"]]) < _FEATURES)
    for row in images:
        by_cluster[row["cluster"]].append(row)
    return [row for own in by_cluster.values() for row in own]


def in_words(row: Mapping[str, Any]) -> tuple[str, str]:
    """Return a row's `inside` and `outside`, with as many digits as tell them apart."""
    inside, outside = row["inside"], row["outside"]
    if isinstance(inside, str):
        return (inside[:10], outside[:10]) if inside[:10] != outside[:10] else (inside, outside)
    if row["kind"] == "share":
        return f"{inside:.0%}", f"{outside:.0%}"
    size = max(abs(inside), abs(outside))
    digits = max(3, int(np.log10(size / (abs(inside - outside) or size) + 1)) + 2)
    digits = max(digits, len(str(int(size))) * (size < 1e12))
    return f"{inside:,.{digits}g}", f"{outside:,.{digits}g}"


def sentence(rows: Sequence[Mapping[str, Any]]) -> str:
    """Say what a cluster's first few features show. Weak ones are left out."""
    parts = []
    for row in (
        row for row in rows[:3] if abs(row["effect"]) >= min(abs(rows[0]["effect"]) / 2, 1)
    ):
        inside, outside = in_words(row)
        words = ("rarely", "often") if row["kind"] == "share" else ("low", "high")
        words = ("early", "late") if isinstance(row["inside"], str) else words
        parts.append(f"{words[row['effect'] > 0]} {row['feature']} ({inside} against {outside})")
    text = ", ".join(parts)
    return f"{text[:1].upper()}{text[1:]}." if parts else ""
