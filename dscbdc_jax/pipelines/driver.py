"""The one loop that runs every method's `step`, in chunks."""

import dataclasses
import functools
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
import numpy as np
from jax import Array

from dscbdc_jax.methods.descent import Info
from dscbdc_jax.ops.backends import namespace, on_host, while_loop
from dscbdc_jax.ops.threads import serial_blas
from dscbdc_jax.pipelines.monitor import QUIET, Monitor
from dscbdc_jax.pipelines.sharding import gathered

Step = Callable[..., tuple[Any, Info]]

_MAX_CHUNK = 2048
_CHUNK_SECONDS = 1.5


class NonFiniteLoss(ValueError):
    """A fit reached NaN or infinity."""

    def __str__(self) -> str:
        problem, settings = self.args
        values = ", ".join(f"{name}={x}" for name, x in settings.items() if x is not None)
        return f"{problem}, with {values}." if values else f"{problem}."


@dataclasses.dataclass(frozen=True)
class History:
    """How a stage went.

    Attributes:
        stage: The stage's name.
        loss: One entry for each step taken, with a column for each member of a sweep.
        change: The convergence measure, likewise.
        converged: Whether the measure fell below the tolerance.
        seconds: Time spent in steps, without compilation and monitoring.
    """

    stage: str
    loss: np.ndarray
    change: np.ndarray
    converged: bool
    seconds: float

    def member(self, index: int, count: int, tol: float) -> "History":
        """Return the history of one of a batch's `count` members, up to its own convergence."""
        below = np.flatnonzero(self.change[:, index] < tol)
        rows = slice(below[0] + 1 if below.size else None)
        columns = self.loss[rows, index], self.change[rows, index]
        return History(self.stage, *columns, bool(below.size), self.seconds / count)

    def check(self, settings: Mapping[str, Any] | None = None) -> None:
        """Raise `NonFiniteLoss` if the stage diverged, naming the settings it had."""
        bad = np.flatnonzero(~np.isfinite(self.loss + self.change))
        if bad.size:
            where = f"in stage '{self.stage}' at step {bad[0] + 1}"
            raise NonFiniteLoss(f"The loss is not finite {where}", settings or {})


def _chunk(
    step: Step,
    static: tuple[Hashable, ...],
    tol: float,
    state: Any,
    args: Any,
    count: int,
    alive: Any,
) -> tuple[Array, Array, Any, Info]:
    """Take up to `count` steps. The count is traced, so a stage compiles once."""
    xp, places = namespace(state, args), np.arange(_MAX_CHUNK).reshape(-1, *[1] * alive.ndim)

    def advance(carry: tuple[Array, Array, Any, Info]) -> tuple[Array, Array, Any, Info]:
        done, alive, old, log = carry
        state, info = step(old, *args, *static)
        now = places == done
        log = jax.tree.map(lambda past, x: xp.where(now, xp.asarray(x)[None], past), log, info)
        if alive.ndim and tol:
            # A member of a batch stops where it would have stopped alone.
            state = jax.tree.map(lambda new, kept: xp.where(alive, new.T, kept.T).T, state, old)
        return (
            done + 1,
            alive & xp.isfinite(info.loss + info.change) & (info.change >= tol),
            state,
            log,
        )

    column = xp.zeros((_MAX_CHUNK, *alive.shape), float)
    start = xp.array(0), alive, state, Info(column, column)
    return while_loop(lambda carry: carry[1].any() & (carry[0] < count), advance, start, xp)


_compiled_chunk = jax.jit(
    _chunk, static_argnames=("step", "static", "tol"), donate_argnames="state"
)


def run(
    stage: str,
    step: Step,
    state: Any,
    args: tuple[Any, ...],
    static: tuple[Hashable, ...] = (),
    *,
    steps: int,
    tol: float = 0.0,
    monitor: Monitor = QUIET,
    batch: tuple[int, ...] = (),
) -> tuple[Any, History]:
    """Repeat `state, info = step(state, *args, *static)`.

    The loop ends after `steps` steps, once `info.change` is below `tol`, or
    when the loss is not finite. Failure is recorded in the history, not raised.
    The result does not depend on how the steps fall into chunks. It is compiled
    unless all arrays are NumPy's.

    Args:
        stage: A name for progress and error messages.
        step: A pure function. If it is batched, the loop goes on while any member does.
        state: The first state. Its buffers are donated, so do not use it afterwards.
        args: Traced arguments.
        static: Hashable arguments, such as a `Config`.
        steps: The most steps to take.
        tol: The convergence tolerance.
        monitor: Hears of every chunk, and may supply the state to resume from.
        batch: The shape of the loss, if the step is batched.
    """
    if steps == 0:
        return state, History(stage, np.zeros((0, *batch)), np.zeros((0, *batch)), False, 0.0)
    logs, seconds, alive = [], 0.0, np.ones(batch, bool)
    if kept := monitor.recall(stage):
        logs, seconds, alive = [kept[:2]], float(kept[2]), kept[3]
        stored = jax.tree.unflatten(jax.tree.structure(state), kept[4:])
        state = jax.tree.map(_placed_like, state, stored)
    done, count = sum(len(log[0]) for log in logs), 2
    chunk: Any = functools.partial(_chunk, step, static, float(tol))
    if on_host(state, args):
        chunk = serial_blas(chunk)
    else:
        chunk = _compiled_chunk.lower(*chunk.args, state, args, 1, alive).compile()
    while alive.any() and done < steps:
        start = time.perf_counter()
        taken, going, state, log = chunk(state, args, min(count, steps - done), alive)
        taken, alive, log = gathered((taken, going, log))
        logs.append([column[:taken] for column in log])
        done += int(taken)
        seconds += time.perf_counter() - start
        # Processes must agree on the count, and their clocks do not.
        pace = _CHUNK_SECONDS * done / seconds if jax.process_count() == 1 else done
        count = int(np.clip(pace, 1, _MAX_CHUNK))
        logs = [list(map(np.concatenate, zip(*logs, strict=True)))]
        record = [*logs[0], np.array(seconds), alive, *jax.tree.leaves(state)]
        monitor.keep(stage, record, finished=not alive.any() or done == steps)
        monitor.progress(stage, done, steps if alive.any() else done)
    loss, change = logs[0]
    return state, History(stage, loss, change, bool(np.all(change[-1] < tol)), seconds)


def _placed_like(model: Any, stored: np.ndarray) -> Any:
    """Lay a stored array out over the devices of this run, however many the last one had."""
    if on_host(model):
        return stored
    return jax.make_array_from_callback(stored.shape, model.sharding, stored.__getitem__)
