"""Images as the features of a published network."""

import numpy as np

from dscbdc_jax.features.codes import encode_present
from dscbdc_jax.features.layers import Layer, pretrained_layer
from dscbdc_jax.features.samples import Samples, View
from dscbdc_jax.training.monitor import Monitor, Scoped
from dscbdc_jax.training.sharding import by_host


def _encoded(chain: tuple[Layer, ...], view: View, stage: str, monitor: Monitor) -> np.ndarray:
    def share(rows: slice) -> tuple[np.ndarray]:
        # A checkpoint of one share must not be taken for another's.
        own = Scoped(monitor, f"rows {rows.start} to {rows.stop}") if rows.stop else monitor
        return (encode_present(chain, view[rows], stage, own),)

    return by_host(share, len(view))[0]


def through_encoder(
    samples: Samples, name: str | None, monitor: Monitor
) -> tuple[Samples, list[tuple[Layer, ...]]]:
    """Replace each view of images by its features, and return each view's layers too."""
    if name and all(view.ndim == 2 for view in samples.views):
        raise ValueError(f"The encoder '{name}' takes images, and there are none.")
    chains: list[tuple[Layer, ...]] = [
        (pretrained_layer(name, view),) if name and view.ndim > 2 else () for view in samples.views
    ]
    views = [
        _encoded(chain, view, f"encoding view {v}", monitor) if chain else view
        for v, (chain, view) in enumerate(zip(chains, samples.views, strict=True), start=1)
    ]
    return samples._replace(views=views), chains
