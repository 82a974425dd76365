"""From a table's typed columns to features, in the same way for the fit and for new samples."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dscbdc_jax.data.sources import Expected, Kind, Source, folded, level_key, listed

MAX_LEVELS = 256
# A flag or a category counts as one column, but a rare one is not blown up to reach that.
_LEAST_VARIANCE = 0.25
# From this many columns of counts, one that a file lacks was counted zero times.
_MANY_COUNTS = 20
# A sparse table wider than this keeps only the columns that hold values.
_WIDE_SPARSE = 4096
_BLOCK_VALUES = 1 << 22


class Category(NamedTuple):
    """A column's levels, commonest first, and their shares of the training samples."""

    levels: list[str]
    shares: np.ndarray

    def indices(self, levels: Sequence[str]) -> np.ndarray:
        """Return the index of each of other levels among these, or NaN if the fit never saw it."""
        loose = {folded(level): i for i, level in enumerate(self.levels)}
        exact = {level_key(level): i for i, level in enumerate(self.levels)}
        return np.array([exact.get(level_key(x), loose.get(folded(x), np.nan)) for x in levels])

    def features(self, codes: np.ndarray) -> np.ndarray:
        """Return centred indicators whose variances sum to 1. A gap lies at their centre."""
        shares = self.shares[:MAX_LEVELS]
        indicators = (codes[:, None] == np.arange(len(shares))[None]) - shares[None].astype("f4")
        indicators[np.isnan(codes)] = 0
        return indicators / np.float32(max(shares @ (1 - shares), _LEAST_VARIANCE) ** 0.5)


@dataclasses.dataclass(frozen=True)
class Columns:
    """What a fit learnt of one table's columns.

    Attributes:
        names: By which new samples' columns are matched; None to match by position.
        used: The columns of a wide sparse table that held values; None for all.
        kinds: The kind of each column that is not plain numbers.
        fill: Each used column's median. None in a model from before medians were stored.
        centre: With `spread`, standardises the numbers of a table with categories or dates.
        spread: None, like `centre`, in a table of numbers, which are passed on as they are.
        categories: The levels of each categorical column.
        absent_is_zero: Whether a column that new samples lack is a count of zero.
        id_column: Where the training file had its ids.
        date_order: How it wrote dates such as 01/02/2024.
    """

    names: list[str] | None
    used: np.ndarray | None
    kinds: Mapping[int, Kind]
    fill: np.ndarray | None
    centre: np.ndarray | None
    spread: np.ndarray | None
    categories: Mapping[int, Category]
    absent_is_zero: bool
    id_column: str | None
    date_order: str | None

    @property
    def standardised(self) -> bool:
        """Whether each column already has its weight, which scaling the features would undo."""
        return self.spread is not None

    def expected(self, shape: Sequence[int]) -> Expected:
        """Return what a reader needs to read new samples as the fit's were read."""
        return Expected(shape, self.names, self.kinds, self.id_column, self.date_order)

    def matched(self, source: Source) -> Source:
        """Put new samples' columns in the fit's order, and their categories in its levels."""
        if self.names and source.columns and source.columns != self.names:
            source = self._reordered(source, self.names, source.columns)
        stale = {j: x for j, x in self.categories.items() if source.levels.get(j) != x.levels}
        if not stale or source.X.shape[1:] != (len(self.fill if self.fill is not None else ()),):
            return source
        X, notes = _dense(source.X).astype(float), []
        for j, category in stale.items():
            held, places = np.unique(X[:, j], return_inverse=True)
            held, own = held[~np.isnan(held)], source.levels.get(j)
            levels = [own[int(x)] if own else str(x) for x in held]
            indices = category.indices(levels)
            X[:, j] = np.append(indices, np.nan)[places]
            if unseen := [x for x, i in zip(levels, indices, strict=True) if np.isnan(i)]:
                notes.append(f"'{source.title(j)}' has {listed(unseen)}, new to the model: as gaps")
        fitted = {j: category.levels for j, category in self.categories.items()}
        return dataclasses.replace(source.noting(*notes), X=X, levels=fitted, declared=self.kinds)

    def absent(self, source: Source) -> list[str]:
        """Return the fit's columns that new samples lack."""
        if not (self.names and source.columns) or source.columns == self.names:
            return []
        places = _places(self.names, source.columns)
        return [name for name, place in zip(self.names, places, strict=True) if place < 0]

    def _reordered(self, source: Source, names: list[str], own: list[str]) -> Source:
        places, absent = _places(names, own), self.absent(source)
        if absent and not (self.absent_is_zero and 2 * len(absent) <= len(names)):
            raise ValueError(
                f"The columns of {source.name} differ from the model's in {listed(absent)}, "
                "which it lacks."
            )
        X = source.X[:, places]
        if absent:
            X = X * (places >= 0)[None] if sparse.issparse(X) else np.where(places >= 0, X, 0)
        unused = [own[j] for j in np.setdiff1d(np.arange(len(own)), places)]
        notes = [f"lacks {len(absent):,} of the model's columns, taken as zero: {listed(absent)}"]
        notes = notes * bool(absent)
        notes += [f"skipped {listed(unused)}, which the model does not use"] * bool(unused)
        return dataclasses.replace(
            source.noting(*notes),
            X=sparse.csr_array(X) if sparse.issparse(X) else X,
            columns=names,
            declared=self.kinds,
            levels={j: source.levels[i] for j, i in enumerate(places) if i in source.levels},
        )

    def features(self, X: Any, lacking: np.ndarray, gaps: bool) -> Any:
        """Return the features of matched columns. The `lacking` rows, all gaps, stay NaN."""
        X = X if self.used is None else X[:, self.used]
        filled = _filled(X, self.fill) if gaps else X
        if self.centre is not None and self.spread is not None:
            X, numbers = _dense(X), np.setdiff1d(np.arange(X.shape[1]), list(self.categories))
            scaled = _dense(filled)[:, numbers] - self.centre[None, numbers]
            blocks = [category.features(X[:, j]) for j, category in self.categories.items()]
            filled = np.hstack([scaled / self.spread[None, numbers], *blocks], dtype=np.float32)
        if lacking.any():
            filled[lacking] = np.nan
        return filled


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def _places(names: Sequence[str], own: Sequence[str]) -> np.ndarray:
    """Find each name among others, in any letter case if need be. Repeats match in order."""
    spell = str if set(names) <= set(own) else folded
    queues = collections.defaultdict(list)
    for j in reversed(range(len(own))):
        queues[spell(own[j])].append(j)
    return np.array([(queues[spell(name)] or [-1]).pop() for name in names])


def _filled(X: Any, fill: np.ndarray | None) -> Any:
    X, fill = X.copy(), _medians(X) if fill is None else fill
    if sparse.issparse(X):
        gaps = np.isnan(X.data)
        X.data[gaps] = fill[X.indices[gaps]]
        X.eliminate_zeros()
    else:
        np.copyto(X, fill[None], where=np.isnan(X))
    return X


def _medians(X: Any) -> np.ndarray:
    """Return each column's median, gaps aside, or 0 if it has no value."""
    n, d = X.shape
    medians, columns, size = np.zeros(d), np.arange(d), max(8, _BLOCK_VALUES // n)
    if sparse.issparse(X):  # In the other columns, most values are zero.
        X, columns = X.tocsc(), np.flatnonzero(2 * np.bincount(X.indices, minlength=d) >= n)
    for start in range(0, len(columns), size):
        block = columns[start : start + size]
        part = X[:, block].toarray() if sparse.issparse(X) else X[:, start : start + size]
        ordered = np.array(part.T, np.promote_types(X.dtype, np.float32), order="C")
        ordered.sort()  # NaN comes last.
        count, rows = n - np.isnan(ordered).sum(axis=1), np.arange(len(block))
        low, high = (ordered[rows, i].astype(float) for i in ((count - 1) // 2, count // 2))
        medians[block] = np.nan_to_num(low / 2 + high / 2)
    return medians


def _category(codes: np.ndarray, levels: list[str]) -> Category:
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels))
    order = np.argsort(-counts, kind="stable")
    return Category([levels[i] for i in order], counts[order] / (counts.sum() or 1))


def _scales(X: np.ndarray, fill: np.ndarray, kinds: Mapping[int, Kind]) -> tuple[Any, Any]:
    """Return each column's mean and standard deviation, whatever the order of the rows."""
    offsets = X - fill[None]
    offsets.sort(axis=0)
    count = np.maximum(np.sum(~np.isnan(offsets), axis=0), 1)
    size = np.fmax.reduce(np.abs(offsets), axis=0, initial=np.finfo(float).tiny)
    offsets /= size[None]
    mean = np.nansum(offsets, axis=0) / count
    spread = size * np.sqrt(np.nansum((offsets - mean[None]) ** 2, axis=0) / count)
    flags = [j for j, kind in kinds.items() if kind == Kind.BOOLEAN]
    spread[flags] = np.maximum(spread[flags], (_LEAST_VARIANCE / 2) ** 0.5)
    return fill + mean * size, np.where(spread > 0, spread, np.inf)


def fit_columns(source: Source, typical: np.ndarray | None = None) -> Columns:
    """Learn how to turn a table's columns into features.

    With no gaps to fill, the medians of the `typical` rows will do.
    """
    X, used = source.X, None
    if sparse.issparse(X) and X.shape[1] > _WIDE_SPARSE and X.nnz:
        used = np.unique(X.indices)
        X = X[:, used]
    fill = _medians(X if typical is None or source.has_gaps else X[typical])
    mixed = {Kind.CATEGORY, Kind.DATE} & set(source.declared.values())
    centre, spread = _scales(X, fill, source.declared) if mixed else (None, None)
    counted = len(source.columns or ()) >= _MANY_COUNTS and not source.declared
    return Columns(
        names=source.columns,
        used=used,
        kinds=source.declared,
        fill=fill,
        centre=centre,
        spread=spread,
        categories={j: _category(X[:, j], levels) for j, levels in source.levels.items()},
        absent_is_zero=counted and (sparse.issparse(X) or bool(np.all(source.kinds == Kind.COUNT))),
        id_column=source.id_column,
        date_order=source.date_order,
    )
