"""CSV, TSV and XLSX files as rows of text cells, with titles and empty rows removed."""

import collections
import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dscbdc_jax.data.delimited import Row, Text
from dscbdc_jax.data.numerals import is_number
from dscbdc_jax.data.sources import ReadOptions, check_archive, check_bytes, listed

HEAD_ROWS = 50
_MAX_CELLS = 50_000_000


class Grid(NamedTuple):
    """The first rows, the others as they are read, and what was learnt on the way."""

    head: list[Row]
    rest: Iterator[Row]
    separator: str
    notes: list[str]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _sheet_rows(path: Path, name: str | None) -> Iterator[Row]:
    import openpyxl  # Only workbooks should pay for this import.

    check_archive(path)
    with contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if name and name not in sheets:
            raise ValueError(f"it has no sheet '{name}', only {listed(sheets)}")
        tables = {title: _sheet_cells(sheets[title]) for title in ([name] if name else sheets)}
    tables = {title: rows for title, rows in tables.items() if rows}
    if len(tables) > 1:
        raise ValueError(f"it has the sheets {listed(tables)}. Choose one with --sheet")
    for rows in tables.values():
        width = max(len(cells) for _, cells in rows)
        _check_cells(width * len(rows))
        yield from ((line, cells + [""] * (width - len(cells))) for line, cells in rows)


def _check_cells(count: int) -> None:
    if count > _MAX_CELLS:
        raise ValueError(f"it has more than the limit of {_MAX_CELLS:,} cells. Save as CSV")


def _sheet_cells(sheet: Any) -> list[Row]:
    _check_cells((sheet.max_row or 0) * (sheet.max_column or 0))
    sheet.reset_dimensions()  # Some programs declare too small a size, which would lose rows.
    rows, count = [], 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        _check_cells(count := count + len(values))
        whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in values)
        cells = ["" if x is None else str(x) for x in whole]
        while cells and not cells[-1]:
            cells.pop()
        if _filled(cells):
            rows.append((line, cells))
    return rows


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
        check_bytes(path, path.stat().st_size)
        rows = Text(path, options.encoding, HEAD_ROWS)
        separator = rows.separator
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
