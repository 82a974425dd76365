"""What `dscbdc cluster` and `dscbdc predict` do."""

import dataclasses
import hashlib
import platform
import re
import shlex
from argparse import Namespace
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy import sparse

from dscbdc_jax import __version__
from dscbdc_jax.clustering.scores import score
from dscbdc_jax.data.inputs import Inputs, folder_labels, read_inputs, read_labels
from dscbdc_jax.data.sources import ReadOptions, Source, listed
from dscbdc_jax.estimators.base import Model
from dscbdc_jax.estimators.models import CAMVSC, DSCBDC, MultiViewDSCBDC, load
from dscbdc_jax.estimators.validation import check_views
from dscbdc_jax.networks.dinov2 import SIDE
from dscbdc_jax.pipelines.samples import flat
from dscbdc_jax.runs.workspace import Workspace
from dscbdc_jax.storage.atomic import write_text
from dscbdc_jax.storage.tables import as_csv

_LIBRARIES = ("jax", "flax", "optax", "numpy", "scipy", "scikit-learn", "pillow")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _options(args: Namespace, **changes: Any) -> ReadOptions:
    names = (field.name for field in dataclasses.fields(ReadOptions))
    return ReadOptions(**{name: getattr(args, name) for name in names if name in args}, **changes)


def _read(args: Namespace, options: ReadOptions | Sequence[ReadOptions]) -> Inputs:
    inputs = read_inputs(args.inputs, options)
    print("\n".join(inputs.describe()))
    if args.label_file:
        return inputs._replace(labels=read_labels(args.label_file, inputs.ids, _options(args)))
    return inputs._replace(labels=folder_labels(inputs.ids)) if args.labels_from_folders else inputs


def _checked(inputs: Inputs, fitting: bool) -> None:
    """Refuse bad views under their files' names."""
    names = [source.name for source in inputs.sources]
    views = check_views(inputs.views, 1 + fitting, names, informative=fitting)
    if not any(map(sparse.issparse, views)):
        empty = np.flatnonzero(np.all([np.isnan(flat(view)[:, 0]) for view in views], axis=0))
        if empty.size:
            raise ValueError(
                f"No input has values for {listed(inputs.ids[i] for i in empty)}. Remove them."
            )


def _scores(inputs: Inputs, labels: np.ndarray) -> dict[str, float]:
    if inputs.labels is None or not (known := inputs.labels != "").any():
        return {}
    scores = score(inputs.labels[known], [labels[known]])
    named = {"ACC": scores["acc"], "NMI (arithmetic)": scores["nmi"], "ARI": scores["ari"]}
    print(
        ", ".join(f"{name} {x:.4f}" for name, x in named.items()),
        f"on {known.sum():,} labelled samples",
    )
    return named


def _write_labels(
    folder: Path, ids: Sequence[str], labels: np.ndarray, confidence: np.ndarray
) -> None:
    risky = [bool(_FORMULA.match(name)) and not _SIGNED_NUMBER.fullmatch(name) for name in ids]
    rows = [
        {"id": "'" * guard + name, "cluster": label, "confidence": f"{value:.4f}"}
        for name, guard, label, value in zip(ids, risky, labels, confidence, strict=True)
    ]
    write_text(folder / "labels.csv", as_csv(rows, ("id", "cluster", "confidence")))
    if any(risky):
        print(
            f"Put an apostrophe before {sum(risky)} ids that a spreadsheet would run as formulas."
        )


def _fingerprint(inputs: Inputs) -> str:
    """Identify the data, so that a checkpoint is never resumed on other contents."""
    digest = hashlib.sha256()
    for view in inputs.views:
        digest.update(str(view.shape).encode())
        for array in (view.data, view.indices, view.indptr) if sparse.issparse(view) else (view,):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _estimator(args: Namespace, views: int) -> Model:
    kind = CAMVSC if args.method == "camvsc" else DSCBDC if views == 1 else MultiViewDSCBDC
    return kind(args.n_clusters, encoder=args.encoder, random_state=args.seed)


def cluster(args: Namespace, argv: Sequence[str]) -> None:
    """Fit a model, and write `labels.csv`, `report.html` and `model/`."""
    inputs = _read(args, _options(args, image_side=SIDE) if args.encoder else _options(args))
    _checked(inputs, fitting=True)
    model, data = _estimator(args, len(inputs.views)), _fingerprint(inputs)
    identity = type(model).__name__, model.get_params(), data
    results = "labels.csv", "report.html", "model"
    with Workspace(
        args.output_dir, results, identity, args.overwrite, args.checkpoint_seconds
    ) as space:
        model.fit(model.pack(inputs.views), monitor=space)
        model.notes_["columns"] = [source.columns for source in inputs.sources]
        verdict = str(model.structure_ or f"Made {model.n_clusters_} clusters, as asked.")
        print(verdict, f"Took the {model.notes_['path']} path.")
        scores = _scores(inputs, model.labels_)
        folder = space.begin_writing()
        assert folder
        model.save(folder / "model")
        _write_labels(folder, inputs.ids, model.labels_, model.confidence_)
        # Matplotlib is slow to import, and `predict` needs none.
        from dscbdc_jax.runs import report

        settings = {
            "command": shlex.join(["dscbdc", *argv]),
            "estimator": type(model).__name__,
            **model.get_params(),
            "path taken": model.notes_["path"],
            "data SHA-256": data,
            "device": jax.devices()[0].device_kind,
            "python": platform.python_version(),
            "dscbdc_jax": __version__,
            **{name: version(name) for name in _LIBRARIES},
        }
        write_text(folder / "report.html", report.render(model, inputs, verdict, scores, settings))
    print(f"Wrote labels.csv, report.html and model/ in {args.output_dir}")


def _as_fitted(source: Source, columns: list[str] | None) -> Source:
    """Put a table's columns in the order that the model was fitted on."""
    if not columns or not source.columns or source.columns == columns:
        return source
    own, wanted = ([name.casefold() for name in names] for names in (source.columns, columns))
    if sorted(own) != sorted(wanted) or len(set(own)) < len(own):
        differing = listed(sorted(set(own) ^ set(wanted)) or ["repeated names"])
        raise ValueError(f"The columns of {source.name} differ from the model's in {differing}.")
    place = {name: j for j, name in enumerate(own)}
    return dataclasses.replace(source, X=source.X[:, [place[name] for name in wanted]])


def predict(args: Namespace) -> None:
    """Label new samples with a saved model, and write `labels.csv`."""
    model = load(args.model)
    shapes = model.sample_shapes_
    images = iter([(*shape, 1)[:3] for shape in shapes if len(shape) > 1])
    inputs = _read(
        args,
        [
            _options(args, image_shape=next(images, None) if path.is_dir() else None)
            for path in args.inputs
        ],
    )
    if len(inputs.sources) != len(shapes):
        raise ValueError(f"The model was fitted on {len(shapes)} views, got {len(inputs.sources)}.")
    _checked(inputs, fitting=False)
    columns = model.notes_.get("columns") or [
        getattr(model, "feature_names_in_", np.array([])).tolist()
    ] * len(shapes)
    views = [_as_fitted(*pair).X for pair in zip(inputs.sources, columns, strict=True)]
    views = [
        X[..., 0] if X.shape[1:] == (*shape, 1) else X
        for X, shape in zip(views, shapes, strict=True)
    ]
    if hasattr(model, "feature_names_in_"):
        del model.feature_names_in_  # The columns are matched by now.
    with Workspace(args.output_dir, ["labels.csv"], overwrite=args.overwrite):
        votes = model.votes(model.pack(views))
        _scores(inputs, votes.argmax(axis=1))
        _write_labels(args.output_dir, inputs.ids, votes.argmax(axis=1), votes.max(axis=1))
    print(f"Wrote labels.csv in {args.output_dir}")
