"""Each closed form against a numerical minimiser of its sub-problem."""

import cvxpy as cp
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dscbdc_jax import Hyperparams, project_C, project_D, update_C, update_D, update_W

N, K = 7, 2
HP = Hyperparams(alpha2=4.0, alpha4=1.5, c_max=0.6, d_min=0.2, eps=0.0)
pytestmark = pytest.mark.usefixtures("float64")


def variables(seed):
    rng = np.random.default_rng(seed)
    C, other = (np.array(project_C(rng.random((N, N)), 0.6)) for _ in range(2))
    return rng.normal(0.2, 0.4, (N, N)), C, 0.2 + rng.random((N, N)), np.array(update_W(other, K))


def objective(Z, C, D, W, hp):
    L = np.diag(C.sum(axis=1)) - C
    split = hp.alpha2 * np.sum((Z - C * D) ** 2) + hp.alpha3 * np.sum(D**2)
    return split / 2 + hp.alpha4 * np.sum(L * W)


def minimiser(variable, cost, constraints):
    cp.Problem(cp.Minimize(cost), constraints).solve(cp.CLARABEL)
    return variable.value


def template_set(C):
    return [C >= 0, HP.c_max >= C, cp.diag(C) == 0]


def test_projections():
    S, C, D = variables(0)[0], cp.Variable((N, N), symmetric=True), cp.Variable((N, N))
    best = minimiser(C, cp.sum_squares(C - S), template_set(C))
    np.testing.assert_allclose(project_C(S, HP.c_max), best, atol=1e-3)
    best = minimiser(D, cp.sum_squares(D - S), [D >= 0.2])
    np.testing.assert_allclose(project_D(S, 0.2), best, atol=1e-3)


def test_update_D():
    (Z, C, _, _), D = variables(1), cp.Variable((N, N))
    cost = HP.alpha2 * cp.sum_squares(Z - cp.multiply(C, D)) + HP.alpha3 * cp.sum_squares(D)
    np.testing.assert_allclose(update_D(Z, C, HP), minimiser(D, cost, [HP.d_min <= D]), atol=1e-3)


def test_update_C():
    (Z, _, D, W), C = variables(2), cp.Variable((N, N), symmetric=True)
    blocks = cp.trace((cp.diag(cp.sum(C, axis=1)) - C) @ W)
    cost = HP.alpha2 / 2 * cp.sum_squares(Z - cp.multiply(C, D)) + HP.alpha4 * blocks
    np.testing.assert_allclose(
        update_C(Z, D, W, HP), minimiser(C, cost, template_set(C)), atol=1e-3
    )


def test_update_W():
    C, W = variables(3)[1], cp.Variable((N, N), symmetric=True)
    cost = cp.trace((np.diag(C.sum(axis=1)) - C) @ W)
    best = minimiser(W, cost, [W >> 0, np.eye(N) - W >> 0, cp.trace(W) == K])
    np.testing.assert_allclose(update_W(C, K), best, atol=1e-3)


weights = st.sampled_from([0.0, 0.01, 1.0, 40.0])


@given(st.integers(0, 999), weights, weights, weights)
def test_no_update_raises_the_objective(seed, alpha2, alpha3, alpha4):
    with jax.enable_x64(True):
        hp = HP._replace(alpha2=alpha2, alpha3=alpha3, alpha4=alpha4)
        Z, C, D, W = variables(seed)
        values = [objective(Z, C, D, W, hp)]
        D = np.array(update_D(Z, C, hp))
        values.append(objective(Z, C, D, W, hp))
        C = np.array(update_C(Z, D, W, hp))
        values += [objective(Z, C, D, W, hp), objective(Z, C, D, np.array(update_W(C, K)), hp)]
    assert np.all(np.diff(values) <= 1e-9)


def test_row_order_does_not_matter(rng):
    (Z, C, D, W), order = variables(4), np.ix_(*[rng.permutation(N)] * 2)
    np.testing.assert_allclose(
        update_C(Z[order], D[order], W[order], HP), update_C(Z, D, W, HP)[order]
    )
    np.testing.assert_allclose(update_W(C[order], K), update_W(C, K)[order], atol=1e-10)
    assert update_W(C, K).dtype == np.float64
