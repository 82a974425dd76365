"""All of a fit's views as numbers, and an account of what was done with each column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from dscbdc_jax.data.sources import Kind, Source, listed
from dscbdc_jax.features.columns import Columns, fit_columns

_MOST_NAMED = 40
_TREATMENTS = {
    Kind.AMOUNT: "amounts",
    Kind.COUNT: "counts",
    Kind.CATEGORY: "categories, each weighing as one column",
    Kind.BOOLEAN: "booleans, as 0 and 1",
    Kind.DATE: "dates, as points in time",
}


def fit_views(sources: Sequence[Source], typical: np.ndarray | None = None) -> list[Columns | None]:
    """Learn each table's transform, as `fit_columns` does. Images need none."""
    return [fit_columns(source, typical) if source.X.ndim == 2 else None for source in sources]


def _lacking(source: Source) -> np.ndarray:
    if sparse.issparse(X := source.X) or not source.has_gaps:
        return np.zeros(X.shape[0], bool)
    return np.isnan(X).reshape(len(X), -1).all(axis=1)


def blank_rows(sources: Sequence[Source]) -> np.ndarray:
    """Mark the samples that have no value in any view."""
    return np.all([_lacking(source) for source in sources], axis=0)


def as_numbers(sources: Sequence[Source], transforms: Sequence[Columns | None]) -> list[Any]:
    """Return each view's features. A sample that only some views lack is NaN in those."""
    blank = blank_rows(sources)

    def numbers(source: Source, columns: Columns) -> Any:
        matched = columns.matched(source)
        return columns.features(matched.X, _lacking(source) & ~blank, matched.has_gaps)

    pairs = zip(sources, transforms, strict=True)
    return [numbers(source, columns) if columns else source.X for source, columns in pairs]


def describe_columns(source: Source) -> list[str]:
    """Say how each of a table's columns is used."""
    if source.X.ndim != 2:
        return []
    lines, most = [], _MOST_NAMED if source.X.shape[1] <= 10 * _MOST_NAMED else 8
    for kind, treatment in _TREATMENTS.items():
        columns = np.flatnonzero(source.kinds == kind).tolist()
        if columns and (source.columns or source.declared):
            lines.append(f"{treatment}: {listed(map(source.title, columns), most)}")
    if source.has_gaps:
        gaps = source.X != source.X
        counts = (gaps if sparse.issparse(gaps) else gaps[~_lacking(source)]).sum(axis=0)
        coded = source.kinds == Kind.CATEGORY
        for chosen, way in ((~coded, "the fit's median"), (coded, "the fit's mix of levels")):
            if total := counts[chosen].sum():
                titles = map(source.title, np.flatnonzero(counts * chosen).tolist())
                lines.append(f"filled {total:,} gaps with {way}: {listed(titles, most)}")
    return lines


def describe_views(sources: Sequence[Source]) -> list[str]:
    """Say what was read, and what becomes of it."""
    lines = []
    for source in sources:
        n, *shape = source.X.shape
        lines.append(f"{source.name}: n = {n}, d = {' x '.join(map(str, shape))}")
        lines += [f"  {note}" for note in (*source.notes, *describe_columns(source))]
    if sources[0].ids and (blank := np.flatnonzero(blank_rows(sources))).size:
        names = listed(sources[0].ids[i] for i in blank)
        lines.append(f"No input has values for {names}. Their labels have confidence 0.")
    return lines
