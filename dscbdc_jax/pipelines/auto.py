"""The `auto` preset: one label-free configuration for one view or several, of any size.

Tables go to voters, whose agreement is the first graph. Images go to candidate graphs, of
which the cleanest are blended. DSC-BDC's alternation then sharpens the graph on its edges.
"""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import jax
import numpy as np

from dscbdc_jax.ensemble import consensus
from dscbdc_jax.ensemble.candidates import Candidate
from dscbdc_jax.ensemble.census import Census, take_census
from dscbdc_jax.ensemble.constants import MOST_CLUSTERS, MOST_ISLANDS, SURVEY
from dscbdc_jax.ensemble.islands import MANY, Islands, find_islands, suit_islands
from dscbdc_jax.ensemble.levels import MOST_FOUND
from dscbdc_jax.ensemble.selection import Route, Selection, select
from dscbdc_jax.ensemble.survey import Survey
from dscbdc_jax.ensemble.voting import Ballot, unopposed, vote
from dscbdc_jax.features.images import is_image
from dscbdc_jax.features.validation import MAX_SAMPLES
from dscbdc_jax.methods import multiview
from dscbdc_jax.methods.settings import Config, Hyperparams
from dscbdc_jax.ops.projector import Projector
from dscbdc_jax.pipelines.anchors import Anchors, from_candidates, from_voters
from dscbdc_jax.pipelines.context import Context, Place
from dscbdc_jax.pipelines.limits import check_memory, neighbours_bytes
from dscbdc_jax.pipelines.plans import Job, Outcome, Plan, Request, Settings
from dscbdc_jax.training.driver import Loop
from dscbdc_jax.training.stages import Stage

# At the default weights, the first C keeps 1 - 2 x distance of each edge.
_FIRST_CUT = 2.0
# alpha4 is multiplied by n / k, so that alpha4 / alpha2 is the weakest edge that survives
# between two clusters, in units of a sample's strongest edge.
DEFAULTS: Settings = {"alpha2": 10.0, "alpha3": 1.0, "alpha4": 2.0, "c_max": 1.0, "d_min": 1.0}
# Most edges that leave a cluster larger than this are real overlap, and cutting them does
# not help. So the factor on alpha4 stops growing here.
_LARGE_CLUSTER = 200


class Options(NamedTuple):
    """What shapes an `auto` fit.

    Attributes:
        path: "dense" solves for Z over all pairs, and "sparse" searches for each sample's
            largest coefficients. "auto" is dense while the survey holds every sample.
            For a table, "dense" lets the voters see every sample.
        encoder_steps: Steps of training for the encoders, on the first blend.
        candidates: The graphs to try, in place of the usual list.
        updates: How C and D are updated.
    """

    path: Route = "auto"
    encoder_steps: int = 0
    candidates: tuple[Candidate, ...] = ()
    updates: Literal["closed_form", "gradient"] = "closed_form"

    def checked(self) -> Options:
        """Refuse a value that is not offered."""
        for name, value in (("path", self.path), ("updates", self.updates)):
            if value not in (choices := get_args(Options.__annotations__[name])):
                raise ValueError(f"{name} must be one of {choices}, got {value!r}.")
        if self.encoder_steps < 0:
            raise ValueError(f"encoder_steps must be at least 0, got {self.encoder_steps}.")
        return self


class _Start(NamedTuple):
    """The arguments of `multiview.init`, and the context."""

    problem: multiview.Problem
    W: Projector
    P: jax.Array
    context: Context


# What the estimate of k left for the first stage, if it ran.
type Earlier = Survey | Census | Islands | None
Alternation = Loop[multiview.State, multiview.Problem, Context]


def _problem(job: Job, anchors: Anchors, compiled: bool) -> _Start:
    graph = anchors.graph
    edges, stacked = consensus.lay_out(graph, [*anchors.values, anchors.distances * graph.data])
    # A large table's devices share the samples outside its survey, and not the survey.
    alone = job.samples.order is not None and anchors.blend is None
    # Known labels make a graph of k components, for which no eigenvector is sought.
    n, vectors = graph.shape[0], 0 if anchors.outcome.label else job.k
    place = Place(True) if compiled else Place.suiting(edges, vectors, alone)
    presence = np.pad(anchors.presence, ((0, 0), (0, edges.n - n))).astype(np.float32)
    fixed: list = [stacked[:-1], place.support(edges), presence, anchors.prior.astype(np.float32)]
    W = consensus.first_projector(anchors.vectors, edges.n)
    default_cut = DEFAULTS["alpha4"] / DEFAULTS["alpha2"]
    # Between two of k even clusters, P is 2k / n.
    P = stacked[-1] * np.float32(2 * job.k / n * _FIRST_CUT / default_cut)
    placed = place.put((multiview.Problem(*fixed), W, P.astype(np.float32)))
    return _Start(*placed, Context(n, edges, place, anchors.outcome, anchors.blend))


def _finish(job: Job, last: Alternation) -> Outcome:
    context = last.context
    parts = context.place.call(multiview.contributions, last.state, last.data)
    outcome = context.finished(parts, last.state.C)
    if not context.blend or job.samples.n <= _LARGE_CLUSTER * job.k:
        return outcome
    # The block-diagonal term needed even degrees. On large clusters it does little, and
    # the embedding is sharper with the degrees that the candidates had.
    return outcome._replace(Z=context.blend.unbalanced(outcome.Z))


def selected(job: Job, earlier: Earlier, options: Options) -> Selection:
    """Try the candidate graphs."""
    survey = earlier if isinstance(earlier, Survey) else None
    if job.samples.order is None:
        return select(job.samples, job.k, job.seed, job.monitor, survey, *options[:3])
    samples, rows = job.samples.in_order()
    check_memory(neighbours_bytes(samples, job.k), samples)
    selection = select(samples, job.k, job.seed, job.monitor, None, *options[:3])
    return selection._replace(order=rows[selection.order])


def _by_voters(job: Job, earlier: Earlier, everything: bool) -> Ballot | None:
    """Return a table's islands or its voters' agreement, or None if k is too large for voters."""
    samples, k, seed = job.samples, job.k, job.seed
    census = earlier if isinstance(earlier, Census) else None
    # Given k, voters that see every sample do as well as islands, and better on tiny clusters.
    surveyed = samples.distinct > SURVEY and not everything
    if earlier is None and surveyed and MANY <= k <= MOST_ISLANDS and suit_islands(samples):
        census = take_census(samples, min(k, MOST_CLUSTERS), seed)
        earlier = find_islands(samples, census, k)
    if isinstance(earlier, Islands) and not everything:
        return unopposed(earlier, k, seed)
    # Voters are slow with many clusters, but candidates on all rows of a large table are slower.
    if k > (MOST_CLUSTERS if samples.order is None else MOST_FOUND):
        return None
    if everything or not (census and census.serves(k, seed)):
        census = take_census(samples, k, seed, everything)
    return vote(census, k, seed, job.monitor)


def _anchors(job: Job, earlier: Earlier, options: Options) -> Anchors:
    graphs = options.candidates or options.encoder_steps or any(map(is_image, job.samples.views))
    if graphs or not (ballot := _by_voters(job, earlier, options.path == "dense")):
        return from_candidates(job, selected(job, earlier, options))
    return from_voters(job, ballot, options.path)


def plan_of[T](
    options: Options,
    stages: tuple[Stage, ...],
    settings: Settings,
    finish: Callable[[Job, T], Outcome],
) -> Plan[T]:
    """Return a plan that starts from a survey, with the limits that this allows."""
    plan = Plan(stages, settings, finish, Options._fields[:3], merge_duplicates=True)
    if options.path == "dense":
        return plan
    return plan._replace(max_samples=MAX_SAMPLES, memory=neighbours_bytes)


def auto_plan(request: Request) -> Plan:
    """Return DSC-BDC's label-free plan."""
    options = request.applied(Options()).checked()
    learned = options.updates == "gradient"
    settings = {**DEFAULTS, "learning_rate": 0.02} if learned else DEFAULTS
    step, steps = (multiview.gradient_step, 30) if learned else (multiview.step, 2)

    def alternate(job: Job, start: _Start) -> Alternation:
        hp, config, context = Hyperparams(**job.settings), Config(job.k), start.context
        place, size = context.place, context.n / job.k
        hp = hp._replace(alpha4=hp.alpha4 * min(size, _LARGE_CLUSTER))
        state = place.call(multiview.init, start.problem, start.W, start.P, hp, config)
        state = place.put(multiview.with_optimizer(state, hp, config)) if learned else state
        # With hardly more samples than clusters, C has too few edges to define a W.
        count, compiled = request.steps_or(steps * (size >= 2)), place.compiled
        return Loop(step, state, start.problem, hp, config, count, context, compiled=compiled)

    stages: tuple[Stage, ...] = (
        Stage("consensus", ("seed",), functools.partial(_anchors, options=options)),
        Stage("support", (), functools.partial(_problem, compiled=learned)),
        Stage("fine-tuning", tuple(settings), alternate),
    )
    plan = plan_of(options, stages, settings, _finish)
    return plan._replace(options=Options._fields, spare_vectors=20)
