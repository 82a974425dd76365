"""What all estimators share: one fit, and for those that can, one way to predict and save."""

import numbers
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from dscbdc_jax.clustering.confidence import confidence
from dscbdc_jax.clustering.spectral import Graph
from dscbdc_jax.estimators import persistence
from dscbdc_jax.estimators.validation import check_view, check_views
from dscbdc_jax.pipelines import plans, structure
from dscbdc_jax.pipelines.layers import Layer, pretrained_layer
from dscbdc_jax.pipelines.monitor import QUIET, Monitor
from dscbdc_jax.pipelines.prediction import Predictor, encode_present
from dscbdc_jax.pipelines.registry import Request, build_plan
from dscbdc_jax.pipelines.samples import Samples, View, arrange, present


def _expanded(graph: Graph, places: np.ndarray) -> Graph:
    """Return a graph in the given row order. A copy of a sample is linked only to the first."""
    n, first = len(places), np.unique(places, return_index=True)[1]
    if len(first) == n:
        return graph[places][:, places]
    copies = np.setdiff1d(np.arange(n), first)
    edges, originals = sparse.coo_array(graph), first[places[copies]]
    rows = np.concatenate([first[edges.row], copies, originals]).astype(np.int32)
    columns = np.concatenate([first[edges.col], originals, copies]).astype(np.int32)
    weights = np.pad(edges.data, (0, 2 * len(copies)), constant_values=edges.data.max(initial=1))
    return sparse.csr_array((weights, (rows, columns)), (n, n))


class Clusterer(ClusterMixin, BaseEstimator):
    """Runs the registered method `_method`.

    Attributes:
        labels_: Each sample's cluster, numbered from 0.
        n_clusters_: The number of clusters, given or estimated.
        confidence_: From 0 to 1 for each sample. It ranks samples; it is no probability.
        affinity_matrix_: The graph that was cut; a SciPy sparse array under the `auto` preset.
        structure_: With `n_clusters="auto"`, the verdict and its evidence; otherwise None.
        histories_: The loss and the convergence measure of each iterative stage.
        notes_: Facts about the fit, such as the path taken and the candidates chosen.
    """

    _method: ClassVar[str]
    _multi_view: ClassVar[bool] = False
    n_clusters: int | str
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def pack(self, views: list[View]) -> Any:
        """Return a list of views in the form that this estimator takes as X."""
        return views if self._multi_view else views[0]

    def _request(self) -> Request:
        raise NotImplementedError

    def _views(self, X: Any, fitting: bool) -> list[View]:
        least = 2 if fitting else 1
        if self._multi_view:
            views = check_views(X, least, informative=fitting)
        else:
            views = [check_view(X, min_samples=least)]
            if fitting and not present(views[0]).any():
                raise ValueError("There is nothing in X: every value is zero.")
            validate_data(
                self, X if views[0].ndim == 2 else views[0], reset=fitting, skip_check_array=True
            )
        shapes = [list(view.shape[1:]) for view in views]
        if fitting:
            self.sample_shapes_ = shapes
        elif shapes != self.sample_shapes_:
            raise ValueError(
                f"The model was fitted on samples of shape {self.sample_shapes_}, got {shapes}."
            )
        return views

    def _encoded(self, samples: Samples, monitor: Monitor) -> Samples:
        return samples

    def _learn(self, fit: plans.Fit, labels: np.ndarray) -> None:
        """Keep what a subclass needs beyond the labels."""

    def fit(self, X: Any, y: Any = None, *, monitor: Monitor = QUIET) -> Self:
        """Cluster X. `y` is ignored; `monitor` hears of progress and may keep checkpoints."""
        k: Any = self.n_clusters
        if k != "auto" and (not isinstance(k, numbers.Integral) or isinstance(k, bool) or k < 1):
            raise ValueError(f"n_clusters must be 'auto' or a whole number from 1, got {k!r}.")
        plan, seed = build_plan(self._method, self._request()), self.random_state
        if not isinstance(seed, numbers.Integral) or seed < 0:
            seed = check_random_state(seed).randint(2**31)
        samples = arrange(self._views(X, fitting=True), plan.merge_duplicates)
        plans.check_size(plan, samples, 1 if k == "auto" else k)
        samples = self._encoded(samples, monitor)
        found = structure.estimate(samples, int(seed), monitor) if k == "auto" else None
        fit = plans.execute(
            plan, samples, found.n_clusters if found else int(k), int(seed), monitor
        )
        graph = fit.affinity()
        labels = fit.split(graph)[0]
        self.structure_, self.n_clusters_ = found, fit.job.k
        self.labels_ = labels[samples.places]
        self.confidence_ = confidence(graph, labels, fit.outcome.witnesses)[samples.places]
        self.affinity_matrix_ = _expanded(graph, samples.places)
        self.histories_, self.notes_ = fit.histories, dict(fit.outcome.notes)
        self.n_iter_ = max(1, len(fit.histories[-1].loss)) if fit.histories else 1
        self._learn(fit, labels)
        return self


class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """A clusterer that also labels new samples, and can be saved.

    Attributes:
        view_weights_: Each view's share of the affinity; they sum to 1.
    """

    encoder: str | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _encoded(self, samples: Samples, monitor: Monitor) -> Samples:
        """Replace images by a pretrained encoder's features, if one was asked for."""
        views = list(samples.views)
        self._fronts: list[tuple[Layer, ...]] = [()] * len(views)
        if self.encoder and all(view.ndim == 2 for view in views):
            raise ValueError(f"The encoder '{self.encoder}' takes images, and there are none.")
        for v, view in enumerate(views):
            if self.encoder and view.ndim > 2:
                self._fronts[v] = (pretrained_layer(self.encoder, view),)
                views[v] = encode_present(self._fronts[v], view, f"encoding view {v + 1}", monitor)
        return samples._replace(views=views)

    def _learn(self, fit: plans.Fit, labels: np.ndarray) -> None:
        assert fit.outcome.predictor
        predictor: Predictor = fit.outcome.predictor(labels)
        parts = tuple(p._replace(chain=self._fronts[p.view] + p.chain) for p in predictor.parts)
        self.predictor_ = predictor._replace(parts=parts)
        self.view_weights_ = (
            np.ones(1) if fit.outcome.view_weights is None else fit.outcome.view_weights
        )

    @property
    def _n_features_out(self) -> int:
        return self.predictor_.keys.shape[1]

    def transform(self, X: Any) -> np.ndarray:
        """Return the encoder's codes, one row of unit length for each sample."""
        check_is_fitted(self, "predictor_")
        return self.predictor_.codes(self._views(X, fitting=False))

    def votes(self, X: Any) -> np.ndarray:
        """Return (n, n_clusters_) shares of the training samples that express each sample."""
        check_is_fitted(self, "predictor_")
        return self.predictor_.votes(self._views(X, fitting=False))

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster with the most votes for each sample."""
        return self.votes(X).argmax(axis=1)

    def save(self, path: str | Path) -> None:
        """Write the fitted model to a folder, atomically. `dscbdc_jax.load` reads it."""
        check_is_fitted(self, "predictor_")
        persistence.save(self, path)
