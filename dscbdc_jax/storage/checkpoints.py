"""The stages of an unfinished run, kept with Orbax, which commits each write atomically."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np


class Checkpoints:
    """A folder with the latest arrays of each stage.

    Arrays are stored whole, so a run may resume on any number of devices.
    """

    def __init__(self, folder: Path):
        self.folder = folder.resolve()  # Orbax refuses relative paths.

    def _versions(self, stage: str) -> tuple[Path, list[int]]:
        folder = self.folder / hashlib.sha256(stage.encode()).hexdigest()[:16]
        return folder, sorted(int(path.name) for path in folder.glob("*") if path.name.isdigit())

    def write(self, stage: str, arrays: Sequence[np.ndarray]) -> None:
        """Store a stage. Its last version is removed only once the new one is whole."""
        folder, versions = self._versions(stage)
        # Orbax refuses empty arrays, so each is stored flat with one spare value.
        tree = {
            str(i): {"values": np.pad(x.ravel(), (0, 1)), "shape": np.array([0, *x.shape])}
            for i, x in enumerate(arrays)
        }
        _checkpointer().save(folder / str(max(versions, default=0) + 1), tree, force=True)
        for version in versions:
            shutil.rmtree(folder / str(version))

    def read(self, stage: str) -> list[np.ndarray] | None:
        """Return a stage's latest arrays, if there are any."""
        folder, versions = self._versions(stage)
        if not versions:
            return None
        tree = _checkpointer().restore(folder / str(versions[-1]))
        entries = (tree[str(i)] for i in range(len(tree)))
        return [entry["values"][:-1].reshape(entry["shape"][1:]) for entry in entries]


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # It takes a second to import, and short runs never need it.

    # Each process acts alone: one writes whole arrays, and all may read them.
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
