import numpy as np
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari
from support import stripes

from dscbdc_jax import DSCBDC, SSC, load, make_subspaces
from dscbdc_jax.analysis.twins import twin
from dscbdc_jax.graphs.assignment import rand_index
from dscbdc_jax.graphs.neighbourhoods import linked
from dscbdc_jax.graphs.search import nearest
from dscbdc_jax.graphs.spectral import coarse_spectrum, eigenvalues

NOISE = {
    "wide": lambda rng: rng.normal(size=(rng.integers(15, 80), rng.integers(50, 2000))),
    "lognormal": lambda rng: rng.lognormal(size=(300, rng.integers(2, 12))),
    "exponential": lambda rng: rng.exponential(size=(200, rng.integers(2, 12))),
    "uniform": lambda rng: rng.random((300, rng.integers(1, 6))),
    "counts": lambda rng: rng.poisson(2, (300, rng.integers(1, 6))),
    "correlated": lambda rng: rng.normal(size=(250, 6)) @ rng.normal(size=(6, 6)),
}


def test_noise_has_no_structure(rng):
    fits = [DSCBDC().fit(draw(rng)) for draw in NOISE.values() for _ in range(5)]
    verdicts = [model.structure_.verdict for model in fits]
    assert "clear" not in verdicts and verdicts.count("weak") <= 3
    assert all((m.n_clusters_ == 1) == (m.structure_.verdict[0] == "n") for m in fits)


def circles(rng):
    y, angles = np.arange(800) % 4, rng.uniform(0, 2 * np.pi, 800)
    centres = 3 * np.c_[y % 2, y // 2]
    return centres + np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.04, (800, 2)), y


def repeated(rng, jitter):
    X, y = datasets.make_blobs(90, centers=10 * np.eye(3, 5), random_state=1)
    return X.repeat(10, 0) + rng.normal(0, jitter, (900, 5)), y.repeat(10)


HALVES = np.arange(200) % 2
CASES = {
    "one column": lambda rng: (rng.normal(10 * HALVES)[:, None], HALVES),
    "rings": lambda rng: datasets.make_circles(600, noise=0.04, factor=0.5, random_state=7),
    "circles": circles,
    "jittered copies": lambda rng: repeated(rng, 0.01),
    "copies": lambda rng: repeated(rng, 0),
    "three rows": lambda rng: (rng.normal(size=(3, 4)).repeat(300, 0), np.arange(3).repeat(300)),
    "small subspaces": lambda rng: make_subspaces([30] * 5)[:2],
    "many blobs": lambda rng: datasets.make_blobs(1500, 20, centers=60, random_state=0),
}


@pytest.mark.parametrize("case", CASES)
def test_clear_cases_get_their_k(case, rng):
    X, y = CASES[case](rng)
    model = DSCBDC().fit(X)
    assert (model.n_clusters_, model.structure_.verdict) == (y.max() + 1, "clear")
    assert ari(y, model.labels_) > 0.97


def test_the_breast_cancer_table_has_two_clusters():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    assert ari(y, DSCBDC().fit_predict(X)) > 0.7


def test_noise_images_are_not_clear(rng):
    assert DSCBDC().fit(rng.random((30, 16, 16))).structure_.verdict != "clear"


def test_nested_groups_give_both_levels(rng, tmp_path):
    y = np.arange(600) % 6
    X = rng.normal(0, 30, (2, 8))[y // 3] + rng.normal(0, 4, (6, 8))[y] + rng.normal(size=(600, 8))
    DSCBDC().fit(X).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert {model.n_clusters_, *model.structure_.alternatives} >= {2, 6}
    for fitted in (model, DSCBDC(2).fit(X)):
        assert ari(y, fitted.labels_at(6)) == ari(y // 3, fitted.labels_at(2)) == 1
        assert [len(set(fitted.labels_at(k))) for k in (1, 3, 9, 40)] == [1, 3, 9, 40]
        assert np.array_equal(fitted.labels_at(fitted.n_clusters_), fitted.labels_)
    for k in (0, 601, 2.0, True):
        with pytest.raises(ValueError, match="whole number"):
            model.labels_at(k)


def test_other_graphs_are_cut_again():
    for estimator, (X, y) in ((DSCBDC(2), stripes()), (SSC(2), make_subspaces([30] * 3)[:2])):
        assert ari(y, estimator.fit(X).labels_at(3)) == 1


def test_a_twin_keeps_all_but_the_modes(rng):
    z = rng.multivariate_normal(np.zeros(3), 0.6 + 0.4 * np.eye(3), 4000)
    X = np.c_[np.exp(z[:, 0]), z[:, 1] > 0.5, z[:, 2], rng.normal(10 * (np.arange(4000) % 2))]
    X[::10, 2] = np.nan
    drawn = twin(X, rng)
    assert np.array_equal(np.isnan(drawn), np.isnan(X)) and drawn[:, 1].sum() == X[:, 1].sum()
    assert stats.ks_2samp(X[:, 0], drawn[:, 0]).statistic < 0.03
    ranks = [stats.spearmanr(x, nan_policy="omit").statistic for x in (X, drawn)]
    np.testing.assert_allclose(*ranks, atol=0.06)
    assert np.mean(abs(X[:, 3] - 5) < 1) < 0.01 < 0.05 < np.mean(abs(drawn[:, 3] - 5) < 1)


def test_the_coarse_spectrum_is_near_the_true_one(rng):
    X = rng.random((1200, 2))
    graph = linked(nearest(X, X, 11)[0][:, 1:])
    coarse, exact = coarse_spectrum(graph, 240).values[1:20], eigenvalues(graph, 20)[1:]
    assert np.all(coarse > 0.99 * exact) and np.all(coarse < 1.5 * exact)


def test_the_rand_index_is_scikit_learns(rng):
    a = rng.integers(5, size=200)
    b = np.where(rng.random(200) < 0.6, a, rng.integers(5, size=200))
    assert rand_index(a, b, 5) == pytest.approx(ari(a, b))


def test_topics_that_shade_into_each_other_offer_their_most_modular_cut(rng):
    shares = rng.dirichlet(np.full(12, 0.3), 900) + 0.3 * np.eye(12)[np.arange(900) % 12]
    X = shares @ rng.normal(size=(12, 200)) + rng.normal(size=(900, 200))
    X += 2 * np.outer(shares[:, ::2].sum(axis=1), rng.normal(size=200))
    found = DSCBDC().fit(X).structure_
    assert found.verdict == "weak"
    assert any(9 <= k <= 15 for k in (found.n_clusters, *found.alternatives))
