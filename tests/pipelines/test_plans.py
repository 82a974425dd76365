import itertools

import numpy as np
import pytest
from scipy import sparse
from support import blobs, stripes, two_views
from threadpoolctl import threadpool_info, threadpool_limits

from dscbdc_jax import Refinement, accuracy, grid, make_subspaces, random_draws
from dscbdc_jax.pipelines import consensus, driver, sweeps
from dscbdc_jax.pipelines.monitor import Monitor
from dscbdc_jax.pipelines.plans import execute
from dscbdc_jax.pipelines.registry import METHODS, Request, build_plan
from dscbdc_jax.pipelines.samples import arrange
from dscbdc_jax.pipelines.trials import Trial

X, Y = stripes(36, (8, 8))
SAMPLES = arrange([X], False)
SHORT = {"channels": (4,), "pretrain_steps": 300, "expression_steps": 60, "products": "float32"}


def paper(method="dscbdc", steps=20, **settings):
    return build_plan(method, Request("pie", steps, settings, SHORT))


def fitted(plan, samples=SAMPLES, seed=0, **options):
    return execute(plan, samples, 3, seed, **options)


def test_the_paper_preset_ends_with_the_true_blocks():
    fit = fitted(paper())
    assert accuracy(Y, fit.labellings(1)[0]) == 1
    C = fit.outcome.template[np.ix_(SAMPLES.places, SAMPLES.places)]
    assert not C[Y[:, None] != Y].any()
    assert C.any(axis=1).all()


def test_five_times_the_steps_do_not_collapse():
    assert accuracy(Y, fitted(paper(steps=500)).labellings(1)[0]) == 1


def test_seeds_repeat_and_differ():
    first, again, other = (fitted(paper(), seed=seed).outcome.Z for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_row_order_changes_nothing(rng):
    order = rng.permutation(len(X))
    shuffled = fitted(paper(), arrange([X[order]], False)).labellings(1)[0]
    assert np.array_equal(shuffled, fitted(paper()).labellings(1)[0][order])


def test_divergence_names_the_stage_and_step():
    with pytest.raises(driver.NonFiniteLoss, match=r"stage 'self-expression' at step \d"):
        fitted(paper(learning_rate=1e30))


@pytest.mark.parametrize("settings", [{"alpha9": 1}, {"alpha2": -1}, {"alpha2": np.nan}])
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        paper(**settings)


@pytest.mark.parametrize("method", [name for name, m in METHODS.items() if not m.multi_view])
def test_every_method_separates_stripes(method):
    steps = 60 if method in ("dscnet", "convscn_bd") else None
    plan = build_plan(method, Request("auto", steps, recipe=SHORT))
    plan = plan._replace(refinement=Refinement(0.9, 1, 2, False, True))
    assert max(accuracy(Y, labels) for labels in fitted(plan).labellings(3)) > 0.9


@pytest.mark.parametrize("method", ["lsr", "lrsc", "ssc", "lrr", "edsc", "lrksc", "bdr"])
def test_a_weight_at_zero_is_finite_or_refused(method):
    plan = build_plan(method, Request(steps=5))
    for name in plan.settings:
        try:
            assert np.isfinite(fitted(plan.with_settings({name: 0})).outcome.Z).all()
        except driver.NonFiniteLoss as error:
            assert f"{name}=0" in str(error)


class Memory(Monitor):
    """Keeps every stage, and interrupts at the first unfinished one named `stop`."""

    def __init__(self, stop):
        self.stop, self.kept = stop, {}

    def keep(self, stage, arrays, finished):
        self.kept[stage] = [np.array(x) for x in arrays]
        if stage == self.stop and not finished:
            self.stop = None
            raise KeyboardInterrupt

    def recall(self, stage):
        return self.kept.get(stage)


@pytest.mark.parametrize("stage", ["auto-encoder", "self-expression", "fine-tuning"])
def test_a_resumed_fit_equals_an_unbroken_one(stage):
    monitor = Memory(stage)
    with pytest.raises(KeyboardInterrupt):
        fitted(paper(), monitor=monitor)
    resumed, unbroken = fitted(paper(), monitor=monitor), fitted(paper())
    assert np.array_equal(resumed.outcome.Z, unbroken.outcome.Z)
    assert np.array_equal(resumed.histories[-1].loss, unbroken.histories[-1].loss)


def swept(plan, samples, members):
    return sorted(sweeps.sweep(plan, samples, 3, members), key=lambda result: result.index)


CASES = {
    "dscbdc": (paper, SAMPLES, {"alpha2": [10, 40], "seed": [0, 1]}),
    "auto": (lambda: build_plan("dscbdc"), arrange([blobs()[0]], True), {"alpha4": [0.5, 2, 8]}),
    "camvsc": (lambda: build_plan("camvsc"), arrange(two_views()[0], True), {"lambda3": [30, 300]}),
    "ssc": (
        lambda: build_plan("ssc"),
        arrange([make_subspaces([12] * 3).X], False),
        {"sparsity": [0.01, 0.2]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_members_equal_single_runs(case, compiled):
    make_plan, samples, values = CASES[case]
    for result, member in zip(swept(make_plan(), samples, grid(values)), grid(values), strict=True):
        seed = member.pop("seed", 0)
        alone = fitted(make_plan().with_settings(member), samples, seed)
        assert abs(result.fit.outcome.Z - alone.outcome.Z).max() < 2e-3
        assert len(result.fit.histories[-1].loss) == len(alone.histories[-1].loss)


@pytest.mark.parametrize("method", ["multiview_dscbdc", "camvsc"])
def test_numpy_and_compiled_code_agree(method, request, rng):
    views = [view + rng.normal(0, 4, view.shape) for view in two_views()[0]]
    views[0][:5] = np.nan
    plan, samples = build_plan(method), arrange(views, True)
    on_host = fitted(plan, samples)
    request.getfixturevalue("compiled")
    on_device = fitted(plan, samples)
    assert abs(on_host.outcome.Z - on_device.outcome.Z).max() < 2e-3
    np.testing.assert_allclose(on_host.histories[0].loss, on_device.histories[0].loss, rtol=1e-3)


@pytest.mark.parametrize("method", ["multiview_dscbdc", "camvsc"])
def test_on_the_host_an_extreme_weight_is_finite_or_refused(method):
    plan, samples = build_plan(method), arrange(two_views()[0], True)
    for name, value in itertools.product(plan.settings, (0, 1e-38, 3e38, 1e300)):
        try:
            Z = fitted(plan.with_settings({name: value}), samples).outcome.Z
        except ValueError as error:
            assert name[:-1] in str(error)
        else:
            assert np.isfinite(Z.data).all()


@pytest.mark.parametrize("stage", ["candidates 5", "fine-tuning"])
def test_a_resumed_default_fit_equals_an_unbroken_one(stage, rng):
    class Impatient(Memory):
        def keep(self, name, arrays, finished):
            super().keep(name, arrays, finished=False)

    plan, monitor = build_plan("dscbdc", Request(steps=4)), Impatient(stage)
    samples = arrange([rng.normal(size=(60, 6))], True)
    threads = threadpool_info()
    with pytest.raises(KeyboardInterrupt):
        fitted(plan, samples, monitor=monitor)
    assert threadpool_info() == threads
    resumed, unbroken = fitted(plan, samples, monitor=monitor), fitted(plan, samples)
    assert (resumed.outcome.Z != unbroken.outcome.Z).nnz == 0


def test_undoing_the_balance_gives_back_the_trials_graph(rng):
    A = np.pad(np.triu(rng.random((20, 20)) ** 8, 1), (0, 1)).astype("f4")
    trials, shares = [Trial(None, sparse.csr_array(A + A.T), None)], np.ones(1)
    graph = consensus.blend(trials, shares)
    assert np.ptp(graph.sum(axis=1)[:20]) < 0.3 * graph.sum() / 20
    back = consensus.unbalanced(graph, trials, shares).toarray()
    np.testing.assert_allclose(back / back.sum(), (A + A.T) / (2 * A.sum()), atol=1e-7)


def test_the_number_of_threads_changes_nothing():
    with threadpool_limits(1):
        alone = fitted(build_plan("dscbdc")).outcome.Z
    assert (alone != fitted(build_plan("dscbdc")).outcome.Z).nnz == 0


def test_a_diverging_member_harms_no_other_and_stages_are_shared(monkeypatch):
    stages, run = [], driver.run
    monkeypatch.setattr(
        driver, "run", lambda name, *a, **k: stages.append(name) or run(name, *a, **k)
    )
    results = swept(paper(), SAMPLES, grid({"alpha2": [10, 3e38, 40, 20], "d_min": [1e3]}))
    assert stages == ["auto-encoder", "self-expression", "fine-tuning"]
    assert [result.fit is None for result in results] == [False, True, False, False]
    assert "fine-tuning" in results[1].error


def test_random_draws_stay_in_range():
    values = [member["alpha4"] for member in random_draws({"alpha4": (0.1, 10)}, 50)]
    assert 0.1 <= min(values) < 1 < max(values) <= 10
