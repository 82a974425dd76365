"""Files of numeric arrays: .mat, .npy, .npz and .h5ad. Nothing is unpickled."""

import itertools
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from dscbdc_jax.data.sources import (
    LABEL_NAME,
    ReadOptions,
    Source,
    check_archive,
    check_bytes,
    listed,
)

_MAT_HEADER_BYTES = 128
_MAT_COMPRESSED = 15


def as_rows(X: Any) -> Any:
    """Return an array whose rows can be picked."""
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _hdf5_bytes(path: Path) -> int:
    import h5py

    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _mat_bytes(path: Path) -> int:
    """Add up the sizes that a file's variables declare, without unpacking them."""
    with path.open("rb") as stream:
        header = stream.read(_MAT_HEADER_BYTES)
        if header.startswith(b"MATLAB 7.3"):
            return _hdf5_bytes(path)
        layout, total = "<II" if header.endswith(b"IM") else ">II", 0
        while header.startswith(b"MATLAB") and len(tag := stream.read(8)) == 8:
            kind, size = struct.unpack(layout, tag)
            end = stream.tell() + size
            if kind == _MAT_COMPRESSED:
                size = struct.unpack(layout, zlib.decompressobj().decompress(stream.read(1024), 8))[
                    1
                ]
            total += size
            stream.seek(end)
    return total


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _leaves(f"{name}.{field}", inner)
    elif isinstance(value, list) and value and all(map(np.isscalar, value)):
        yield name, np.array(value)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for place, inner in enumerate(value, start=1):
            yield from _leaves(f"{name}{{{place}}}", inner)
    elif sparse.issparse(value) or (isinstance(value, np.ndarray) and value.size > 1):
        yield name, as_rows(value)


def read_mat(path: Path) -> dict[str, Any]:
    """Return a v5 or v7.3 file's arrays. Those in cells and structs are named X{1} and s.field."""
    import pymatreader  # It loads h5py, which other formats should not pay for.

    check_bytes(path, _mat_bytes(path))
    variables = pymatreader.read_mat(path).items()
    return dict(leaf for name, x in variables if name[:2] != "__" for leaf in _leaves(name, x))


def read_numpy(path: Path) -> dict[str, Any]:
    """Return the arrays of a .npy file, a .npz file, or a sparse matrix that SciPy saved."""
    if path.suffix.lower() == ".npy":
        check_bytes(path, path.stat().st_size)
        return {"": np.array(np.load(path, mmap_mode="r", allow_pickle=False))}
    check_archive(path)
    with np.load(path, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            return {"": as_rows(sparse.load_npz(path))}
        return dict(archive)


def _base(name: str) -> str:
    return re.sub(r"\{\d+\}", "", name).rpartition(".")[2]


def as_sources(path: Path, arrays: dict[str, Any], options: ReadOptions) -> list[Source]:
    """Make a view of each matrix. Vectors, and anything named like labels, are never views."""
    vectors = {
        name: x.ravel()
        for name, x in arrays.items()
        if not sparse.issparse(x) and x.size == max(x.shape, default=0)
    }
    asked = [name for name in vectors if options.label_column in (name, _base(name))]
    if "" not in arrays and (
        unknown := set(options.variables) - set(arrays) - set(map(_base, arrays))
    ):
        raise ValueError(f"it has no variable {listed(unknown)}, only {listed(arrays)}")
    labels = [
        vectors[name] for name in vectors if name in asked or LABEL_NAME.fullmatch(_base(name))
    ]
    counts = {len(y) for y in labels}

    def is_view(name: str, X: Any) -> bool:
        if options.variables and name:
            return bool({name, _base(name)} & set(options.variables)) and name not in asked
        # A capital Y of real numbers may be a second view, but one of whole numbers is one-hot.
        labelled = LABEL_NAME.fullmatch(_base(name)) and (
            name != "Y" or not (X.astype(int) != X).sum()
        )
        return X.dtype.kind in "biuf" and name not in vectors and X.ndim > 1 and not labelled

    views = {name: X for name, X in arrays.items() if is_view(name, X)}
    if not views:
        raise ValueError("it holds no matrix of numbers")
    skipped = [name for name in arrays if name not in views and name not in asked]
    notes = [(f"skipped the variables {listed(skipped)}",) * bool(skipped)]
    y = vectors[asked[0]] if asked else None
    sources = [
        Source(f"{path.name}:{name}".rstrip(":"), X, labels=y, notes=note)
        for (name, X), note in zip(
            views.items(), itertools.chain(notes, itertools.repeat(())), strict=False
        )
    ]
    if options.transpose is not None or len(counts) != 1:
        return sources
    (n,) = counts
    return [
        source.transposed("as the labels' length shows")
        if source.X.shape[0] != n and source.X.shape[1:] == (n,)
        else source
        for source in sources
    ]


def read_anndata(path: Path, options: ReadOptions) -> Source:
    """Read the main matrix of an AnnData file."""
    try:
        import anndata
    except ImportError as error:
        raise ValueError("reading .h5ad needs: pip install 'dscbdc_jax[h5ad]'") from error
    check_bytes(path, _hdf5_bytes(path))
    data = anndata.read_h5ad(path)
    if data.X is None:
        raise ValueError("it has no X")
    has_labels = options.label_column in data.obs
    labels = np.asarray(data.obs[options.label_column], str) if has_labels else None
    return Source(path.name, as_rows(data.X), list(data.obs_names), list(data.var_names), labels)
