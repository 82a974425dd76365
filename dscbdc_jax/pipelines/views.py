"""CAMVSC's plan. It takes its encoders, and the pairs that Z may use, from the `auto` preset."""

from typing import Any

import jax
import numpy as np
from jax import Array

from dscbdc_jax.clustering.edges import is_small
from dscbdc_jax.methods import camvsc
from dscbdc_jax.ops.backends import each, either_way, on_host
from dscbdc_jax.pipelines import auto, consensus, sharding
from dscbdc_jax.pipelines.candidates import VIEWS
from dscbdc_jax.pipelines.encodings import principal_axes
from dscbdc_jax.pipelines.plans import Job, Outcome, Plan, Setup, Stage
from dscbdc_jax.pipelines.prediction import join
from dscbdc_jax.pipelines.selection import Options, Selection, selection_stage

_WIDTH = 96
# What a column of one view costs in a fit, against an eigenvector.
_PRODUCT_COST = 0.1
_STEPS, _TOL = 10, 2e-2


def _pose(job: Job, before: Setup) -> Setup:
    selection: Selection = before.context
    graph = consensus.blend(selection.trials, selection.shares)
    edges, _ = consensus.lay_out(graph, [graph.data])
    best = selection.trials[0].candidate
    # The model is linear, so it takes linear codes even where a kernel found the best neighbours.
    codes = selection.view_codes(
        VIEWS[0] if best in VIEWS and not best.signed else best, job.samples.views
    )
    width = min(max(F.shape[1] for F in codes), max(_WIDTH, job.k))
    X = np.zeros((len(codes), edges.n, width), np.float32)
    for padded, F in zip(X, codes, strict=True):
        if F.shape[1] > width:
            F = join([principal_axes(F[selection.survey.rows], width, centre=False)(F)], [1.0])
        padded[: len(F), : F.shape[1]] = F
    problem = camvsc.Problem(X, edges)  # type: ignore[arg-type]
    small = is_small(edges, job.k + _PRODUCT_COST * len(X) * width)
    return Setup(data=sharding.by_sample(problem, small), context=selection)


@either_way
@jax.jit
def _contributions(Z: Array, prior: Array, support: Any) -> Array:
    """Weigh the views' positive coefficients, so that each sample's sum to 1.

    The paper's alpha rewards a view for a small Z, so noise would lead by it.
    """
    parts = prior[:, None, None] * each(support.transpose, Z)
    return parts / (support.ends(support.degree(parts.sum(axis=0)))[0][None] + 1e-12)


def _finish(job: Job, last: Setup) -> Outcome:
    selection, support, Z = last.context, last.data.support, last.state.Z
    if not Z.any():
        raise ValueError("Every coefficient is zero. Lower lambda2, or raise lambda4.")
    Z = abs(Z) if selection.trials[0].candidate.signed else Z.clip(0)
    parts = _contributions(Z, selection.survey.view_weights.astype("f4"), support)
    return auto.outcome(job, selection, support, parts)


def camvsc_plan(options: Options = Options(), steps: int | None = None) -> Plan:
    """Return CAMVSC's label-free plan."""

    def start(job: Job, before: Setup) -> Setup:
        hp, config = camvsc.Hyperparams(**job.settings), camvsc.Config(job.k)
        for name, value in job.settings.items():
            if np.shape(value) not in ((), (len(job.samples.views),)):
                raise ValueError(f"{name} must be one number, or one for each view.")
        state = sharding.by_sample(
            either_way(camvsc.init)(before.data, hp, config), on_host(before.data)
        )
        return Setup(state, before.data, hp, (config,), before.context)

    settings = camvsc.Hyperparams()._asdict()
    stages = (
        selection_stage(options),
        Stage("support", (), _pose),
        Stage(
            "solver",
            tuple(settings),
            start,
            either_way(camvsc.step),
            _STEPS if steps is None else steps,
            _TOL,
        ),
    )
    # Its graph is not sharpened, so eigenvectors past k would blur the clusters.
    return auto.plan_with(stages, settings, _finish, options)._replace(spare_vectors=0)
