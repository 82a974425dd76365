"""The methods that DSC-BDC is compared with. docs/methods.md has their objectives and settings."""

from typing import Any

from dscbdc_jax.estimators.base import Clusterer
from dscbdc_jax.pipelines.plans import Settings
from dscbdc_jax.pipelines.registry import Request


class Baseline(Clusterer):
    """A registered method as a scikit-learn clusterer. A subclass names it in `_method`.

    Args:
        n_clusters: A number, or "auto" to estimate it as `DSCBDC` does.
        preset: "auto", or one of the paper's datasets for the constants tuned on it.
        max_steps: The most steps of the solver; None for the method's own limit.
        settings: Weights to replace, such as {"sparsity": 0.05}.
        random_state: Seeds the fit.
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        preset: str = "auto",
        max_steps: int | None = None,
        settings: Settings | None = None,
        random_state: Any = 0,
    ):
        self.n_clusters = n_clusters
        self.preset = preset
        self.max_steps = max_steps
        self.settings = settings
        self.random_state = random_state

    def _request(self) -> Request:
        return Request(self.preset, self.max_steps, self.settings or {})


class SSC(Baseline):
    """Sparse subspace clustering."""

    _method = "ssc"


class AESSC(Baseline):
    """SSC on the codes of an auto-encoder."""

    _method = "ae_ssc"


class LRR(Baseline):
    """Low-rank representation."""

    _method = "lrr"


class LRSC(Baseline):
    """Low-rank subspace clustering."""

    _method = "lrsc"


class LSR(Baseline):
    """Least-squares regression."""

    _method = "lsr"


class EDSC(Baseline):
    """Efficient dense subspace clustering."""

    _method = "edsc"


class AEEDSC(Baseline):
    """EDSC on the codes of an auto-encoder."""

    _method = "ae_edsc"


class LRKSC(Baseline):
    """Low-rank kernel subspace clustering."""

    _method = "lrksc"


class BDR(Baseline):
    """Block-diagonal representation."""

    _method = "bdr"


class DSCNet(Baseline):
    """Deep subspace clustering network."""

    _method = "dscnet"


class ConvSCNBD(Baseline):
    """DSC-Net with a block-diagonal term on Z."""

    _method = "convscn_bd"
