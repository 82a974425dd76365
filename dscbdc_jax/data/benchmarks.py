"""The benchmark sets by name, with images upright and rows shuffled."""

import functools
import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pymatreader import read_mat
from sklearn.datasets import load_digits

from dscbdc_jax.data.catalog import fetch

Fetch = Callable[[str], Path]


class Dataset(NamedTuple):
    """Samples as rows, and true classes numbered from 0, for scoring only."""

    X: Any
    y: np.ndarray

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1


def _images(name: str, height: int = 32, width: int = 32) -> Callable[[Fetch], Dataset]:
    def read(get: Fetch) -> Dataset:
        mat = read_mat(get(name), variable_names=["fea", "gnd"])
        # MATLAB flattens column by column.
        return Dataset(mat["fea"].reshape(-1, width, height).swapaxes(1, 2), mat["gnd"])

    return read


def _table(name: str) -> Callable[[Fetch], Dataset]:
    def read(get: Fetch) -> Dataset:
        mat = read_mat(get(name), variable_names=["X", "Y"])
        return Dataset(mat["X"], mat["Y"])

    return read


def _digits(_: Fetch) -> Dataset:
    digits = load_digits()
    return Dataset(digits.images, digits.target)


def _yaleb(get: Fetch) -> Dataset:
    X, y = _images("YaleB_32x32.mat")(get)
    return Dataset(X[y <= 14], y[y <= 14])


def _pie(half: slice, get: Fetch) -> Dataset:
    X, y = _images("PIE_pose27.mat")(get)
    rows = np.concatenate([np.flatnonzero(y == subject)[half] for subject in np.unique(y)])
    return Dataset(X[rows], y[rows])


def _usps(get: Fetch) -> Dataset:
    mat = read_mat(get("USPS.mat"))
    X = np.hstack([mat["Train_DAT"], mat["Test_DAT"]]).T.reshape(-1, 16, 16)
    return Dataset(X, np.concatenate([mat["trainlabels"], mat["testlabels"]]))


def _mnist_test(get: Fetch) -> Dataset:
    def idx(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress(get(name).read_bytes()), np.uint8, offset=header)

    X = idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    return Dataset(X, idx("t10k-labels-idx1-ubyte.gz", 8))


READERS: dict[str, Callable[[Fetch], Dataset]] = {
    "digits": _digits,
    "coil20": _images("COIL20.mat"),
    "orl": _images("ORL_32x32.mat"),
    "yaleb": _yaleb,
    "yaleb38": _images("YaleB_32x32.mat"),
    "pie": functools.partial(_pie, slice(21)),
    "pie_bright": functools.partial(_pie, slice(21, None)),
    "yale": _images("Yale_32x32.mat"),
    "umist": _images("umist.mat", 28, 23),
    "isolet": _table("Isolet.mat"),
    "lymphoma": _table("lymphoma.mat"),
    "usps": _usps,
    "mnist_test": _mnist_test,
}


def load_dataset(name: str, seed: int = 0, data_dir: str | Path | None = None) -> Dataset:
    """Load a benchmark. Most files are sorted by class, so `seed` shuffles the rows."""
    if name not in READERS:
        raise ValueError(f"Unknown dataset '{name}'. Choose from: {', '.join(READERS)}.")
    X, y = READERS[name](functools.partial(fetch, data_dir=data_dir))
    order = np.random.default_rng(seed).permutation(len(y))
    return Dataset(X[order], np.unique(y, return_inverse=True)[1][order])
