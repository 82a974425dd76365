"""Stage 1: the plain auto-encoder (DSC-BDC, Eq. 21), trained on small batches."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from dscbdc_jax.methods.descent import Info, Params, descend
from dscbdc_jax.methods.settings import Config, Hyperparams
from dscbdc_jax.networks.autoencoder import Decoder, Encoder
from dscbdc_jax.ops.products import transposed

BATCH_SIZE = 16
_CALIBRATION_SAMPLES = 64


class State(NamedTuple):
    """The network's weights, the optimiser's state, and the raw key that draws batches."""

    params: Params
    opt_state: optax.OptState
    key: Array


def encode(params: Params, X: Array, config: Config) -> Any:
    """Return the latent codes F, one row for each sample."""
    return Encoder(config.channels).apply({"params": params["encoder"]}, X)


def reconstruction_error(params: Params, F: Array, X: Array, config: Config) -> Array:
    """Return ‖X - decoder(F)‖² / 2."""
    decoded: Any = Decoder(config.channels, X.shape[1:]).apply({"params": params["decoder"]}, F)
    return jnp.sum((transposed(X.reshape(len(X), -1)) - decoded.reshape(len(X), -1).T) ** 2) / 2


def loss(params: Params, X: Array, config: Config) -> Array:
    """Return Eq. 21."""
    return reconstruction_error(params, encode(params, X, config), X, config)


@functools.partial(jax.jit, static_argnames="config")
def init(key: Array, X: Array, hp: Hyperparams, config: Config) -> State:
    """Draw random weights, and rescale each layer on a few samples so that no unit is dead."""
    key, draw, encoder_key, decoder_key = jax.random.split(key, 4)
    batch = X[jax.random.randint(draw, (_CALIBRATION_SAMPLES,), 0, len(X))]
    F, encoder = Encoder(config.channels).init_with_output(encoder_key, batch)
    decoder = Decoder(config.channels, X.shape[1:]).init(decoder_key, F)
    params = {"encoder": encoder["params"], "decoder": decoder["params"]}
    return State(params, config.optimizer(hp.learning_rate).init(params), jax.random.key_data(key))


@functools.partial(jax.jit, static_argnames="config")
def step(state: State, X: Array, hp: Hyperparams, config: Config) -> tuple[State, Info]:
    """Descend Eq. 21 on one random batch. The step has no convergence measure."""
    key, draw = jax.random.split(state.key)
    batch = X[jax.random.randint(draw, (BATCH_SIZE,), 0, len(X))]
    params, opt_state, value = descend(
        lambda p: loss(p, batch, config),
        state.params,
        state.opt_state,
        config.optimizer(hp.learning_rate),
    )
    return State(params, opt_state, key), Info(value * len(X) / BATCH_SIZE, jnp.ones_like(value))
