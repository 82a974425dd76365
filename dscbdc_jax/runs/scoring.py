"""Scores of a finished fit. True labels enter a run here and nowhere earlier."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from dscbdc_jax.clustering.scores import score
from dscbdc_jax.clustering.spectral import spectrum
from dscbdc_jax.pipelines.plans import Fit
from dscbdc_jax.pipelines.trials import relative_gap

KMEANS_RUNS = 20
# The refined affinity is dense and needs a full decomposition.
MAX_REFINED_SAMPLES = 5000


def evaluate(
    fit: Fit, truth: np.ndarray | None, runs: int = KMEANS_RUNS
) -> tuple[dict[str, Any], np.ndarray]:
    """Return a fit's figures, and the labels of its first k-means run.

    `acc`, `nmi` and `ari` use the plan's affinity; `acc_plain` and `acc_refined` stand beside
    them where the method has a graph. `eigengap` needs no labels.
    """
    own, outcome = fit.plan.affinity, fit.outcome
    labellings = fit.labellings(runs if truth is not None else 1)
    figures: dict[str, Any] = {}
    if truth is not None:
        figures.update(score(truth, labellings))
        for name in ("plain", "refined"):
            too_large = name == "refined" and fit.job.samples.n > MAX_REFINED_SAMPLES
            if name == own:
                figures[f"acc_{name}"] = figures["acc"]
            elif outcome.Z is None or too_large:
                figures[f"acc_{name}"] = figures["acc"] if outcome.Z is None else None
            else:
                figures[f"acc_{name}"] = score(truth, fit.labellings(runs, name))["acc"]
    figures["affinity"] = "none" if outcome.Z is None else own
    if fit.histories:
        last = fit.histories[-1]
        figures["finetune_steps"] = steps = len(last.loss)
        figures["seconds_per_step"] = last.seconds / steps if steps else None
        figures["final_change"] = float(last.change[-1]) if steps else None
    if outcome.template is not None:
        sizes = np.bincount(connected_components(outcome.template > 0)[1])
        figures["block_sizes"] = sorted(sizes.tolist(), reverse=True)
    if len(fit.job.samples.views) > 1 and outcome.view_weights is not None:
        figures["view_weights"] = outcome.view_weights.tolist()
    return figures, labellings[0]


def eigengap(fit: Fit) -> float | None:
    """Return the label-free score of a fit: how cleanly its affinity falls into k parts."""
    if fit.outcome.Z is None:
        return None
    return relative_gap(spectrum(fit.affinity(), fit.job.k + 1).values, fit.job.k)
