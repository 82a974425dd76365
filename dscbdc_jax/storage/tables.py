"""Rows of results as text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def as_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> str:
    """Return CSV text, with empty cells for what a row lacks."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_markdown(lines: Sequence[Sequence[str]]) -> str:
    """Return a table whose first line is its heading."""
    lines = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_latex(lines: Sequence[Sequence[str]]) -> str:
    """Return a tabular whose first line is its heading, and whose first two columns are names."""
    heading, *body = (
        " & ".join(line).replace("_", r"\_").replace("±", r"$\pm$") + r" \\" for line in lines
    )
    opening = rf"\begin{{tabular}}{{ll{'r' * (len(lines[0]) - 2)}}}"
    return "\n".join(
        [opening, r"\hline", heading, r"\hline", *body, r"\hline", r"\end{tabular}", ""]
    )
