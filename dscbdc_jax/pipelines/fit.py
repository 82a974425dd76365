"""The one way in. The estimators, the command, the launchers and sweeps all fit here."""

import numbers
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dscbdc_jax.analysis import image_structure, table_structure
from dscbdc_jax.analysis.outliers import find_outliers
from dscbdc_jax.analysis.structure import Structure
from dscbdc_jax.ensemble.census import Census
from dscbdc_jax.ensemble.islands import Islands
from dscbdc_jax.ensemble.levels import PROVISIONAL_K
from dscbdc_jax.ensemble.survey import Survey
from dscbdc_jax.features.images import is_image
from dscbdc_jax.features.pretrained import through_encoder
from dscbdc_jax.features.samples import Samples
from dscbdc_jax.features.validation import Training, prepare
from dscbdc_jax.pipelines import limits
from dscbdc_jax.pipelines.plans import Job, Plan, Request
from dscbdc_jax.pipelines.registry import build_plan, check_options, find_method
from dscbdc_jax.pipelines.results import Result
from dscbdc_jax.threads import serial_blas
from dscbdc_jax.training import sharding
from dscbdc_jax.training.driver import NonFiniteLoss
from dscbdc_jax.training.monitor import QUIET, Monitor
from dscbdc_jax.training.stages import run_stages
from dscbdc_jax.training.sweeps import Member


class Attempt(NamedTuple):
    """One member's fit.

    Attributes:
        member: Its place among the members given.
        result: The fit, or why it diverged or failed.
        seconds: Its share of the stages' time.
    """

    member: int
    result: Result | ValueError
    seconds: float


def _check_size(plan: Plan, samples: Samples, k: int) -> None:
    """Refuse a job that the plan cannot do, before anything large is allocated."""
    if samples.distinct > plan.max_samples:
        raise ValueError(
            f"This method takes at most {plan.max_samples:,} samples, got {samples.n:,}. "
            "Use a subset, or DSC-BDC's auto preset, which takes the most."
        )
    if not 1 <= k <= (most := samples.distinct):
        kind = "distinct samples" if most < len(samples.places) else "samples"
        raise ValueError(f"n_clusters must be between 1 and the {most} {kind}, got {k}.")
    if k > limits.MAX_CLUSTERS:
        raise ValueError(f"n_clusters may be at most {limits.MAX_CLUSTERS}, got {k}.")
    limits.check_memory(plan.memory(samples, k), samples)


@serial_blas
def _structure(
    training: Training, samples: Samples, seed: int, monitor: Monitor
) -> tuple[Survey | Census | Islands, Structure]:
    """Estimate k, on a survey that the first stage can go on with."""
    if any(map(is_image, samples.views)):
        survey = Survey(samples, PROVISIONAL_K, seed)
        return survey, image_structure.estimate(samples, survey, seed, monitor)
    return table_structure.estimate(training, samples, seed, monitor)


def fit_each(
    X: object,
    request: Request,
    k: int | str,
    members: Sequence[Member],
    seed: int = 0,
    monitor: Monitor = QUIET,
) -> Iterator[Attempt]:
    """Fit once for each member, and yield the attempts as they finish.

    Args:
        X: Samples as rows, or a list of views for a multi-view method.
        request: The method, and what was chosen about it.
        k: The number of clusters, or "auto" to estimate it.
        members: Each gives values for some of the method's settings, and may give a "seed".
        seed: The seed of members that give none.
        monitor: Hears of progress, and may keep checkpoints.
    """
    if k != "auto" and (not isinstance(k, numbers.Integral) or isinstance(k, bool) or int(k) < 1):
        raise ValueError(f"n_clusters must be 'auto' or a whole number from 1, got {k!r}.")
    check_options([request])
    plan = build_plan(request)
    settings = [plan.with_settings({n: m[n] for n in m if n != "seed"}).settings for m in members]

    training = prepare(X, find_method(request.method).multi_view, plan.merge_duplicates)
    given = training.samples
    sharding.check_same_job(lambda: (given.fingerprint(), k, seed, plan.settings, members))
    _check_size(plan, given, 1 if k == "auto" else int(k))
    outliers = find_outliers(given, seed)
    samples, pretrained = through_encoder(given, request.encoder, monitor)
    samples = samples._replace(strays=outliers.strays, rare=outliers.rare)

    survey, found = _structure(training, samples, seed, monitor) if k == "auto" else (None, None)
    count = found.n_clusters if found else int(k)
    _check_size(plan, samples, count)

    jobs = [
        Job(
            samples,
            count,
            int(member.get("seed", seed)),
            own,
            monitor if len(members) == 1 else QUIET,
        )
        for member, own in zip(members, settings, strict=True)
    ]
    for branch in run_stages(plan.stages, jobs, monitor, survey):
        for i in branch.members:
            result: Result | ValueError
            try:
                if branch.error:
                    raise branch.error
                outcome = plan.finish(jobs[i], branch.last)
                if outcome.Z is not None and not np.isfinite(outcome.Z.sum()):
                    raise NonFiniteLoss("The coefficients are not finite", jobs[i].settings)
                histories, structure = list(branch.histories), found
                if found and found.verdict == "clear" and outcome.disputed:
                    structure = found._replace(verdict="weak")
                result = Result(
                    plan, jobs[i], outcome, histories, training, pretrained, structure, outliers
                )
            except ValueError as error:
                result = error
            yield Attempt(i, result, branch.seconds)


def fit(
    X: object, request: Request, k: int | str, seed: int = 0, monitor: Monitor = QUIET
) -> Result:
    """Fit once, with the arguments of `fit_each`. Raises `NonFiniteLoss` if a stage diverges."""
    ((_, result, _),) = fit_each(X, request, k, [{}], seed, monitor)
    if isinstance(result, ValueError):
        raise result
    return result
