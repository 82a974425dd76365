"""`report.html`: one file for judging a clustering. It loads nothing and runs nothing."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib import colormaps, colors
from matplotlib.figure import Figure
from PIL import Image

from dscbdc_jax.analysis.descriptions import contrasts, in_words, sentence, view_prefix
from dscbdc_jax.cli import plots
from dscbdc_jax.data.inputs import Inputs
from dscbdc_jax.estimators.base import Model
from dscbdc_jax.features.views import describe_views

_MEMBERS, _CARD_FEATURES, _HEAT_FEATURES, _MOST_CLUSTERS, _MOST_OUTLIERS = 5, 5, 30, 200, 20
_DRAWN, _THUMBNAIL = 5000, 64


class _Picture(NamedTuple):
    """A PNG in base 64, or else nothing, and the text that stands for it."""

    data: str
    text: str


def _image(png: io.BytesIO, text: str) -> _Picture:
    return _Picture(base64.b64encode(png.getvalue()).decode(), text)


def _figure(figure: Figure, text: str) -> _Picture:
    figure.set_layout_engine(None)  # Fixed margins spare a second drawing.
    figure.subplots_adjust(0.7 / figure.get_figwidth(), 0.16, 0.98, 0.9, 0.3)
    figure.savefig(png := io.BytesIO(), format="png")
    return _image(png, text)


def _thumbnail(pixels: np.ndarray, text: str) -> _Picture:
    pixels = pixels.reshape(*pixels.shape[:2], -1).astype(float)
    pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1) * 255
    image = Image.fromarray(
        (pixels if pixels.shape[2] == 3 else pixels.mean(axis=2)).astype(np.uint8)
    )
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(png := io.BytesIO(), "PNG")
    return _image(png, text)


def _samples(inputs: Inputs, rows: Sequence[int] | np.ndarray) -> list[_Picture]:
    images = next((view for view in inputs.views if view.ndim > 2), None)
    return [
        _Picture("", inputs.ids[i])
        if images is None or np.isnan(images[i]).any()
        else _thumbnail(images[i], inputs.ids[i])
        for i in rows
    ]


def _card(model: Model, inputs: Inputs, cluster: int) -> dict[str, Any]:
    members = np.flatnonzero(model.labels_ == cluster)
    members = members[np.argsort(-model.confidence_[members], kind="stable")]
    count = min(_MEMBERS, -(-len(members) // 2))
    rows = [row for row in model.descriptions_ if row["cluster"] == cluster]
    features = [row for row in rows if "member" not in row][:_CARD_FEATURES]
    typical = [row["member"] for row in rows if "member" in row] or members
    return {
        "colour": colors.to_hex(plots.cluster_colours(np.array([cluster]))[0]),
        "size": len(members),
        "confidence": model.confidence_[members].mean(),
        "sentence": sentence(features),
        "features": [(row["feature"], *in_words(row)) for row in features],
        "typical": _samples(inputs, typical[:count]),
        "doubtful": _samples(inputs, members[::-1][:count]),
    }


def _heat(model: Model, inputs: Inputs) -> list[tuple[str, list[tuple[float, str]]]]:
    """Return rows of effects and colours: each cluster's most telling feature, then its next."""
    names, blocks = [], []
    for source, columns in zip(inputs.sources, model.columns_, strict=True):
        if columns and model.n_clusters_ > 1:
            prefix = view_prefix(source, len(inputs.sources))
            for found in contrasts(source, columns, model.labels_, ~model.outliers_, prefix):
                best = np.unique(np.argsort(-abs(found.effect))[:_MOST_CLUSTERS, :_HEAT_FEATURES])
                names += [found.named(j)[0] for j in best.tolist()]
                blocks.append(found.effect[:_MOST_CLUSTERS, best])
    if not blocks:
        return []
    effects, shades = np.hstack(blocks), colormaps["RdBu_r"]
    ranked = dict.fromkeys(np.argsort(-abs(effects)).T.ravel().tolist())
    shown = [j for j in ranked if effects[:, j].any()][:_HEAT_FEATURES]
    return [
        (names[j], [(x, colors.to_hex(shades(0.5 + np.tanh(x / 3) / 3))) for x in effects[:, j]])
        for j in sorted(shown, key=lambda j: effects[:, j].argmax())
    ]


def _evidence(model: Model) -> _Picture:
    figure, (sizes, gaps) = plots.panels(2, 4.4, 3)
    clusters = np.arange(model.n_clusters_)
    sizes.bar(clusters, np.bincount(model.labels_), color=plots.cluster_colours(clusters))
    sizes.set(xlabel="cluster", ylabel="samples", title="Cluster sizes")
    sizes.locator_params(integer=True)
    if model.structure_ and len(model.structure_.gaps):
        values = model.structure_.gaps[: max(20, 2 * model.n_clusters_)]
        gaps.plot(np.arange(2, len(values) + 2), values, ".-")
        gaps.axvline(model.n_clusters_, color="grey", linestyle=":")
        gaps.set(xlabel="k", ylabel="gap", title="How cleanly the graphs part")
        gaps.locator_params("x", integer=True)
    else:
        gaps.hist(model.confidence_, bins=20, range=(0, 1))
        gaps.set(xlabel="confidence", title="Confidence")
    return _figure(figure, "Cluster sizes and evidence")


def _layout(model: Model) -> _Picture:
    figure, (plane, matrix) = plots.panels(2, 4.8, 4.6)
    points, labels = model.embedding_, model.labels_
    rows = np.random.default_rng(0).permutation(len(labels))[:_DRAWN]
    plane.scatter(points[rows, 0], points[rows, 1], 9, plots.cluster_colours(labels[rows]))
    plane.plot(*points[model.outliers_][:_DRAWN].T, "kx")
    for cluster in range(model.n_clusters_ * (model.n_clusters_ <= 40)):
        x, y = np.median(points[labels == cluster], axis=0)
        plane.text(x, y, str(cluster), ha="center", va="center", weight="bold")
    plane.set(xticks=[], yticks=[], title="Map")
    order = np.lexsort((-model.confidence_, labels))
    plots.draw_matrix(matrix, model.affinity_matrix_, order, "Affinity, sorted by cluster")
    return _figure(figure, "Map and sorted affinity")


def _curves(model: Model) -> _Picture | None:
    if not (histories := [history for history in model.histories_ if len(history.loss)]):
        return None
    (figure, axes), last = plots.panels(2, 4.4, 2.6), histories[-1]
    plots.draw_history(axes[0], last.loss, "loss", last.stage)
    plots.draw_history(axes[1], last.change, "change", last.stage)
    return _figure(figure, "Training curves")


def render(
    model: Model,
    inputs: Inputs,
    verdict: str,
    others: Mapping[int, np.ndarray],
    scores: Mapping[str, float],
    settings: Mapping[str, Any],
) -> str:
    """Return the page. `others` holds the labels at other values of k."""
    count = int(model.outliers_.sum())
    odd = np.argsort(-model.outlier_scores_, kind="stable")[: min(count, _MOST_OUTLIERS)]
    outliers = zip(
        _samples(inputs, odd), model.outlier_scores_[odd], model.labels_[odd], strict=True
    )
    names = [source.name for source in inputs.sources]
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    text = files("dscbdc_jax.cli").joinpath("report.html.j2").read_text(encoding="utf-8")
    return environment.from_string(text).render(
        verdict=verdict,
        k=model.n_clusters_,
        structure=model.structure_,
        cards=[_card(model, inputs, c) for c in range(min(model.n_clusters_, _MOST_CLUSTERS))],
        heat=_heat(model, inputs),
        layout=_layout(model),
        outlier_count=count,
        outliers=list(outliers),
        others=[(k, np.bincount(labels).tolist()) for k, labels in others.items()],
        evidence=_evidence(model),
        scores=scores,
        weights=zip(names, model.view_weights_.tolist(), strict=True),
        curves=_curves(model),
        voters=model.notes_["candidates"],
        read="\n".join(describe_views(inputs.sources)),
        settings=settings,
    )
