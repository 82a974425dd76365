"""Try candidates in turn, and weigh them without labels."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from dscbdc_jax.clustering.spectral import Spectrum
from dscbdc_jax.ops.threads import MOST_WORKERS, in_threads
from dscbdc_jax.pipelines.candidates import Candidate
from dscbdc_jax.pipelines.monitor import Monitor
from dscbdc_jax.pipelines.survey import Source

# Eigenvalues below this are as good as zero, whatever their ratio.
GAP_FLOOR = 1e-3
_TEMPERATURE = 0.08


class Trial(NamedTuple):
    """A candidate's graph, and the low end of its spectrum."""

    candidate: Candidate
    graph: sparse.csr_array
    spectrum: Spectrum


def relative_gap(values: np.ndarray, k: int) -> float:
    """Return how far eigenvalue k + 1 stands above eigenvalue k, from 0 to 1."""
    if k >= len(values):
        return 0.0
    return float((values[k] - values[k - 1]) / (values[k] + GAP_FLOOR))


def shares(trials: Sequence[Trial], k: int) -> np.ndarray:
    """Weigh trials by how cleanly each falls into k parts. Class sizes play no role."""
    gaps = np.array([relative_gap(trial.spectrum.values, k) for trial in trials])
    return special.softmax(gaps / _TEMPERATURE)


def run_trials(
    stage: str,
    source: Source,
    candidates: Sequence[Candidate],
    analyse: Callable[[sparse.csr_array], Spectrum],
    monitor: Monitor,
    settled: Callable[[list[Trial]], bool] = lambda _: False,
) -> list[Trial]:
    """Build each candidate's graph and spectrum, unless an earlier run kept them.

    Args:
        stage: A name for progress and checkpoints.
        source: The codes.
        candidates: Neighbours in this list that join the same codes share work.
        analyse: Makes a graph's spectrum.
        monitor: Hears of each trial.
        settled: Says whether the trials so far make the rest needless.
    """
    trials: list[Trial] = []
    for candidate in candidates:
        if not (kept := monitor.recall(f"{stage} {len(trials) + 1}")):
            break
        graph = sparse.csr_array(tuple(kept[:3]), (len(kept[2]) - 1,) * 2)
        trials.append(Trial(candidate, graph, Spectrum(*kept[3:])))
    if trials and settled(trials):
        return trials
    stop = threading.Event()

    def build(task: tuple[list[Candidate], Iterator[sparse.csr_array]]) -> list[Trial]:
        built: list[Trial] = []
        for candidate in task[0]:
            if not stop.is_set():
                built.append(Trial(candidate, graph := next(task[1]), analyse(graph)))
        return built

    remaining = itertools.groupby(candidates[len(trials) :], lambda candidate: candidate.codes)
    tasks = ((group, source.graphs(group)) for group in (list(g) for _, g in remaining))
    # On many samples a candidate's own blocks fill the cores, in less memory.
    groups = in_threads(build, tasks, MOST_WORKERS if source.small else 1)
    try:
        for trial in itertools.chain.from_iterable(groups):
            trials.append(trial)
            arrays = [trial.graph.data, trial.graph.indices, trial.graph.indptr, *trial.spectrum]
            monitor.keep(f"{stage} {len(trials)}", arrays, finished=True)
            if settled(trials):
                monitor.progress(stage, len(candidates), len(candidates))
                break
            monitor.progress(stage, len(trials), len(candidates))
    finally:
        stop.set()
        groups.close()
    return trials
