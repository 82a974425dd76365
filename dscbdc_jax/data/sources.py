"""What every reader takes and returns, and the limits that all of them keep."""

import dataclasses
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

MAX_BYTES = 8 << 30
LABEL_NAME = re.compile(
    r"(true|ground|gt)?[ _.-]?(labels?|class(es)?|targets?|truth|clusters?|category|species|groups?"
    r"|gnd|gt|y|outcome|diagnosis|cell[ _.-]?type|subtype)([ _.-]?(id|name|true|\d+))?"
    r"|.*(labels?|[ _.-]class|[ _.-]target)",
    re.IGNORECASE,
)


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. Each field is a flag of the command.

    Attributes:
        id_column: The column of sample ids.
        label_column: The column or variable of true labels.
        ignore_columns: Columns that are not features.
        keep_columns: Columns that are features, although they look like ids or classes.
        header: Whether the first row names the columns; None to tell from its contents.
        decimal: "." or ","; None to tell from the numbers.
        encoding: Of text files.
        sheet: The worksheet, if several have contents.
        variables: The arrays to use from a .mat or .npz file.
        transpose: Whether samples are columns; None to tell from labels or other views.
        fill_missing: Replace an empty cell by its column's median.
        image_shape: The height, width and channels to give images; None to choose.
        image_side: Images are shrunk to an area of about this many pixels squared.
    """

    id_column: str | None = None
    label_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    keep_columns: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    variables: tuple[str, ...] = ()
    transpose: bool | None = None
    fill_missing: bool = False
    image_shape: tuple[int, ...] | None = None
    image_side: int = 64


@dataclasses.dataclass(frozen=True)
class Source:
    """One view, as read.

    Attributes:
        name: The file, and the variable if it has several.
        X: Samples as rows. An all-NaN row is a sample that the view lacks.
        ids: One for each sample, exactly as typed, if the file has them.
        columns: One name for each feature, if the file has them.
        labels: True classes, if they were asked for.
        notes: What was assumed or skipped.
    """

    name: str
    X: Any
    ids: list[str] | None = None
    columns: list[str] | None = None
    labels: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def transposed(self, reason: str) -> "Source":
        """Take the columns for the samples."""
        if self.X.ndim != 2:
            raise ValueError(f"{self.name} holds images, which cannot be transposed.")
        notes = (*self.notes, f"took columns for samples, {reason}")
        return dataclasses.replace(
            self, X=self.X.T, ids=self.columns, columns=self.ids, notes=notes
        )


def check_bytes(name: object, size: float) -> None:
    """Refuse contents that would take more than `MAX_BYTES` in memory."""
    if size > MAX_BYTES:
        raise ValueError(
            f"{name} would take {size / 2**30:.1f} GiB once read, and the limit is "
            f"{MAX_BYTES / 2**30:g} GiB. Use fewer samples or features."
        )


def check_archive(path: Path) -> None:
    """Refuse a ZIP-based file by the size it declares, which `zipfile` never reads past."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(path, sum(member.file_size for member in archive.infolist()))


def listed(names: Any, most: int = 8) -> str:
    """Name a few things for a message."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + rest
