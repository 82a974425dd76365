"""An output folder: it guards earlier results, shows progress, and lets a run resume."""

import contextlib
import hashlib
import json
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import jax
import numpy as np
from tqdm import tqdm

from dscbdc_jax import __version__
from dscbdc_jax.pipelines.monitor import Monitor
from dscbdc_jax.pipelines.sharding import gathered
from dscbdc_jax.storage.checkpoints import Checkpoints

CHECKPOINT_SECONDS = 30.0
_UNFINISHED = ".unfinished"


class Workspace(Monitor):
    """Watches a run. Use it as a context: success removes the checkpoints.

    Args:
        folder: Where results go; None keeps nothing.
        results: The names that the run will write. Earlier ones are refused.
        identity: JSON values that decide the results. Only an equal run resumes.
        overwrite: Allow earlier results to be replaced.
        checkpoint_seconds: The least time between checkpoints.
    """

    def __init__(
        self,
        folder: Path | None,
        results: Sequence[str] = (),
        identity: Any = None,
        overwrite: bool = False,
        checkpoint_seconds: float = CHECKPOINT_SECONDS,
    ):
        self.leads = jax.process_index() == 0
        self.folder, self._interval = folder, checkpoint_seconds
        self._bar: tqdm | None = None
        self._pending: dict[str, list[np.ndarray]] = {}
        self._written = time.monotonic()
        if folder is None:
            return
        run = json.dumps([__version__, identity], sort_keys=True, default=str)
        self.scratch = folder / _UNFINISHED / hashlib.sha256(run.encode()).hexdigest()[:16]
        self._checkpoints = Checkpoints(self.scratch / "checkpoints")
        # A run cut off while it wrote its results may replace them: they are its own.
        self._writing = self.scratch / "writing"
        earlier = [name for name in results if (folder / name).exists()]
        if earlier and not overwrite and not self._writing.exists():
            raise FileExistsError(
                f"{folder} already holds {', '.join(earlier)}. Choose another --output_dir, "
                "or pass --overwrite."
            )
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if self._bar:
            self._bar.close()
        if kind is KeyboardInterrupt:
            self._flush()
        elif kind is None and self.folder and self.leads:
            shutil.rmtree(self.scratch, ignore_errors=True)
            with contextlib.suppress(OSError):  # Another run's checkpoints stay.
                self.scratch.parent.rmdir()

    def begin_writing(self) -> Path | None:
        """Return the folder for results, or None if this process should write none."""
        if self.folder is None or not self.leads:
            return None
        self.scratch.mkdir(parents=True, exist_ok=True)
        self._writing.touch()
        return self.folder

    def progress(self, stage: str, done: int, total: int) -> None:
        if self._bar is None:
            # With disable=None, tqdm is silent unless standard error is a terminal.
            disable = None if self.leads else True
            self._bar = tqdm(desc=stage, total=total, initial=done, leave=False, disable=disable)
        else:
            self._bar.update(done - self._bar.n)
        if done >= total:
            self._bar.close()
            self._bar = None

    def keep(self, stage: str, arrays: Sequence[Any], finished: bool) -> None:
        if self.folder is None:
            return
        due = time.monotonic() - self._written >= self._interval
        # Gathering needs every process, and their clocks differ.
        if finished or due or jax.process_count() > 1:
            self._pending[stage] = gathered(list(arrays))
        if due:
            self._flush()

    def recall(self, stage: str) -> list[np.ndarray] | None:
        return self._checkpoints.read(stage) if self.folder else None

    def _flush(self) -> None:
        if self.leads:
            for stage, arrays in self._pending.items():
                self._checkpoints.write(stage, arrays)
        self._pending, self._written = {}, time.monotonic()
