"""CSV, TSV and XLSX files as rows of text cells, with titles and empty rows removed."""

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dscbdc_jax.data.numerals import is_number
from dscbdc_jax.data.sources import ReadOptions, check_archive, check_bytes, listed

HEAD_ROWS = 50
_SEPARATORS = "\t;|,"
_MAX_CELLS = 50_000_000
# A row's line in the file, and its cells.
Row = tuple[int, list[str]]


class Grid(NamedTuple):
    """The first rows, the others as they are read, and what was learnt on the way."""

    head: list[Row]
    rest: Iterator[Row]
    separator: str
    notes: list[str]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _split(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Row]:
    # pandas would pad short rows in silence, and loses the line numbers that messages need.
    lines = (line.strip() for line in lines) if separator == " " else lines
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=separator == " ", strict=strict
    )
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not valid CSV: {error}") from error


def _separator(lines: list[str]) -> str:
    """Return the separator that splits the most lines into one number of cells."""

    def agreement(separator: str) -> int:
        widths = [len(cells) for _, cells in _split(lines, separator, strict=False)]
        return max((n for width, n in collections.Counter(widths).items() if width > 1), default=0)

    counts = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    if counts[best] * 2 > len(lines):
        return best
    return " " if agreement(" ") * 2 > len(lines) else best if counts[best] else ","


def _text_rows(path: Path, encoding: str) -> tuple[Iterator[Row], str]:
    def lines() -> Iterator[str]:
        try:
            with path.open(encoding=encoding, newline="") as stream:
                yield from stream
        except UnicodeError as error:
            raise ValueError(
                f"it is not {encoding.removesuffix('-sig')} text. Pass its --encoding, "
                "such as cp1252 or utf-16"
            ) from error

    check_bytes(path, path.stat().st_size)
    separator = _separator(list(itertools.islice(filter(str.strip, lines()), HEAD_ROWS)))
    return _split(lines(), separator), separator


def _sheet_rows(path: Path, sheet: str | None) -> Iterator[Row]:
    import pandas as pd  # Only workbooks should pay for this import.

    check_archive(path)
    with pd.ExcelFile(path, engine="openpyxl") as book:
        cells = sum((s.max_row or 0) * (s.max_column or 0) for s in book.book.worksheets)
        if cells > _MAX_CELLS:
            raise ValueError(
                f"it has {cells:,} cells, over the limit of {_MAX_CELLS:,}. Save as CSV"
            )
        if sheet and sheet not in book.sheet_names:
            raise ValueError(f"it has no sheet '{sheet}', only {listed(book.sheet_names)}")
        frames = book.parse([sheet] if sheet else None, header=None, dtype=str, na_filter=False)
    frames = {name: frame for name, frame in frames.items() if frame.size}
    if len(frames) > 1:
        raise ValueError(f"it has the sheets {listed(frames)}. Choose one with --sheet")
    for frame in frames.values():
        rows = enumerate(frame.fillna("").to_numpy().tolist(), start=1)
        yield from (row for row in rows if _filled(row[1]))


def _is_title(cells: list[str], width: int, filled: int) -> bool:
    """Say whether a leading row is prose. A header lacks at most its first name."""
    words = [cell for cell in cells if cell.strip()]
    if re.match(r"\s*(#\s|sep=)", cells[0]) and len(cells) != width:
        return True
    if all(map(is_number, words)) or filled < 2:
        return False
    return len(words) < filled - 1 and len(words) <= 2 or len(words) == 1 and bool(cells[0].strip())


def read_grid(path: Path, options: ReadOptions) -> Grid:
    """Open a table."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        rows, separator = _sheet_rows(path, options.sheet), ""
    else:
        rows, separator = _text_rows(path, options.encoding)
    head, notes = list(itertools.islice(rows, HEAD_ROWS)), []
    if not head:
        raise ValueError("it is empty")
    width = collections.Counter(len(cells) for _, cells in reversed(head)).most_common(1)[0][0]
    filled = sorted(_filled(cells) for _, cells in head)[len(head) // 2]
    # A row directly above numbers in its own filled cells is data with gaps, not a title.
    while len(head) > 1 and _is_title(head[0][1], width, filled):
        line, cells = head[0]
        if len(cells) == width and any(map(is_number, cells[1:])):
            break
        notes.append(f"skipped line {line} as a title: '{' '.join(cells).strip()[:60]}'")
        del head[0]
    if len(head[0][1]) == width - 1 and not any(map(is_number, head[0][1][:1])):
        head[0][1].insert(0, "")  # R leaves out the name above its row names.
    return Grid(head, rows, separator, notes)
