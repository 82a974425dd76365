"""What `dscbdc cluster` and `dscbdc predict` do."""

import platform
from argparse import Namespace
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import jax
import numpy as np

from dscbdc_jax import __version__
from dscbdc_jax.analysis.descriptions import sentence
from dscbdc_jax.analysis.scores import score
from dscbdc_jax.cli.reading import command_line, given_paths, read
from dscbdc_jax.cli.workspace import Workspace
from dscbdc_jax.data.inputs import Inputs
from dscbdc_jax.estimators.base import Model
from dscbdc_jax.estimators.models import CAMVSC, DSCBDC, MultiViewDSCBDC, load
from dscbdc_jax.features.samples import fingerprint
from dscbdc_jax.features.views import blank_rows, describe_views
from dscbdc_jax.storage.atomic import write_text
from dscbdc_jax.storage.tables import as_csv, as_text

_LIBRARIES = ("jax", "flax", "optax", "numpy", "scipy", "scikit-learn", "pillow")
_RESULTS = ("labels.csv", "clusters.csv", "samples.csv", "report.html", "model")
_MOST_PRINTED = 12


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
    rows = [
        {"id": as_text(name), "cluster": label, "confidence": f"{value:.4f}"}
        for name, label, value in zip(ids, labels, confidence, strict=True)
    ]
    write_text(folder / "labels.csv", as_csv(rows, ("id", "cluster", "confidence")))
    if risky := sum(row["id"] != name for row, name in zip(rows, ids, strict=True)):
        print(f"Put an apostrophe before {risky} ids that a spreadsheet would run as formulas.")


def _write_clusters(folder: Path, model: Model) -> None:
    rows = [row | {"feature": as_text(row["feature"])} for row in model.describe()]
    columns = "cluster", "feature", "inside", "outside", "effect", "kind"
    write_text(folder / "clusters.csv", as_csv(rows, columns))


def _write_samples(
    folder: Path, ids: Sequence[str], model: Model, others: Mapping[int, np.ndarray]
) -> None:
    columns = {
        "id": map(as_text, ids),
        "outlier_score": map("{:.4g}".format, model.outlier_scores_.tolist()),
        "outlier": model.outliers_.astype(int).tolist(),
        "x": map("{:.5g}".format, model.embedding_[:, 0].tolist()),
        "y": map("{:.5g}".format, model.embedding_[:, 1].tolist()),
        **{f"cluster_at_{k}": labels.tolist() for k, labels in others.items()},
    }
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    write_text(folder / "samples.csv", as_csv(rows, list(columns)))


def _print_clusters(model: Model) -> None:
    for cluster, size in enumerate(np.bincount(model.labels_)[:_MOST_PRINTED]):
        rows = [x for x in model.descriptions_ if x["cluster"] == cluster and "member" not in x]
        if rows:
            print(f"  Cluster {cluster}, {size:,} samples: {sentence(rows)}")
    if count := model.outliers_.sum():
        print(f"Outliers, which belong to no cluster: {count:,}.")


def _estimator(args: Namespace, views: int) -> Model:
    kind = CAMVSC if args.method == "camvsc" else DSCBDC if views == 1 else MultiViewDSCBDC
    return kind(args.n_clusters, encoder=args.encoder, random_state=args.seed)


def cluster(args: Namespace, argv: Sequence[str]) -> None:
    """Fit a model, and write its results."""
    inputs = read(args, argv)
    print("\n".join(describe_views(inputs.sources)))
    model, data = _estimator(args, len(inputs.views)), fingerprint(inputs.views)
    kinds = [source.declared for source in inputs.sources]
    identity = type(model).__name__, model.get_params(), data, kinds
    paths = given_paths(args)
    with Workspace(
        args.output_dir, _RESULTS, identity, args.overwrite, args.checkpoint_seconds, paths
    ) as space:
        model.fit(model.pack(inputs.sources), monitor=space)
        verdict = str(model.structure_ or f"Made {model.n_clusters_} clusters, as asked.")
        print(verdict, f"Took the {model.notes_['path']} path.")
        _print_clusters(model)
        scores = _scores(inputs, model.labels_)
        folder = space.begin_writing()
        assert folder
        model.save(folder / "model")
        _write_labels(folder, inputs.ids, model.labels_, model.confidence_)
        ks = model.structure_.alternatives if model.structure_ else ()
        others = {k: model.labels_at(k) for k in ks}
        _write_clusters(folder, model)
        _write_samples(folder, inputs.ids, model, others)
        # Matplotlib is slow to import, and `predict` needs none.
        from dscbdc_jax.cli import report

        settings = {
            "command": command_line(argv),
            "estimator": type(model).__name__,
            **model.get_params(),
            "path taken": model.notes_["path"],
            "data SHA-256": data,
            "device": jax.devices()[0].device_kind,
            "python": platform.python_version(),
            "dscbdc_jax": __version__,
            **{name: version(name) for name in _LIBRARIES},
        }
        page = report.render(model, inputs, verdict, others, scores, settings)
        write_text(folder / "report.html", page)
    print(f"Wrote {', '.join(_RESULTS)}/ in {args.output_dir}")


def predict(args: Namespace, argv: Sequence[str]) -> None:
    """Label new samples with a saved model, and write `labels.csv`."""
    model = load(args.model)
    inputs, views = read(args, argv, model.expected()), len(model.sample_shapes_)
    if len(inputs.sources) != views:
        raise ValueError(f"The model was fitted on {views} views, got {len(inputs.sources)}.")
    sources = model.matched(model.pack(inputs.sources))
    print("\n".join(describe_views(sources)))
    if any(
        x and x.fill is None and s.has_gaps for x, s in zip(model.columns_, sources, strict=True)
    ):
        print("This model is too old to hold medians, so the new samples' own fill the gaps.")
    identity, paths = (args.model, fingerprint(inputs.views)), given_paths(args)
    with Workspace(
        args.output_dir, ["labels.csv"], identity, args.overwrite, inputs=paths
    ) as space:
        votes = model.votes(model.pack(sources))
        odd = blank_rows(sources)
        if hasattr(model, "detector_") and (odd := model.is_outlier(model.pack(sources))).any():
            print(f"Outliers, whose labels have confidence 0: {odd.sum():,}.")
        labels, confidence = votes.argmax(axis=1), votes.max(axis=1) * ~odd
        _scores(inputs, labels)
        space.begin_writing()
        _write_labels(args.output_dir, inputs.ids, labels, confidence)
    print(f"Wrote labels.csv in {args.output_dir}")
