"""Where arrays live when there are several devices, on one host or many."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from dscbdc_jax.graphs.edges import SHARDS
from dscbdc_jax.threads import in_threads


def _mesh(devices: list) -> Mesh:
    # Under the default Explicit axes, an operation on two differently split arrays is an error.
    return jax.make_mesh((len(devices),), ("devices",), (AxisType.Auto,), devices=devices)


def _place(tree: Any, axis_of: Callable[[tuple[int, ...]], int | None], count: int = 0) -> Any:
    """Split each array along `axis_of(shape)` over `count` devices, or copy it if that is None."""
    if jax.device_count() == 1:
        return jax.device_put(tree)
    mesh = _mesh(jax.devices()[: count or None])

    def place(x: Any) -> jax.Array:
        x = np.asarray(gathered(x), jax.dtypes.result_type(x))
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


def _most_dividing(n: int) -> int:
    """Return the most devices that can have equal shares of n."""
    return max(m for m in range(1, jax.device_count() + 1) if n % m == 0)


def by_sample(tree: Any) -> Any:
    """Split each array along its axis of samples or edges, which padding has made divisible."""
    count = _most_dividing(SHARDS)
    if count < jax.device_count() and jax.process_count() > 1:
        raise ValueError(f"Across hosts, the device count must divide {SHARDS}; use {count}.")

    def axis_of(shape: tuple[int, ...]) -> int | None:
        return next((axis for axis, size in enumerate(shape) if size % SHARDS == 0), None)

    return _place(tree, axis_of, count)


def by_column(tree: Any, n: int) -> Any:
    """Split each array along its last axis of n samples, over the most devices that divide n.

    Hosts must all take part. If they cannot, the arrays stay, and each host does all the work.
    """
    count = _most_dividing(n)
    if count == 1 or (count < jax.device_count() and jax.process_count() > 1):
        return tree

    def axis_of(shape: tuple[int, ...]) -> int | None:
        return max((axis for axis, size in enumerate(shape) if size == n), default=None)

    return _place(tree, axis_of, count)


def local_rows() -> NamedSharding:
    """Return the split of a batch over this host's devices, or the one that the user chose."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    devices = [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)
    return NamedSharding(_mesh(devices), PartitionSpec("devices"))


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


def shared_out(
    work: Callable[[slice], tuple[np.ndarray, ...]], n: int, size: int, together: bool = True
) -> tuple[np.ndarray, ...]:
    """Join the arrays that `work` gives for blocks of `size` rows, one row for each of n.

    With `together`, every process must make this call, and each works on its share alone.
    """
    starts, count = range(0, n, size), jax.process_count() if together else 1
    count = count if len(starts) >= count else 1
    ends = np.arange(count + 1) * len(starts) // count
    rank = jax.process_index() % count
    blocks = (slice(start, start + size) for start in starts[ends[rank] : ends[rank + 1]])
    own = tuple(map(np.concatenate, zip(*in_threads(work, blocks), strict=True)))
    if count == 1:
        return own
    lengths = np.diff((ends * size).clip(max=n))

    def joined(x: np.ndarray) -> np.ndarray:
        padded = np.zeros((lengths.max(), *x.shape[1:]), x.dtype)
        padded[: len(x)] = x
        # As bytes, because JAX would narrow 64-bit numbers.
        parts = multihost_utils.process_allgather(padded.view(np.uint8)).view(x.dtype)
        return np.concatenate([part[:length] for part, length in zip(parts, lengths, strict=True)])

    return tuple(map(joined, own))


def by_host(work: Callable[[slice], tuple[np.ndarray, ...]], n: int) -> tuple[np.ndarray, ...]:
    """Like `shared_out`, with one block for each process."""
    count = jax.process_count()
    return work(slice(None)) if count == 1 else shared_out(work, n, -(-n // count))


def summed[T](work: Callable[[T], np.ndarray], items: Sequence[T]) -> np.ndarray:
    """Add up the arrays that `work` gives. Every process must make this call."""
    count = min(jax.process_count(), len(items))

    def share(own: slice) -> tuple[np.ndarray]:
        ends = (rank * len(items) // count for rank in (own.start, own.stop))
        return (functools.reduce(np.add, map(work, items[slice(*ends)]))[None],)

    return shared_out(share, count, 1)[0].sum(axis=0)


def common_seed(seed: int) -> int:
    """Return the first process's seed, since each would draw its own from `random_state=None`."""
    if jax.process_count() == 1:
        return seed
    return int(multihost_utils.broadcast_one_to_all(np.uint32(seed)))


def check_same_job(describe: Callable[[], object]) -> None:
    """Refuse a fit whose processes differ in their data or choices: their shards would not fit."""
    if jax.process_count() > 1:
        digest = hashlib.sha256(repr(describe()).encode()).digest()
        everyone = multihost_utils.process_allgather(np.frombuffer(digest, np.uint8))
        if np.any(everyone != everyone[:1]):
            raise ValueError("The processes differ in their data or settings. Give each the same.")
