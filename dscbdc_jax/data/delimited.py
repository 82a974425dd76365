"""Delimited text, read as rows of cells or, where it is plain, as blocks of numbers."""

import collections
import csv
import itertools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np

_SEPARATORS = "\t;|,"
# A row's line in the file, and its cells.
Row = tuple[int, list[str]]


def _cells(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[list[str]]:
    # pandas would pad short rows in silence, and loses the line numbers that messages need.
    lines = (line.strip() for line in lines) if separator == " " else lines
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=strict)
    return (cells for cells in rows if any(map(str.strip, cells)))


def _separator(lines: list[str]) -> str:
    """Return the separator that splits the most lines into one number of cells."""

    def agreement(separator: str) -> int:
        widths = map(len, _cells(lines, separator, strict=False))
        return max((n for width, n in collections.Counter(widths).items() if width > 1), default=0)

    counts = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    if counts[best] * 2 > len(lines):
        return best
    return " " if agreement(" ") * 2 > len(lines) else best if counts[best] else ","


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as stream:
            yield from stream
    except UnicodeError as error:
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} text. Pass its --encoding, "
            "such as cp1252 or utf-16"
        ) from error


class Text:
    """An iterator over a file's rows that are not empty. `sniffed` lines decide the separator."""

    def __init__(self, path: Path, encoding: str, sniffed: int):
        first = itertools.islice(filter(str.strip, _lines(path, encoding)), sniffed)
        self.separator = _separator(list(first))
        self._stream, self._line = _lines(path, encoding), 0
        self._ahead: collections.deque[str] = collections.deque()
        self._rows = _cells(iter(self._next_line, ""), self.separator)

    def _next_line(self) -> str:
        line = self._ahead.popleft() if self._ahead else next(self._stream, "")
        self._line += bool(line)
        return line

    def __iter__(self) -> "Text":
        return self

    def __next__(self) -> Row:
        try:
            cells = next(self._rows)
        except csv.Error as error:
            raise ValueError(f"line {self._line} is not valid CSV: {error}") from error
        return self._line, cells

    def plain_block(
        self, count: int, width: int, numeric: Collection[int], points: bool
    ) -> tuple[range, np.ndarray, dict[int, list[str]]] | None:
        """Read `count` lines with NumPy's parser, if nothing in them needs a closer look.

        Args:
            count: The most lines to read.
            width: The cells that each must have.
            numeric: The columns that must hold finite numbers.
            points: Whether a point is known to be the decimal mark. If not, none may occur.

        Returns:
            The line numbers, the numbers and the other columns; or None, with nothing read.
        """
        self._ahead.extend(itertools.islice(self._stream, max(0, count - len(self._ahead))))
        lines, text = self._ahead, "".join(self._ahead)
        # An odd quote may open a cell that goes on in the next line.
        odd = '"' in text and any(line.count('"') % 2 for line in lines)
        if not (numeric and text.strip()) or odd or (not points and "." in text):
            return None
        runs = [
            (own, list(run)) for own, run in itertools.groupby(range(width), numeric.__contains__)
        ]
        fields = [(str(run[0]), float if own else object, (len(run),)) for own, run in runs]
        try:
            table = np.loadtxt(lines, fields, None, self.separator, ndmin=1, quotechar='"')
        except ValueError:
            return None
        values = np.hstack([table[str(run[0])] for own, run in runs if own])
        if len(values) != len(lines) or not np.isfinite(values).all():
            return None
        others = {
            j: table[str(run[0])][:, j - run[0]].tolist()
            for own, run in runs
            if not own
            for j in run
        }
        self._line += len(lines)
        lines.clear()
        return range(self._line - len(values) + 1, self._line + 1), values, others
