"""Train an encoder so that its codes express one another through a fixed graph A.

Minimises ‖F - AF‖² / 2, with A's rows scaled to sum to 1. F is centred and has
rows of unit length, which rules out collapse without a decoder.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from dscbdc_jax.methods.descent import Info, Params, descend
from dscbdc_jax.methods.settings import Hyperparams, adam
from dscbdc_jax.networks.filters import unit_rows
from dscbdc_jax.ops.supports import Support


class State(NamedTuple):
    """The encoder's weights and the optimiser's state."""

    params: Params
    opt_state: optax.OptState


def loss(params: Params, data: tuple[Array, Array, Support], encoder: Any) -> Array:
    """Return the objective for (X, A, A's support)."""
    X, A, support = data
    F = encoder.apply({"params": params}, X)
    F = unit_rows(F - F.mean(axis=0, keepdims=True))
    return jnp.sum((F - support.apply(A, F) / (support.degree(A)[:, None] + 1e-12)) ** 2) / 2


def init(X: Array, hp: Hyperparams, encoder: Any) -> State:
    """Start from the encoder's fixed first weights."""
    params = jax.tree.map(jnp.asarray, encoder.init(jax.random.key(0), X[:1])["params"])
    return State(params, adam(hp.learning_rate).init(params))


@functools.partial(jax.jit, static_argnames="encoder")
def step(
    state: State, data: tuple[Array, Array, Support], hp: Hyperparams, encoder: Any
) -> tuple[State, Info]:
    """Take one step of Adam. The step has no convergence measure."""
    *new, value = descend(lambda p: loss(p, data, encoder), *state, adam(hp.learning_rate))
    return State(*new), Info(value, jnp.ones_like(value))
