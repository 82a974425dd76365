"""Where arrays live when there are several devices, on one host or many."""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from dscbdc_jax.clustering.edges import SHARDS


def _place(tree: Any, axis_of: Any) -> Any:
    """Split each array along `axis_of(shape)`, or copy it to all devices where that is None."""
    if jax.device_count() == 1:
        return jax.device_put(tree)
    # Under the default Explicit axes, an operation on two differently split arrays is an error.
    mesh = jax.make_mesh((jax.device_count(),), ("devices",), (AxisType.Auto,))

    def place(x: Any) -> jax.Array:
        x = np.asarray(x, jax.dtypes.result_type(x))
        axis = axis_of(x.shape)
        spec = PartitionSpec() if axis is None else PartitionSpec(*[None] * axis, "devices")
        return jax.make_array_from_callback(x.shape, NamedSharding(mesh, spec), x.__getitem__)

    return jax.tree.map(place, tree)


def replicated(tree: Any) -> Any:
    """Give every device the whole of each array."""
    return _place(tree, lambda _: None)


def by_member(tree: Any) -> Any:
    """Split a sweep's stacked arrays along their first axis."""
    return _place(tree, lambda _: 0)


def by_sample(tree: Any) -> Any:
    """Split each array along its axis of samples or edges, which padding has made divisible."""
    if SHARDS % jax.device_count():
        raise ValueError(f"The device count must divide {SHARDS}, got {jax.device_count()}.")
    return _place(
        tree, lambda shape: next((i for i, size in enumerate(shape) if size % SHARDS == 0), None)
    )


def whole_devices(members: int) -> int:
    """Round a batch up so that each device has equally many members. One alone needs no batch."""
    return members + -members % jax.device_count() * (members > 1)


def gathered(tree: Any) -> Any:
    """Return NumPy copies, whole on every process."""

    def gather(x: Any) -> np.ndarray:
        if isinstance(x, jax.Array) and not x.is_fully_addressable:
            return multihost_utils.process_allgather(x, tiled=True)
        return np.array(x)

    return jax.tree.map(gather, tree)
