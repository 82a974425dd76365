"""ConvSCN-BD: DSC-Net plus alpha4 ⟨L, W⟩, where L is the Laplacian of the symmetrised |Z|.

This is DSC-BDC without the split of Z into a template and a scale (its Eq. 3).
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from dscbdc_jax.methods import dscbdc, dscnet
from dscbdc_jax.methods.descent import Info, Params, descend, relative_change
from dscbdc_jax.methods.settings import Config, Hyperparams
from dscbdc_jax.ops.graphs import symmetrised
from dscbdc_jax.ops.projector import Projector


class State(NamedTuple):
    """`params["Z"]` is Z."""

    params: Params
    opt_state: optax.OptState
    W: Projector


def loss(params: Params, P: Array, X: Array, hp: Hyperparams, config: Config) -> Array:
    """Return the objective, given P_ij = W_ii + W_jj - 2 W_ij."""
    return dscnet.loss(params, X, hp, config) + hp.alpha4 / 2 * jnp.sum(jnp.abs(params["Z"]) * P)


@functools.partial(jax.jit, static_argnames="config")
def init(
    params: Params, X: Array, hp: Hyperparams, config: Config, partition: Array | None = None
) -> State:
    """Start a fresh optimiser, with W as in `dscbdc.init`."""
    network = dscnet.init(params, X, hp, config)
    return State(network.params, network.opt_state, dscbdc.start_W(X, config, partition))


@functools.partial(jax.jit, static_argnames="config")
def step(state: State, X: Array, hp: Hyperparams, config: Config) -> tuple[State, Info]:
    """Update the network and Z by one optimiser step, then W in closed form."""
    P = lax.stop_gradient(state.W).distances()
    params, opt_state, value = descend(
        lambda p: loss(p, P, X, hp, config),
        state.params,
        state.opt_state,
        config.optimizer(hp.learning_rate),
    )
    W = dscbdc.refresh_W(symmetrised(params["Z"]), state.W, config)
    change = relative_change((params["Z"], state.params["Z"]))
    return State(params, opt_state, W), Info(value, change)
