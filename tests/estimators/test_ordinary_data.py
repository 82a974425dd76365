"""Tables as people have them: shapes, wild rows, copies, skew, dummies, offsets and counts."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari
from support import blobs

from dscbdc_jax import DSCBDC, MultiViewDSCBDC, accuracy, make_subspaces
from dscbdc_jax.ensemble import constants
from dscbdc_jax.graphs import search

WINE, CULTIVAR = datasets.load_wine(return_X_y=True)
seeds = pytest.mark.parametrize("seed", [101, 102, 103])


def cluster(X, k=3, seed=0):
    return DSCBDC(k, random_state=seed).fit_predict(X)


@seeds
@pytest.mark.parametrize("shape", ["moons", "close blobs", "500 to 10"])
def test_plain_shapes(shape, seed):
    X, y = {
        "moons": datasets.make_moons(400, noise=0.06, random_state=seed),
        "close blobs": datasets.make_blobs(400, centers=[[0, 0], [5, 0]], random_state=seed),
        "500 to 10": datasets.make_blobs([500, 10], centers=[[0, 0], [8, 8]], random_state=seed),
    }[shape]
    assert ari(y, cluster(X, 2, seed)) >= 0.9


def test_wild_rows_change_nothing():
    assert ari(cluster(WINE), cluster(np.vstack([WINE, np.full(13, 99999)]))[:-1]) > 0.95
    X, y = blobs(n=150)
    assert ari(y, cluster(np.vstack([X, 1e7 + X[:3]]))[:-3]) == 1


@seeds
def test_copies_count_as_often_as_they_occur(seed):
    rng, y = np.random.default_rng(seed), np.arange(2000) % 2
    X = rng.normal(1.5 + 3 * y[:, None], 0.8, (2000, 2)).round().clip(1, 5)
    model = DSCBDC(2, random_state=seed).fit(X)
    assert ari(y, model.labels_) > 0.93
    assert len(np.unique(np.c_[X, model.labels_, model.confidence_], axis=0)) <= 25
    assert model.affinity_matrix_.shape == (2000, 2000)


@seeds
def test_skewed_amounts(seed):
    X, y = datasets.make_blobs(300, centers=3.5 * np.eye(3, 5), random_state=seed)
    assert ari(y, cluster(np.exp(0.7 * X), 3, seed)) > 0.85


@seeds
def test_a_rare_dummy_column_makes_no_cluster(seed):
    dummy = np.random.default_rng(seed).random(len(WINE)) < 0.05
    assert ari(CULTIVAR, cluster(np.c_[WINE, dummy], 3, seed)) > 0.8


def test_a_category_of_many_levels_counts_as_one_column(rng):
    frame = pd.DataFrame(WINE).add_prefix("f").assign(shop=rng.choice(list("abcdefghijkl"), 178))
    assert ari(CULTIVAR, cluster(frame)) > 0.8


def test_constant_columns_and_offsets_change_nothing():
    assert ari(cluster(WINE), cluster(np.c_[WINE, np.zeros((178, 80))])) > 0.95
    X, y = blobs(n=150)
    assert ari(y, cluster(X + 1e14)) == 1
    assert ari(y, cluster(np.int64(1.7e18) + (1e9 * X).astype(np.int64))) == 1


@pytest.mark.parametrize("rate", [0.14, 0.18, 0.6])
def test_counts_give_the_same_labels_dense_or_sparse(rng, rate):
    y = np.arange(150) % 3
    X = rng.poisson(rate * np.where(np.arange(200) % 3 == y[:, None], 2, 0.5))
    labels = cluster(X)
    assert np.array_equal(labels, cluster(sparse.csr_array(X)))
    assert ari(y, labels) > 0.85


def test_a_wide_sparse_table_with_signs_stays_sparse(rng):
    y = np.arange(90) % 3
    X = rng.poisson(np.where(np.arange(300) % 3 == y[:, None], 0.3, 0.01))
    model = DSCBDC(3).fit(sparse.csr_array(X * rng.choice([-1, 1], 300)[None]))
    assert model.predictor_.parts[0].chain[0].options["counts"] == 1
    assert ari(y, model.labels_) == 1


@pytest.mark.parametrize("kind", ["blobs", "subspaces", "views"])
def test_samples_outside_the_survey_follow_their_neighbours(kind, monkeypatch):
    monkeypatch.setattr(constants, "SURVEY", 150)
    monkeypatch.setattr(constants, "TREE_SAMPLES", 60)
    X, y = make_subspaces([150] * 3) if kind == "subspaces" else blobs(n=450, d=12)
    if kind == "views":
        X = [X[:, :6].copy(), X[:, 6:]]
        X[0][::4] = np.nan
    model = (MultiViewDSCBDC if kind == "views" else DSCBDC)(3).fit(X)
    assert model.notes_["path"] == "sparse"
    assert accuracy(y, model.labels_) > 0.99
    assert np.mean(model.predict(X) == model.labels_) > 0.99
    rows, columns = model.affinity_matrix_.nonzero()
    assert len(set(rows)) == 450 and np.mean(y[rows] == y[columns]) > 0.9


def test_a_search_does_not_depend_on_how_many_ask(rng, monkeypatch):
    monkeypatch.setattr(search, "EXACT_KEYS", 1000)
    queries, keys = (rng.normal(size=(n, 16)).astype("f4") for n in (1000, 4000))
    whole, part = (search.largest_products(x, keys, 3, False)[0] for x in (queries, queries[:9]))
    assert np.array_equal(whole[:9], part)


def test_a_few_samples_may_each_be_a_cluster():
    assert sorted(DSCBDC(4).fit_predict(np.array([[0], [0.1], [0.2], [900]]))) == [0, 1, 2, 3]
