"""A table's columns sorted into ids, labels and features. Nothing doubtful is used in silence."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dscbdc_jax.data import numerals
from dscbdc_jax.data.delimited import Row, Text
from dscbdc_jax.data.grids import HEAD_ROWS, Grid, read_grid
from dscbdc_jax.data.sources import LABEL_NAME, ReadOptions, Source, check_bytes, listed

_ID_NAME = re.compile(
    r"|#|id|no\.?|name|index|key|unnamed: 0|barcode|symbol|.*[ _.]id"
    r"|(sample|subject|patient|cell|file|image|gene|probe|row)[ _.-]?(id|name|no|number|symbol)?",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|summe|mean|average", re.IGNORECASE)
_BLOCK_CELLS = 1 << 16
_MOST_CLASSES = 30


def _has_header(rows: Sequence[list[str]]) -> bool:
    first, body = rows[0], rows[1:]
    numeric = [
        2 * sum(map(numerals.is_number, column)) > len(column)
        for column in itertools.zip_longest(*body, fillvalue="")
    ]
    above = [cell.strip() for cell, is_numeric in zip(first, numeric, strict=False) if is_numeric]
    words = [x for x in above if not numerals.is_number(x) and not numerals.is_missing(x)]
    named = _ID_NAME.fullmatch(first[0].strip()) and not any(numeric[:1])
    if named or not above or len(words) > sum(map(numerals.is_number, above)):
        return True
    if words:
        raise ValueError(
            f"its first row has numbers and also '{words[0][:40]}'. Correct that cell, "
            "or pass --header if the row holds names"
        )
    if above == [str(i) for i in range(len(above))] and len(above) > 1:
        return True
    if above[0] == "" and above[1:] == [str(i) for i in range(len(above) - 1)]:
        return True

    def ordered(cells: Sequence[str]) -> bool:
        values = [numerals.parse(x.replace(",", "."), ".") for x in cells if numerals.is_number(x)]
        steps = np.diff(np.array(values, float))
        even = len(steps) >= 2 and steps[0] != 0 and np.all(steps == steps[0])
        return bool(even or (len(steps) >= 6 and (np.all(steps > 0) or np.all(steps < 0))))

    if ordered(first) and 2 * sum(map(ordered, body)) < len(body):
        raise ValueError(
            "its first row may be data or column names, such as wavelengths. "
            "Pass --header or --noheader"
        )
    return False


def _folded(name: str) -> str:
    return name.strip().casefold()


def _positions(names: Sequence[str], wanted: Sequence[str | None]) -> list[int]:
    """Find columns by name, in any letter case. In a file with no header, names are 1, 2, ..."""
    targets = {_folded(name) for name in wanted if name is not None}
    return [j for j, name in enumerate(names) if _folded(name) in targets]


def _looks_like_ids(cells: Sequence[str]) -> bool:
    """Say whether distinct cells are names, zero-padded numbers or a running count."""
    cells = [cell.strip() for cell in cells]
    if len(set(cells)) < len(cells):
        return False
    if 2 * sum(map(numerals.is_number, cells)) <= len(cells):
        return True
    whole = all(cell.isascii() and cell.isdigit() for cell in cells)
    counting = whole and len(cells) > 4 and np.ptp([int(x) for x in cells]) == len(cells) - 1
    return counting or any(re.fullmatch(r"0\d+", cell) for cell in cells)


def _id_positions(
    names: list[str], body: Sequence[Row], taken: list[int], options: ReadOptions
) -> list[int]:
    """Return the id column, if there is one."""
    if chosen := _positions(names, [options.id_column]):
        return chosen[:1]
    if options.id_column:
        raise ValueError(f"it has no column '{options.id_column}', only {listed(names)}")
    free = [
        j for j in range(len(names)) if j not in taken and any(_cell(r, j).strip() for r in body)
    ]
    for j in free:
        if re.fullmatch(r"(sample[ _.-]?)?id", _folded(names[j])):
            return [j]
    if not free:
        return []
    name, cells = _folded(names[free[0]]), [_cell(row, free[0]) for row in body]
    fractional = any(numerals.is_number(x) and re.search(r"[.,]", x) for x in cells)
    named = _ID_NAME.fullmatch(name) and not fractional
    return free[:1] if named or _looks_like_ids(cells) else []


def _cell(row: Row, j: int) -> str:
    return row[1][j] if j < len(row[1]) else ""


def _cells(block: list[Row], width: int) -> np.ndarray:
    for line, cells in block:
        if len(cells) != width:
            if any(map(str.strip, cells[width:])) or (len(cells) < width and any(cells[1:])):
                raise ValueError(f"line {line} has {len(cells)} cells, and the table {width}")
            if len(cells) < width:
                raise ValueError(f"line {line} holds only '{cells[0][:40]}'. Remove it")
            del cells[width:]
    return np.array([cells for _, cells in block], object)


def _refuse_classes(X: np.ndarray, names: list[str], options: ReadOptions) -> None:
    """Stop at a column named like a class or id, or at a lone whole-number code at an edge."""
    whole = np.all((np.round(X) == X) | np.isnan(X), axis=0)
    kept = _positions(names, options.keep_columns)
    for j, name in enumerate(names):
        lone = whole[j] and whole.sum() == 1 and len(names) > 2 and j in (0, len(names) - 1)
        coded = lone and 1 < len(np.unique(X[:, j])) <= min(_MOST_CLASSES, len(X) // 3)
        named = LABEL_NAME.fullmatch(name.strip()) and whole[j]
        coordinate = _folded(name)[:1] == "y" and _positions(names, ["x" + _folded(name)[1:]])
        if j not in kept and name and whole[j] and _ID_NAME.fullmatch(name):
            raise ValueError(
                f"column '{name}' looks like an id. Name it in --id_column, --ignore_columns "
                "or --keep_columns"
            )
        if j not in kept and (coded or (named and not coordinate)):
            raise ValueError(
                f"column '{name}' looks like a class. Pass --label_column='{name}' to score "
                f"with it, --ignore_columns='{name}' to drop it, "
                f"or --keep_columns='{name}' to use it"
            )


def _fill(X: np.ndarray, names: list[str], lines: list[int], options: ReadOptions) -> list[str]:
    """Settle empty cells in place. A row with no value at all stays, as a missing sample."""
    gaps = np.isnan(X)
    gaps[gaps.all(axis=1)] = False
    if not gaps.any():
        return []
    if not options.fill_missing:
        i, j = np.argwhere(gaps)[0]
        raise ValueError(
            f"column '{names[j]}' has no value on line {lines[i]}. Pass --fill_missing to use "
            f"column medians, or --ignore_columns='{names[j]}'"
        )
    for j in np.flatnonzero(gaps.any(axis=0)):
        X[gaps[:, j], j] = np.nanmedian(X[:, j])
    return [f"filled {gaps.sum():,} empty cells with their column's median"]


def _layout(grid: Grid, options: ReadOptions) -> tuple[list[str], list[Row], bool]:
    """Return the column names, the first rows of data, and whether a header gave the names."""
    rows = [cells for _, cells in grid.head]
    header = _has_header(rows) if options.header is None else options.header
    if len(rows) <= header:
        raise ValueError("it has no rows of data")
    names = (
        [cell.strip() for cell in rows[0]] if header else [str(j + 1) for j in range(len(rows[0]))]
    )
    while len(names) > len(rows[-1]) and not names[-1].strip():
        names.pop()
    return names, grid.head[header:], header


def _numbers(
    features: np.ndarray, names: list[str], lines: Sequence[int], decimal: str | None
) -> np.ndarray:
    values, text = numerals.parse_block(features, decimal or ".")
    if text.any():
        i, j = np.argwhere(text)[0]
        raise ValueError(
            f"column '{names[j]}' holds '{features[i, j][:40]}' on line {lines[i]}, which is "
            f"not a finite number. Correct it, or pass --ignore_columns='{names[j]}', "
            "--label_column or --id_column"
        )
    return values


def _parsed(
    body: list[Row],
    grid: Grid,
    names: list[str],
    used: list[int],
    kept: list[int],
    decimal: str | None,
) -> tuple[np.ndarray, dict[int, list[str]], list[int], str | None]:
    """Return the `used` columns as numbers, the `kept` ones as text, the lines and the decimal."""
    rows, size = itertools.chain(body, grid.rest), max(HEAD_ROWS, _BLOCK_CELLS // len(names))
    lines: list[int] = []
    parts: list[np.ndarray] = []
    texts: dict[int, list[str]] = {j: [] for j in kept}
    while True:
        plain: Any = None
        if parts and decimal != "," and isinstance(grid.rest, Text):
            plain = grid.rest.plain_block(size, len(names), set(used), points=bool(decimal))
        if plain:
            numbers, values, others = plain
        elif block := list(itertools.islice(rows, size)):
            numbers, cells = [line for line, _ in block], _cells(block, len(names))
            features, others = cells[:, used], {j: cells[:, j].tolist() for j in kept}
            if not decimal and re.search("[.,]", "".join(features.flat)):
                marked = (x for x in features.flat if "." in x or "," in x)
                decimal = numerals.decimal_mark(itertools.islice(marked, 2000), grid.separator)
            values = _numbers(features, [names[j] for j in used], numbers, decimal)
        else:
            return np.concatenate(parts), texts, lines, decimal
        lines += numbers
        parts.append(values)
        check_bytes("it", 8 * len(lines) * len(used))
        for j, column in texts.items():
            column += others[j]


def _refuse_non_samples(X: np.ndarray, ids: list[str] | None, lines: list[int]) -> None:
    """Stop at a row of totals or of units."""
    if ids and _SUMMARY.fullmatch(ids[-1].strip()):
        raise ValueError(f"line {lines[-1]}, '{ids[-1]}', looks like a summary. Remove it")
    for i in np.flatnonzero(np.isnan(X).all(axis=1)):
        if not ids or numerals.is_missing(ids[i]):
            raise ValueError(f"line {lines[i]} has neither an id nor a value. Remove it")


def read_table(path: Path, options: ReadOptions) -> Source:
    """Read a CSV, TSV or XLSX file. Error messages continue "Cannot read FILE: "."""
    grid = read_grid(path, options)
    names, body, header = _layout(grid, options)
    label = _positions(names, [options.label_column])
    ignored = _positions(names, options.ignore_columns)
    taken = label + ignored + _positions(names, options.keep_columns)
    id_ = _id_positions(names, body, taken, options)
    used = sorted(set(range(len(names))) - {*id_, *label, *ignored})
    X, texts, lines, decimal = _parsed(body, grid, names, used, id_ + label, options.decimal)
    ids, columns = texts[id_[0]] if id_ else None, np.array(names, object)[used]
    # A nameless running count beside the ids is an index that pandas or R wrote out.
    useless = np.isnan(X).all(axis=0) | (columns == "") & np.all(X[1:] - X[:-1] == 1, axis=0)
    if useless.all():
        raise ValueError("it has no column of numbers")
    skipped = [names[j] for j in ignored] + list(filter(None, columns[useless]))
    X, features = X[:, ~useless] if useless.any() else X, list(columns[~useless])
    _refuse_non_samples(X, ids, lines)
    if not options.transpose:
        _refuse_classes(X, features, options)
    notes = grid.notes + _fill(X, features, lines, options)
    notes += [f"ids from column '{names[j]}'" for j in id_]
    notes += [f"skipped the columns {listed(skipped)}"] * bool(skipped)
    notes += ["no header row"] * (not header) + ["decimal commas"] * (decimal == ",")
    labels = np.array([x.strip() for x in texts[label[0]]]) if label else None
    return Source(path.name, X, ids, features if header else None, labels, tuple(notes))
