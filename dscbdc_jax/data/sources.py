"""What every reader takes and returns."""

import dataclasses
import enum
import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

_BLOCK_VALUES = 1 << 20


class Kind(enum.IntEnum):
    """What a feature's values mean. A date is seconds since 1970, and a category an index."""

    AMOUNT = 0
    COUNT = 1
    CATEGORY = 2
    BOOLEAN = 3
    DATE = 4


class Expected(NamedTuple):
    """What a fitted model knows of one view, so that new samples are read as the fit's were."""

    shape: Sequence[int]
    names: Sequence[str] | None = None
    kinds: Mapping[int, Kind] = {}
    id_column: str | None = None
    date_order: str | None = None


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. All but the last two fields are flags of the command.

    Attributes:
        id_column: The column of sample ids.
        label_column: The column or variable of true labels.
        ignore_columns: Columns that are not features. An entry may hold several, with commas.
        keep_columns: Columns that are features, although they look like ids or classes.
        header: Whether the first row names the columns; None to tell from its contents.
        decimal: "." or ","; None to tell from the numbers.
        date_order: "dmy" or "mdy"; None to tell from the dates.
        encoding: Of text files; None to tell from the bytes.
        sheet: The worksheet, if several hold tables.
        variables: The arrays to use from a .mat, .npz or .h5ad file.
        transpose: Whether samples are columns; None to tell from labels or other views.
        fill_missing: False refuses gaps.
        image_side: Images are shrunk to an area of about this many pixels squared.
        expected: The fitted view that the input must match.
    """

    id_column: str | None = None
    label_column: str | None = None
    ignore_columns: Sequence[str] = ()
    keep_columns: Sequence[str] = ()
    header: bool | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    variables: Sequence[str] = ()
    transpose: bool | None = None
    fill_missing: bool = True
    image_side: int = 64
    expected: Expected | None = None


class Doubt(NamedTuple):
    """Something that a file leaves open, with the flag and value that most likely settle it."""

    text: str
    flag: str
    value: str | None = None


@dataclasses.dataclass(frozen=True)
class Source:
    """One view, as read.

    Attributes:
        name: The file, and the variable if it has several.
        X: Samples as rows, with NaN for a gap. An all-NaN row is a sample that the view lacks.
        ids: One for each sample, exactly as typed, if the file has them.
        columns: One name for each feature, if the file has them.
        labels: True classes, if they were asked for. An empty string is no label.
        notes: What was assumed or skipped.
        declared: The kind of each column that is not plain numbers, by position.
        levels: The values of each category, which X indexes.
        id_column: The name of the column that gave the ids.
        date_order: How dates such as 01/02/2024 were read.
        doubts: What must be settled before this view is used.
        found: Which of the names in the options this input has, folded.
        complete: An array that is known to have no gap. It says nothing of another X.
    """

    name: str
    X: Any
    ids: list[str] | None = None
    columns: list[str] | None = None
    labels: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    declared: Mapping[int, Kind] = dataclasses.field(default_factory=dict)
    levels: Mapping[int, list[str]] = dataclasses.field(default_factory=dict)
    id_column: str | None = None
    date_order: str | None = None
    doubts: tuple[Doubt, ...] = ()
    found: frozenset[str] = frozenset()
    complete: Any = None

    @property
    def has_gaps(self) -> bool:
        """Whether any cell is NaN."""
        return self.X is not self.complete and has_gaps(self.X)

    @functools.cached_property
    def kinds(self) -> np.ndarray:
        """Each column's `Kind`. Plain numbers are counts if all are whole and none is negative."""
        kinds = np.where(are_counts(self.X), np.uint8(Kind.COUNT), np.uint8(Kind.AMOUNT))
        kinds[list(self.declared)] = list(self.declared.values())
        return kinds

    def title(self, column: int) -> str:
        """Return a feature's name, or else its number from 1."""
        return self.columns and self.columns[column] or str(column + 1)

    def noting(self, *notes: str) -> Source:
        """Return this view with more notes."""
        return dataclasses.replace(self, notes=(*self.notes, *notes))

    def rows(self, rows: np.ndarray) -> Source:
        """Return some samples, without their ids and labels."""
        return dataclasses.replace(self, X=self.X[rows], ids=None, labels=None)

    def transposed(self) -> Source:
        """Take an array's last axis for the samples."""
        X = as_rows(self.X.T) if self.X.ndim == 2 else np.moveaxis(self.X, -1, 0)
        return dataclasses.replace(self, X=X, ids=self.columns, columns=self.ids)


def has_gaps(X: Any) -> bool:
    """Say whether any cell is NaN."""
    values = X.data if sparse.issparse(X) else X
    return values.dtype.kind == "f" and bool(values.size and np.isnan(values.max()))


def as_rows(X: Any) -> Any:
    """Return an array whose rows can be picked."""
    return sparse.csr_array(X) if sparse.issparse(X) else X


def are_counts(X: Any) -> np.ndarray:
    """Mark the columns of a table whose values, gaps aside, are whole and not negative."""

    def other(x: np.ndarray) -> np.ndarray:
        return (x < 0) | (x > np.floor(x)) if x.dtype.kind == "f" else x < 0

    counts = np.ones(X.shape[1], bool)
    if sparse.issparse(X):
        counts[X.indices[other(X.data)]] = False
        return counts
    size = max(1, _BLOCK_VALUES // max(X.shape[1], 1))
    for start in range(0, len(X), size):
        if counts.any():
            counts &= ~other(X[start : start + size]).any(axis=0)
    return counts


def composed(text: str) -> str:
    """Drop the spaces around text, and spell its accents one way."""
    return unicodedata.normalize("NFC", text.strip())


def folded(name: str) -> str:
    """Return the form in which names of columns are compared."""
    return composed(name).casefold()


def level_key(text: str) -> str:
    """Return the form in which a category's values are compared.

    Case counts in values of one or two letters, such as the genotypes Aa and AA.
    """
    text = unicodedata.normalize("NFKC", text).strip()
    if "." in text and (whole := re.fullmatch(r"(-?\d+)\.0+", text)):
        text = whole[1]
    return text.casefold() if len(text) > 2 else text


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Name a few things for a message."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + rest
