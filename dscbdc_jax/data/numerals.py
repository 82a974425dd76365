"""Numbers as people write them, with a decimal point or a decimal comma."""

import contextlib
import re
from collections.abc import Iterable

import numpy as np

_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "."])
_MINUS = str.maketrans({"\u2212": "-"})


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping}'\u2019 \u00a0\u202f]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_missing(cell: str) -> bool:
    """Say whether a cell stands for no value."""
    return cell.strip().lower() in _MISSING


def parse(cell: str, decimal: str) -> float | None:
    """Return a cell's value, NaN if it is missing, or None if it is not a number."""
    text = cell.strip().translate(_MINUS)
    if _NUMBER[decimal].fullmatch(text):
        return float(re.sub(rf"[^\d+\-eE{decimal}]", "", text).replace(",", "."))
    return np.nan if is_missing(text) else None


def is_number(cell: str) -> bool:
    """Say whether a cell is a number under either convention."""
    return any(pattern.fullmatch(cell.strip().translate(_MINUS)) for pattern in _NUMBER.values())


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """Return the convention that the cells prove, or None if they read the same under both."""
    proof: dict[str, str] = {}
    doubtful = []
    for cell in cells:
        if "." in cell or "," in cell:
            point, comma = parse(cell, "."), parse(cell, ",")
            if (point is None) != (comma is None):
                proof.setdefault("," if point is None else ".", cell)
            elif point is not None and not is_missing(cell):
                doubtful.append(cell)
    if len(proof) == 2:
        raise ValueError(f"it mixes decimal points ({proof['.']}) and commas ({proof[',']})")
    if proof or not doubtful:
        return next(iter(proof), None)
    if separator != ";" and not any("," in cell for cell in doubtful):
        return "."
    raise ValueError(
        f"'{doubtful[0]}' may hold a decimal mark or a thousands separator. "
        "Pass --decimal=. or --decimal=,"
    )


def parse_block(cells: np.ndarray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of a 2-D array of strings, and a mask of those that are not numbers."""
    values, text = np.empty(cells.shape), np.zeros(cells.shape, bool)
    for j, column in enumerate(cells.T):
        joined = "\n".join(column)
        # Python's own parser is far faster, but reads "1_0", and takes every dot for a decimal.
        if "_" not in joined and (decimal == "." or "." not in joined):
            with contextlib.suppress(ValueError):
                values[:, j] = column if decimal == "." else joined.replace(",", ".").split("\n")
                text[:, j] = np.isinf(values[:, j])
                continue
        parsed = [parse(cell, decimal) for cell in column]
        values[:, j], text[:, j] = np.array(parsed, float), [x is None for x in parsed]
    return values, text
