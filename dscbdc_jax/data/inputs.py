"""Several files as views of the same samples, joined by id."""

import collections
import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dscbdc_jax.data import arrays
from dscbdc_jax.data.grids import read_grid
from dscbdc_jax.data.images import read_images
from dscbdc_jax.data.sources import ReadOptions, Source, listed
from dscbdc_jax.data.tables import read_table

TABLES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".xlsx", ".xlsm")


class Inputs(NamedTuple):
    """Views whose rows all follow `ids`. A sample that a view lacks is a row of NaN there."""

    sources: list[Source]
    ids: list[str]
    labels: np.ndarray | None

    @property
    def views(self) -> list[Any]:
        return [source.X for source in self.sources]

    def describe(self) -> list[str]:
        """Say what was read."""
        lines = []
        for source in self.sources:
            shape = " x ".join(map(str, source.X.shape[1:]))
            names = f" ({listed(source.columns)})" if source.columns else ""
            lines.append(f"{source.name}: n = {source.X.shape[0]}, d = {shape}{names}")
            lines += [f"  {note}" for note in source.notes]
        return lines


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # On a damaged file, the libraries raise errors of any type.
        raise ValueError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error


def read_sources(path: Path, options: ReadOptions) -> list[Source]:
    """Read a file or a folder by its kind. A .mat or .npz file may hold several views."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    suffix = path.suffix.lower()
    with _reading(path):
        if path.is_dir():
            return [read_images(path, options)]
        if suffix in TABLES:
            sources = [read_table(path, options)]
        elif suffix == ".h5ad":
            sources = [arrays.read_anndata(path, options)]
        elif suffix in (".mat", ".npy", ".npz"):
            read = arrays.read_mat if suffix == ".mat" else arrays.read_numpy
            sources = arrays.as_sources(path, read(path), options)
        else:
            kinds = " ".join((*TABLES, ".npy .npz .mat .h5ad"))
            raise ValueError(f"its kind is unknown. Give a folder of images or one of {kinds}")
    return [source.transposed("as asked") for source in sources] if options.transpose else sources


def _keys(ids: Sequence[str] | None) -> set[str]:
    return {name.strip() for name in ids or ()}


def _oriented(sources: list[Source]) -> list[Source]:
    """Transpose the views whose columns, and not their rows, match the other views' samples."""

    def fits(source: Source, model: Source) -> bool:
        if source.ids and model.ids:
            return bool(_keys(source.ids) & _keys(model.ids))
        return source.X.shape[0] == model.X.shape[0]

    def turns(source: Source) -> list[Source]:
        return (
            [source, source.transposed("to match the other views")]
            if source.X.ndim == 2
            else [source]
        )

    for model in turns(sources[0]):
        chosen = [
            next((s for s in turns(source) if fits(s, model)), None) for source in sources[1:]
        ]
        if all(chosen):
            # Equal widths alone may as well mean two files of different samples.
            all_turned = not {id(s) for s in (model, *chosen)} & set(map(id, sources))
            if all_turned and len({source.name.split(":")[0] for source in sources}) > 1:
                raise ValueError(
                    "The inputs share their columns but not their rows. If the columns are the "
                    "samples, pass --transpose. If the files hold different samples, join them."
                )
            return [model, *filter(None, chosen)]
    return sources


def _matcher(ids: Sequence[Sequence[str]]) -> Callable[[str], str]:
    """Return the first spelling under which all lists overlap: whole, file name, or stem."""
    spellings: list[Callable[[str], str]] = [
        str.strip,
        lambda name: PurePosixPath(name.strip()).name,
        lambda name: PurePosixPath(name.strip()).stem,
    ]
    for spell in spellings:
        first = set(map(spell, ids[0]))
        if all(first.intersection(map(spell, other)) for other in ids[1:]):
            return spell
    starts = "; ".join(listed(names, 2) for names in ids)
    raise ValueError(f"The inputs have no ids in common: {starts}. Name the ids with --id_column.")


def _spread(source: Source, rows: np.ndarray, ids: list[str]) -> Source:
    """Move a view's samples to their rows among all ids."""
    X, n = arrays.as_rows(source.X), len(ids)
    if not np.array_equal(rows, np.arange(n)):
        if sparse.issparse(X):
            X = (
                sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (n, len(rows)))
                @ X
            )
        else:
            X = np.full((n, *X.shape[1:]), np.nan, np.promote_types(X.dtype, np.float32))
            X[rows] = source.X
    gaps = [ids[i] for i in np.setdiff1d(np.arange(n), rows)]
    notes = source.notes + (f"lacks {len(gaps):,} of the samples: {listed(gaps)}",) * bool(gaps)
    labels = None
    if source.labels is not None:
        if len(source.labels) != len(rows):
            raise ValueError(
                f"{source.name} has {len(rows)} samples but {len(source.labels)} labels."
            )
        labels = np.full(n, "", object)
        labels[rows] = source.labels.astype(str)
    return dataclasses.replace(source, X=X, ids=ids, labels=labels, notes=notes)


def _joined(sources: list[Source]) -> Inputs:
    named = [source for source in sources if source.ids]
    first = named[0] if named else sources[0]
    own = first.ids or [str(i + 1) for i in range(first.X.shape[0])]
    spell = _matcher([source.ids or () for source in named]) if len(named) > 1 else str
    places: dict[str, tuple[int, str]] = {}
    ids = list(own)
    if len(named) > 1:
        for source in named:
            counts = collections.Counter(map(spell, source.ids or ()))
            if repeated := [name for name, count in counts.items() if count > 1]:
                raise ValueError(
                    f"{source.name} repeats the ids {listed(repeated)}, so it cannot be joined."
                )
            for name in source.ids or ():
                places.setdefault(spell(name), (len(places), name))
        ids = [name for _, name in places.values()]
    joined = []
    for source in sources:
        if places and source.ids:
            rows = np.array([places[spell(name)][0] for name in source.ids])
        elif source.X.shape[0] == len(own):
            rows = np.arange(len(own))
            if source is not first:
                source = dataclasses.replace(
                    source, notes=(*source.notes, "no ids; joined by row order")
                )
        else:
            raise ValueError(
                f"{source.name} has {source.X.shape[0]} samples and {first.name} has {len(own)}, "
                "and there are no ids to join them by. Add ids, or choose arrays with --variables."
            )
        joined.append(_spread(source, rows, ids))
    known = [source.labels for source in joined if source.labels is not None]
    labels = (
        np.array([next(filter(None, row), "") for row in zip(*known, strict=True)])
        if known
        else None
    )
    return Inputs(joined, ids, labels)


def read_inputs(
    paths: Sequence[Path], options: ReadOptions | Sequence[ReadOptions] = ReadOptions()
) -> Inputs:
    """Read files as views, in the first one's order, with ids that only others have at the end.

    Args:
        paths: Files, or folders of images.
        options: One for all paths, or one for each.
    """
    each = [options] * len(paths) if isinstance(options, ReadOptions) else options
    sources = [s for path, own in zip(paths, each, strict=True) for s in read_sources(path, own)]
    inputs = _joined(_oriented(sources) if each[0].transpose is None else sources)
    if each[0].label_column and inputs.labels is None:
        raise ValueError(f"No input has a column or variable '{each[0].label_column}'.")
    return inputs


def read_labels(path: Path, ids: Sequence[str], options: ReadOptions) -> np.ndarray:
    """Read true labels: a .npy vector, a column in the samples' order, or id and label columns.

    A sample without one gets an empty string.
    """
    with _reading(path):
        if path.suffix.lower() == ".npy":
            rows = [[x] for x in arrays.read_numpy(path)[""].ravel().astype(str)]
        else:
            grid = read_grid(path, options)
            rows = [cells for _, cells in (*grid.head, *grid.rest)]
    if len(rows[-1]) == 2:
        spell = _matcher([ids, [row[0] for row in rows]])
        table = {spell(row[0]): row[-1].strip() for row in rows}
        return np.array([table.get(spell(name), "") for name in ids])
    if len(rows[-1]) != 1 or len(rows) - len(ids) not in (0, 1):
        raise ValueError(
            f"{path} must have id and label columns, or one column of {len(ids)} labels."
        )
    return np.array([row[0].strip() for row in rows[-len(ids) :]])


def folder_labels(ids: Sequence[str]) -> np.ndarray:
    """Return the subfolder that each image lies in."""
    labels = np.array([name.rpartition("/")[0] for name in ids])
    if not any(labels):
        raise ValueError("--labels_from_folders needs a first input with images in subfolders.")
    return labels
