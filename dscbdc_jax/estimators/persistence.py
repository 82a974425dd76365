"""A fitted model as JSON values and arrays, and back. docs/models.md describes the format."""

import numbers
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from dscbdc_jax.pipelines.driver import History
from dscbdc_jax.pipelines.layers import KINDS, Layer
from dscbdc_jax.pipelines.prediction import Part, Predictor
from dscbdc_jax.pipelines.structure import Structure
from dscbdc_jax.storage.models import read_model, write_model

_PLAIN = (
    "labels_",
    "confidence_",
    "n_clusters_",
    "n_iter_",
    "view_weights_",
    "sample_shapes_",
    "notes_",
    "n_features_in_",
)


def save(model: Any, path: str | Path) -> None:
    """Write a fitted `Model`."""
    graph, params = model.affinity_matrix_, model.get_params()
    if not isinstance(params["random_state"], numbers.Integral):
        params["random_state"] = None
    if sparse.issparse(graph):
        graph = {"data": graph.data, "indices": graph.indices, "indptr": graph.indptr}
    parts = [
        {**part._asdict(), "chain": [layer._asdict() for layer in part.chain]}
        for part in model.predictor_.parts
    ]
    content = {
        "estimator": type(model).__name__,
        "params": params,
        "attributes": {name: getattr(model, name) for name in _PLAIN if hasattr(model, name)},
        "feature_names": list(getattr(model, "feature_names_in_", ())),
        "affinity": graph,
        "structure": model.structure_ and model.structure_._asdict(),
        "histories": [vars(history) for history in model.histories_],
        "predictor": {**model.predictor_._asdict(), "parts": parts},
    }
    write_model(path, content)


def restore(path: str | Path, classes: Mapping[str, type]) -> Any:
    """Read a model whose class is among `classes`."""
    content = read_model(path)
    layers = [layer for part in content["predictor"]["parts"] for layer in part["chain"]]
    unknown = {layer["kind"] for layer in layers}.difference(KINDS)
    if unknown := unknown | {content["estimator"]}.difference(classes):
        raise ValueError(f"The model at {path} uses {sorted(unknown)}. Upgrade dscbdc_jax.")
    model = classes[content["estimator"]](**content["params"])
    vars(model).update({name: x for name, x in content["attributes"].items() if name in _PLAIN})
    if content["feature_names"]:
        model.feature_names_in_ = np.array(content["feature_names"], object)
    graph = content["affinity"]
    if isinstance(graph, dict):
        shape = (len(model.labels_),) * 2
        graph = sparse.csr_array((graph["data"], graph["indices"], graph["indptr"]), shape)
    parts = tuple(
        Part(**{**part, "chain": tuple(Layer(**layer) for layer in part["chain"])})
        for part in content["predictor"]["parts"]
    )
    model.affinity_matrix_ = graph
    model.structure_ = content["structure"] and Structure(**content["structure"])
    model.histories_ = [History(**history) for history in content["histories"]]
    model.predictor_ = Predictor(**{**content["predictor"], "parts": parts})
    return model
