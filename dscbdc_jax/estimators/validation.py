"""From what a user passes to the views that pipelines take, or to an error that names the cause."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from dscbdc_jax.pipelines.limits import MAX_SAMPLES, MAX_VIEWS
from dscbdc_jax.pipelines.samples import View, flat, present, row_blocks


def check_view(X: Any, name: str = "X", gaps: bool = False, min_samples: int = 1) -> View:
    """Return X as an array of finite numbers. With `gaps`, whole rows may be NaN."""
    X = check_array(
        X,
        accept_sparse="csr",
        allow_nd=True,
        ensure_all_finite=False,
        ensure_min_samples=min_samples,
        input_name=name,
    )
    if X.ndim > 4 or 0 in X.shape:
        raise ValueError(f"{name} must be (n, d), (n, h, w) or (n, h, w, c), got {X.shape}.")
    if X.shape[0] > MAX_SAMPLES:
        raise ValueError(
            f"{name} has over {MAX_SAMPLES:,} samples. Fit a subset; predict in parts."
        )
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.promote_types(X.dtype, np.float32), copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        bad = np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(X.data)), "right") - 1
    elif X.dtype.kind in "fO":
        X = X.astype(
            float if X.dtype == object else np.promote_types(X.dtype, np.float32), copy=False
        )
        blocks = (flat(X[rows]) for rows in row_blocks(X))
        fine = [np.isfinite(x).all(axis=1) | (gaps & np.isnan(x).all(axis=1)) for x in blocks]
        bad = np.flatnonzero(~np.concatenate(fine))
    else:
        return X.view(np.uint8) if X.dtype == bool else X
    if bad.size:
        hint = " A sample that a view lacks must be NaN in all its columns." * gaps
        raise ValueError(f"{name} contains NaN or infinity in row {bad[0]}.{hint}")
    return X


def check_views(
    Xs: Any, min_samples: int = 1, names: Sequence[str] | None = None, informative: bool = False
) -> list[View]:
    """Check views of the same samples. With `informative`, each must tell some samples apart."""
    if not isinstance(Xs, list | tuple) or not 1 <= len(Xs) <= MAX_VIEWS:
        raise ValueError(
            f"Pass a list of 1 to {MAX_VIEWS} views, each an array with samples as rows."
        )
    names = names or [f"view {v}" for v in range(len(Xs))]
    views = []
    for X, name in zip(Xs, names, strict=True):
        try:
            view = check_view(X, "it", gaps=True, min_samples=min_samples)
        except ValueError as error:
            raise ValueError(f"Cannot use {name}: {error}") from error
        views.append(view)
        if view.shape[0] != views[0].shape[0]:
            raise ValueError(
                f"There are {view.shape[0]} samples in {name}, but {views[0].shape[0]} in "
                f"{names[0]}. Give a sample that a view lacks a row of NaN."
            )
        if informative and not _varies(view):
            raise ValueError(f"There is nothing in {name}: its samples are all equal or missing.")
    return views


def _varies(view: View) -> bool:
    X = flat(view)
    if sparse.issparse(X):
        return bool((X.max(axis=0) != X.min(axis=0)).count_nonzero())
    return bool(present(X).any() and np.any(np.nanmax(X, axis=0) != np.nanmin(X, axis=0)))
