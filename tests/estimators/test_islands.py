import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from dscbdc_jax import DSCBDC, MultiViewDSCBDC, load
from dscbdc_jax.analysis.scores import accuracy
from dscbdc_jax.ensemble.islands import partition, separations
from dscbdc_jax.pipelines import auto


def uneven(rng, k, d):
    y = np.repeat(np.arange(k), 10 + rng.lognormal(2.5, 1, k).astype(int))
    widths = rng.uniform(0.7, 1.3, (k, 1))
    return rng.normal(size=(k, d))[y] + widths[y] * rng.normal(size=(len(y), d)), y


def test_a_separation_is_the_distance_over_the_deviations_along_it(rng):
    y = np.arange(40_000) % 2
    noise = rng.normal(size=(len(y), 3)) * np.array([[1, 9, 9], [2, 1, 1]])[y]
    found = separations(noise + np.outer(y, [12, 0, 0]), y)
    assert found[0, 1] == pytest.approx(12 / (1 + 2), rel=0.03) and found[0, 1] == found[1, 0]


def test_small_samples_of_one_cluster_are_not_separate(rng):
    found = separations(rng.normal(size=(400, 300)), np.arange(400) % 20)
    assert abs(np.median(found)) < 0.1 and found[np.triu_indices(20, 1)].max() < 1


@pytest.mark.parametrize("d", [2, 10, 100])
@pytest.mark.parametrize("kind", ["normal", "uniform", "lognormal"])
def test_a_cloud_has_no_islands(rng, kind, d):
    assert partition(getattr(rng, kind)(size=(2000, d)), rng) is None


@pytest.mark.parametrize("seed", range(3))
def test_many_uneven_clusters_that_lie_apart_are_all_counted(seed):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(70), 10 + rng.lognormal(2.5, 1, 70).astype(int))
    X = rng.normal(size=(70, 256))[y] + rng.normal(size=(len(y), 256))
    model = DSCBDC().fit(X)
    assert model.n_clusters_ == 70 and model.structure_.verdict == "clear"
    assert accuracy(y, model.labels_) == accuracy(y, model.predict(X)) == 1


@pytest.mark.parametrize(("k", "d"), [(70, 256), (70, 64), (250, 128)])
def test_clusters_of_varied_widths_are_counted(rng, k, d):
    X, y = uneven(rng, k, d)
    model = DSCBDC().fit(X)
    assert abs(model.n_clusters_ - k) <= k // 50 and model.structure_.verdict == "clear"
    assert accuracy(y, model.labels_) > 0.995
    assert accuracy(model.labels_, model.predict(X)) > 0.999


@pytest.fixture
def large(monkeypatch):
    """Given k, only a table that is larger than the survey is searched for islands."""
    monkeypatch.setattr(auto, "SURVEY", 300)


def test_clusters_of_the_least_size_are_islands(rng):
    y = np.arange(120) % 30
    assert (
        accuracy(y, partition(rng.normal(size=(30, 64))[y] * 9 + rng.normal(size=(120, 64)), rng))
        == 1
    )


@pytest.mark.parametrize("k", [38, 40, 43])
def test_a_given_k_near_the_number_of_islands_is_met(rng, large, k):
    X, y = uneven(rng, 40, 100)
    X, y = np.r_[X, X[::2]], np.r_[y, y[::2]]
    model = DSCBDC(k).fit(X)
    assert list(model.notes_["candidates"]) == ["islands"]
    assert len(set(model.labels_)) == k and adjusted_rand_score(y, model.labels_) > 0.9
    count = len(X[: 2 * len(X) // 3 : 2])
    assert np.array_equal(model.labels_[: 2 * count : 2], model.labels_[-count:])


def test_islands_ignore_the_order_of_rows_and_survive_saving(rng, large, tmp_path):
    (X, _), path = uneven(rng, 30, 100), tmp_path / "model.dscbdc"
    model, order = DSCBDC(30).fit(X), rng.permutation(len(X))
    assert np.array_equal(DSCBDC(30).fit_predict(X[order]), model.labels_[order])
    model.save(path)
    assert np.array_equal(load(path).predict(X), model.labels_)


def test_islands_are_found_in_views_with_gaps(rng, large):
    X, y = uneven(rng, 30, 200)
    X[::10, :100] = np.nan
    assert accuracy(y, MultiViewDSCBDC(30).fit_predict([X[:, :100], X[:, 100:]])) > 0.99


def test_repeated_samples_of_a_few_broad_clusters_are_no_islands(rng):
    y = np.arange(300) % 3
    X = np.repeat(rng.normal(size=(300, 60)) + rng.normal(size=(3, 60))[y] / 2, 10, axis=0)
    assert DSCBDC().fit(X + rng.normal(0, 1e-3, X.shape)).n_clusters_ <= 3


def test_groups_of_islands_are_a_coarser_level(rng):
    y = np.arange(3000) % 40
    X = (
        rng.normal(0, 3, (5, 64))[y % 5]
        + rng.normal(size=(40, 64))[y]
        + rng.normal(0, 0.5, (3000, 64))
    )
    model = DSCBDC().fit(X)
    assert model.n_clusters_ == 40 and model.structure_.alternatives == [5]
    assert accuracy(y % 5, model.labels_at(5)) == 1


def test_extreme_values_make_no_islands(rng):
    y, shape = np.arange(6000) % 15, (6000, 32)
    X = rng.normal(0, 2, (15, 32))[y] + rng.normal(size=shape) + 25 * (rng.random(shape) < 0.003)
    assert DSCBDC().fit(X).n_clusters_ < 23
