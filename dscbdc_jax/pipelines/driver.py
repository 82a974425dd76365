"""The one loop that runs every method's `step`, in compiled chunks."""

import dataclasses
import functools
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from dscbdc_jax.methods.descent import Info

Step = Callable[..., tuple[Any, Info]]
# Called between chunks with the stage's name, the steps done, the steps planned and the state.
Callback = Callable[[str, int, int, Any], None]

_MAX_CHUNK = 2048
_CHUNK_SECONDS = 1.5


class NonFiniteLoss(ValueError):
    """A stage's loss became NaN or infinite."""


@dataclasses.dataclass(frozen=True)
class History:
    """How a stage went.

    Attributes:
        stage: The stage's name.
        loss: One entry for each step taken, with a column for each member of a sweep.
        change: The convergence measure, likewise.
        converged: Whether the measure fell below the tolerance.
        seconds: Time spent in steps, without compilation and callbacks.
    """

    stage: str
    loss: np.ndarray
    change: np.ndarray
    converged: bool
    seconds: float

    def check(self) -> None:
        """Raise `NonFiniteLoss` if the stage diverged."""
        bad = np.flatnonzero(~np.isfinite(self.loss + self.change))
        if bad.size:
            raise NonFiniteLoss(
                f"The loss is not finite in stage '{self.stage}' at step {bad[0] + 1}. "
                "Lower the learning rate or the weights."
            )


@functools.partial(jax.jit, static_argnames=("step", "static"), donate_argnames="state")
def _chunk(
    step: Step, static: tuple[Hashable, ...], state: Any, args: Any, count: int, tol: float
) -> tuple[Array, Array, Any, Info]:
    """Take up to `count` steps. The count is traced, so a stage compiles once."""

    def advance(carry: tuple[Array, Array, Any, Info]) -> tuple[Array, Array, Any, Info]:
        done, _, state, log = carry
        state, info = step(state, *args, *static)
        log = jax.tree.map(lambda column, value: column.at[done].set(value), log, info)
        alive = jnp.isfinite(info.loss + info.change) & (info.change >= tol)
        return done + 1, alive.any(), state, log

    info = jax.eval_shape(lambda: step(state, *args, *static)[1])
    log = jax.tree.map(lambda x: jnp.zeros((_MAX_CHUNK, *x.shape), x.dtype), info)
    start = jnp.array(0), jnp.array(True), state, log
    return lax.while_loop(lambda carry: carry[1] & (carry[0] < count), advance, start)


def run(
    stage: str,
    step: Step,
    state: Any,
    args: tuple[Any, ...],
    static: tuple[Hashable, ...] = (),
    *,
    steps: int,
    tol: float = 0.0,
    callbacks: Sequence[Callback] = (),
) -> tuple[Any, History]:
    """Repeat `state, info = step(state, *args, *static)`.

    The loop ends after `steps` steps, once `info.change` is below `tol`, or
    when the loss is not finite. Failure is recorded in the history, not raised.
    The result does not depend on how the steps fall into chunks.

    Args:
        stage: A name for progress and error messages.
        step: A pure function. If it is batched, the loop goes on while any member does.
        state: The first state. Its buffers are donated, so do not use it afterwards.
        args: Traced arguments.
        static: Hashable arguments, such as a `Config`.
        steps: The most steps to take.
        tol: The convergence tolerance.
        callbacks: Each is called after every chunk.
    """
    if steps == 0:
        return state, History(stage, np.zeros(0), np.zeros(0), False, 0.0)
    chunk = _chunk.lower(step, static, state, args, 1, float(tol)).compile()
    logs, done, seconds, alive, count = [], 0, 0.0, True, 2
    while alive and done < steps:
        start = time.perf_counter()
        taken, alive, state, log = chunk(state, args, min(count, steps - done), float(tol))
        logs.append([np.asarray(column)[: int(taken)] for column in log])
        done, seconds = done + int(taken), seconds + time.perf_counter() - start
        count = int(np.clip(_CHUNK_SECONDS * done / seconds, 1, _MAX_CHUNK))
        for callback in callbacks:
            callback(stage, done, steps if alive else done, state)
    loss, change = map(np.concatenate, zip(*logs, strict=True))
    return state, History(stage, loss, change, bool(np.all(change[-1] < tol)), seconds)
