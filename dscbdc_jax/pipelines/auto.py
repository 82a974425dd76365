"""The `auto` preset: one label-free configuration for one view or several, of any size.

It builds a graph for each candidate, blends those that fall most cleanly into k
parts, and sharpens the blend with DSC-BDC's alternation on its edges.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from dscbdc_jax.clustering.edges import is_small, to_graph
from dscbdc_jax.clustering.neighbourhoods import edge_distances
from dscbdc_jax.methods import multiview
from dscbdc_jax.methods.settings import Config, Hyperparams
from dscbdc_jax.ops.backends import either_way, on_host
from dscbdc_jax.pipelines import consensus, sharding
from dscbdc_jax.pipelines.limits import MAX_SAMPLES, MAX_VIEWS, neighbours_bytes
from dscbdc_jax.pipelines.plans import Job, Outcome, Plan, Settings, Setup, Stage
from dscbdc_jax.pipelines.samples import present
from dscbdc_jax.pipelines.selection import Options, Selection, selection_stage

# At the default weights, the first C keeps 1 - 2 x distance of each edge.
_FIRST_CUT = 2.0
# alpha4 is multiplied by n / k, so that alpha4 / alpha2 is the weakest edge that survives
# between two clusters, in units of a sample's strongest edge.
DEFAULTS: Settings = {"alpha2": 10.0, "alpha3": 1.0, "alpha4": 2.0, "c_max": 1.0, "d_min": 1.0}
# In a larger cluster few edges are strays. Those that leave it are real overlap, and
# cutting them hardens an arbitrary border. So the factor on alpha4 stops growing here.
_LARGE_CLUSTER = 200


def _presence(job: Job, n: int) -> np.ndarray:
    """Return which of n padded samples each view describes."""
    masks = np.array([present(view) for view in job.samples.views], np.float32)
    return np.pad(masks, ((0, 0), (0, n - job.samples.n)))


def _pose(job: Job, before: Setup, compiled: bool) -> Setup:
    selection: Selection = before.context
    best, prior = selection.trials[0], selection.survey.view_weights
    graph = consensus.blend(selection.trials, selection.shares)
    embeddings = (trial.spectrum.vectors[:, : job.k] for trial in selection.trials)
    distances = selection.shares @ np.array([edge_distances(graph, U) for U in embeddings])
    values = [graph.data]
    if len(prior) > 1:
        codes = selection.view_codes(best.candidate, job.samples.views)
        ridge = selection.source.ridge(best.candidate)
        values = consensus.split_by_view(graph, codes, prior, ridge, best.candidate.signed)
    edges, stacked = consensus.lay_out(graph, [*values, distances * graph.data])
    fixed: Any = stacked[:-1], edges, _presence(job, edges.n), prior.astype(np.float32)
    problem = multiview.Problem(*fixed)
    W = consensus.first_projector(best.spectrum.vectors[:, : job.k], edges.n)
    default_cut = DEFAULTS["alpha4"] / DEFAULTS["alpha2"]
    # Between two of k even clusters, P is 2k / n.
    P = stacked[-1] * np.float32(2 * job.k / job.samples.n * _FIRST_CUT / default_cut)
    posed = (W, P.astype(np.float32)), problem
    small = is_small(edges, job.k) and not compiled
    first, problem = sharding.by_sample(posed, small)
    return Setup(first, problem, context=selection)


def outcome(
    job: Job, selection: Selection, edges: Any, parts: Any, template: Any = None
) -> Outcome:
    """Sum each view's part of the coefficients into a graph, and say what share each had."""
    edges, parts, template = sharding.gathered((edges, parts, template))
    n, totals = job.samples.n, parts.sum(axis=(1, 2), dtype=float) + 1e-30
    blended = zip(selection.trials, selection.shares, strict=True)
    notes = {
        "path": "dense" if selection.source is selection.survey else "sparse",
        "candidates": {str(trial.candidate): float(share) for trial, share in blended},
        "eigengaps": selection.gaps,
    }
    return Outcome(
        to_graph(edges, parts.sum(axis=0))[:n, :n],
        template=None if template is None else to_graph(edges, template)[:n, :n],
        view_weights=totals / totals.sum(),
        predictor=selection.predictor,
        notes=notes,
        witnesses=[trial.spectrum.vectors[:, : job.k] for trial in selection.witnesses],
    )


def _finish(job: Job, last: Setup) -> Outcome:
    parts = either_way(multiview.contributions)(last.state, last.data)
    selection: Selection = last.context
    result = outcome(job, selection, last.data.support, parts, last.state.C)
    if job.samples.n <= _LARGE_CLUSTER * job.k:
        return result
    # Even degrees serve the block-diagonal term. Where it is weak, they only blur the embedding.
    return result._replace(Z=consensus.unbalanced(result.Z, selection.trials, selection.shares))


def plan_with(
    stages: tuple[Stage, ...],
    settings: Settings,
    finish: Callable[[Job, Setup], Outcome],
    options: Options,
) -> Plan:
    """Return a plan that starts with `selection_stage`, with the limits that this allows."""
    plan = Plan(
        stages, settings, finish, merge_duplicates=True, max_views=MAX_VIEWS, spare_vectors=20
    )
    if options.path == "dense":
        return plan
    return plan._replace(max_samples=MAX_SAMPLES, memory=neighbours_bytes)


def auto_plan(options: Options = Options()) -> Plan:
    """Return DSC-BDC's label-free plan."""
    learned = options.updates == "gradient"
    settings = {**DEFAULTS, "learning_rate": 0.02} if learned else DEFAULTS

    def start(job: Job, before: Setup) -> Setup:
        hp, config = Hyperparams(**job.settings), Config(job.k)
        hp = hp._replace(alpha4=hp.alpha4 * min(job.samples.n / job.k, _LARGE_CLUSTER))
        state = either_way(multiview.init)(before.data, *before.state, hp, config)
        state = multiview.with_optimizer(state, hp, config) if learned else state
        state = sharding.by_sample(state, on_host(state))
        return Setup(state, before.data, hp, (config,), before.context)

    step, steps = (multiview.gradient_step, 30) if learned else (either_way(multiview.step), 2)
    steps = steps if options.block_steps is None else options.block_steps
    stages = (
        selection_stage(options),
        Stage("consensus", (), functools.partial(_pose, compiled=learned)),
        Stage("fine-tuning", tuple(settings), start, step, steps),
    )
    return plan_with(stages, settings, _finish, options)
