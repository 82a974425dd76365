"""From what a user passes to the views that pipelines take, or to an error that names the cause."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from dscbdc_jax.data import memory
from dscbdc_jax.data.sources import Expected, Source
from dscbdc_jax.features.columns import Columns
from dscbdc_jax.features.samples import (
    Samples,
    View,
    arrange,
    can_stream,
    flat,
    in_place,
    present,
    row_blocks,
)
from dscbdc_jax.features.views import as_numbers, blank_rows, fit_views
from dscbdc_jax.training.sharding import check_same_job, shared_out

MAX_SAMPLES = 2_000_000
MAX_FEATURES = 5_000_000
MAX_VIEWS = 64


class Training(NamedTuple):
    """The views as given, each table's transform, and the samples that a plan takes."""

    sources: list[Source]
    transforms: list[Columns | None]
    samples: Samples


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot use {name}: {str(error).rstrip('.')}.") from error


def _refused(X: np.ndarray, lacking: bool, together: bool) -> tuple[np.ndarray, bool]:
    """Return the rows that cannot be used, and whether every value is finite."""

    def judged(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        x = flat(X[rows])
        if np.isfinite(x).all():
            return np.ones(len(x), bool), np.ones(len(x), bool)
        finite = np.isfinite(x).all(axis=1)
        if X.ndim == 2:
            return ~np.isinf(x).any(axis=1), finite
        return finite | (lacking & np.isnan(x).all(axis=1)), finite

    fine, finite = shared_out(judged, len(X), row_blocks(X)[0].stop, together)
    return np.flatnonzero(~fine), bool(finite.all())


def _checked(X: Any, fitting: bool, lacking: bool) -> tuple[View, bool]:
    """Return an array of numbers, and whether it is known to have no gap.

    A table may have gaps, and with `lacking` a whole image too. A fit's processes share the work.
    """
    if sparse.issparse(X) and X.shape[-1] > MAX_FEATURES:
        raise ValueError(f"a sample may have {MAX_FEATURES:,} values, got {X.shape[-1]:,}")
    if getattr(X, "shape", ()) and X.shape[0] > MAX_SAMPLES:
        raise ValueError(f"it has over {MAX_SAMPLES:,} samples. Fit a subset; predict in parts")
    X = check_array(
        X,
        accept_sparse="csr",
        order="C",
        allow_nd=True,
        ensure_all_finite=False,
        ensure_min_samples=1 + fitting,
    )
    if X.ndim > 4 or 0 in X.shape:
        raise ValueError(f"it must be (n, d), (n, h, w) or (n, h, w, c), got {X.shape}")
    if fitting:
        check_same_job(lambda: (X.shape, X.dtype, sparse.issparse(X)))
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.promote_types(X.dtype, np.float32), copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        bad = np.searchsorted(X.indptr, np.flatnonzero(np.isinf(X.data)), "right") - 1
        complete = False
    elif X.dtype.kind in "fO":
        X = X.astype(float if X.dtype == object else np.promote_types(X.dtype, "f4"), copy=False)
        bad, complete = _refused(X, lacking, fitting)
    else:
        return X.view(np.uint8) if X.dtype == bool else X, True
    if bad.size:
        raise ValueError(f"it contains {'NaN or ' * (X.ndim > 2)}infinity in row {bad[0]}")
    return X, complete


def read_views(X: Any, multi_view: bool, expected: Sequence[Expected] = ()) -> list[Source]:
    """Return checked views with their rows in one order. `expected` are a fitted model's."""
    if multi_view and not (isinstance(X, list | tuple) and 1 <= len(X) <= MAX_VIEWS):
        raise ValueError(f"Pass a list of 1 to {MAX_VIEWS} views, each with samples as rows.")
    given, sources = X if multi_view else [X], []
    if not expected:
        check_same_job(lambda: len(given))
    if expected and len(given) != len(expected):
        raise ValueError(f"The model was fitted on {len(expected)} views, got {len(given)}.")
    for v, view in enumerate(given):
        name = view.name if isinstance(view, Source) else f"view {v}" if multi_view else "X"
        with _naming(name):
            source = memory.as_source(name, view, expected[v] if expected else None)
            checked, complete = _checked(source.X, not expected, lacking=multi_view)
        sources.append(
            dataclasses.replace(source, X=checked, complete=checked if complete else None)
        )
    sources = memory.aligned(given, sources)
    for source in sources:
        if source.X.shape[0] != sources[0].X.shape[0]:
            raise ValueError(
                f"There are {source.X.shape[0]} samples in {source.name}, but "
                f"{sources[0].X.shape[0]} in {sources[0].name}. "
                "Give a sample that a view lacks a row of NaN."
            )
    return sources


def _varies(view: View) -> bool:
    X = flat(view)
    if sparse.issparse(X):
        return bool((X.max(axis=0) != X.min(axis=0)).count_nonzero())
    return bool(present(X).any() and np.any(np.nanmax(X, axis=0) != np.nanmin(X, axis=0)))


def prepare(X: Any, multi_view: bool, merge_duplicates: bool) -> Training:
    """Check what a fit was given, and turn it into samples."""
    sources = read_views(X, multi_view)
    given = [source.X for source in sources]
    streamed = in_place(given) if merge_duplicates and can_stream(given) else None
    transforms = fit_views(sources, streamed.typical if streamed else None)
    views = as_numbers(sources, transforms)
    for source, view in zip(sources, views, strict=True):
        # An array alone may be all one sample, as scikit-learn's conventions ask.
        if not (_varies(view) if multi_view or source.ids else present(view).any()):
            raise ValueError(
                f"There is nothing in {source.name}: its samples are all equal or missing."
            )
    weighed = tuple(bool(columns and columns.standardised) for columns in transforms)
    samples = streamed._replace(views=views) if streamed else arrange(views, merge_duplicates)
    samples, X = samples._replace(weighed=weighed), sources[0].X
    if (
        not (merge_duplicates or multi_view or weighed[0] or sparse.issparse(X))
        and sources[0].has_gaps
    ):
        gaps = np.isnan(X) & ~blank_rows(sources)[:, None]
        samples = samples._replace(gaps=gaps[np.argsort(samples.places)])
    return Training(sources, transforms, samples)
