"""The paper's three training stages, and the two deep methods that share them."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from dscbdc_jax.clustering.affinity import Refinement, refined_affinity
from dscbdc_jax.clustering.spectral import spectral_labels
from dscbdc_jax.methods import autoencoder, convscn_bd, dscbdc, dscnet
from dscbdc_jax.methods.settings import Config, Hyperparams, annealed_adam
from dscbdc_jax.ops.products import Products
from dscbdc_jax.ops.ridge import gram, ridge_codes
from dscbdc_jax.pipelines.layers import Code, Layer
from dscbdc_jax.pipelines.plans import Job, Outcome, Plan, Settings, Setup, Stage
from dscbdc_jax.pipelines.prediction import Predictor, reference
from dscbdc_jax.pipelines.samples import View, dense, magnitude

_STAGE_2_READS = ("alpha1", "scale", "learning_rate")
_STAGE_3_READS = (*Hyperparams._fields, "ridge_ratio", "cut")


class Recipe(NamedTuple):
    """The constants of the three stages.

    Attributes:
        channels: The encoder's channels. With none: 15 for images, 64 units for vectors.
        pretrain_steps: Batches of stage 1.
        expression_steps: Steps of stage 2.
        finetune_steps: Steps of stage 3.
        settings: Values that differ from `DEFAULTS`.
        refinement: The constants of the refined affinity after stage 2.
        final_refinement: Those after DSC-BDC's stage 3, if they differ.
        algorithm1: Start stage 3 as the paper writes it: W = I, and stage 2's pixel scale.
        products: As in `Config`.
        eigensolver: As in `Config`.
    """

    channels: tuple[int, ...] = ()
    pretrain_steps: int = 5000
    expression_steps: int = 100
    finetune_steps: int = 100
    settings: Settings = {}
    refinement: Refinement = Refinement()
    final_refinement: Refinement | None = None
    algorithm1: bool = False
    products: Products = "auto"
    eigensolver: Any = "warm"


DEFAULTS: Settings = {
    **Hyperparams()._asdict(),
    "scale": 255.0,
    "d_min": None,
    "pretrain_rate": 1e-3,
    "ridge_ratio": 3.0,
    "cut": 4.0,
}


def _pixels(view: View) -> Array:
    """Return the samples with a largest absolute value of 1."""
    return jnp.asarray((dense(view) / magnitude(view)).astype(np.float32))


def _hyperparams(job: Job, **derived: float) -> Hyperparams:
    given = {name: job.settings.get(name) for name in Hyperparams._fields}
    return Hyperparams(**{name: x for name, x in given.items() if x is not None})._replace(
        **derived
    )


def _config(recipe: Recipe, job: Job) -> Config:
    channels = recipe.channels or ((15,) if job.samples.views[0].ndim > 2 else (64,))
    return Config(job.k, channels, products=recipe.products, eigensolver=recipe.eigensolver)


@functools.partial(jax.jit, static_argnames="config")
def latent_codes(params: Any, X: Array, config: Config) -> Array:
    """Return the encoder's output."""
    return autoencoder.encode(params, X, config)


def pretraining(recipe: Recipe) -> Stage:
    """Return stage 1."""

    def start(job: Job, _: Setup) -> Setup:
        X = _pixels(job.samples.views[0])
        config = Config(1, _config(recipe, job).channels, annealed_adam(recipe.pretrain_steps))
        hp = Hyperparams(learning_rate=job.settings["pretrain_rate"] or 0.0)
        return Setup(autoencoder.init(jax.random.key(job.seed), X, hp, config), X, hp, (config,))

    reads = ("seed", "pretrain_rate")
    return Stage("auto-encoder", reads, start, autoencoder.step, recipe.pretrain_steps)


def _expression(recipe: Recipe) -> Stage:
    def start(job: Job, before: Setup) -> Setup:
        hp, config = _hyperparams(job), _config(recipe, job)
        state = dscnet.init(before.state.params, before.data, hp, config)
        return Setup(state, before.data, hp, (config,))

    return Stage("self-expression", _STAGE_2_READS, start, dscnet.step, recipe.expression_steps)


def _warm_start(recipe: Recipe) -> Stage:
    """Read from stage 2 what stage 3 starts from: a partition, and the ridge for the codes."""

    def start(job: Job, before: Setup) -> Setup:
        if recipe.algorithm1:
            return before
        params, (config,) = before.state.params, before.static
        affinity = refined_affinity(np.asarray(params["Z"]), job.k, recipe.refinement)
        partition = spectral_labels(affinity, job.k, job.seed)
        G = gram(latent_codes(params, before.data, config))
        values = np.linalg.eigvalsh(G)
        ridge = max(values[-job.k], 1e-6 * values[-1], 1e-12) / max(
            job.settings["ridge_ratio"] or 0.0, 1e-6
        )
        strongest = float(np.abs(ridge_codes(G, ridge)).max(axis=0).mean())
        return before._replace(context=(partition, float(ridge), max(strongest, 1e-6)))

    return Stage("warm start", ("ridge_ratio",), start)


def _fine_tuning(recipe: Recipe, method: Any) -> Stage:
    def start(job: Job, before: Setup) -> Setup:
        X, params, (config,) = before.data, before.state.params, before.static
        hp, partition = _hyperparams(job), None
        if before.context:
            partition, ridge, strongest = before.context
            # At this scale, alpha1 acts on the latent codes as that ridge.
            hp = hp._replace(scale=(hp.alpha1 / ridge) ** 0.5 or hp.scale)
            cut = (job.settings.get("cut") or 0.0) * strongest
            if job.settings.get("d_min") is None and hp.alpha2 * hp.alpha4 * cut:
                # Eq. 18 then keeps an edge between two blocks only if its Z exceeds the cut.
                hp = hp._replace(d_min=hp.alpha4 * job.k / (len(X) * hp.alpha2 * cut))
        if method is dscbdc:
            state = dscbdc.init(jax.random.key(job.seed), X, hp, config, params, partition)
        else:
            state = method.init(params, X, hp, config, partition)
        return Setup(state, X, hp, (config,))

    return Stage("fine-tuning", _STAGE_3_READS, start, method.step, recipe.finetune_steps)


def _finish(job: Job, last: Setup) -> Outcome:
    params, config = last.state.params, last.static[0]

    def predictor(labels: np.ndarray) -> Predictor:
        view, layers = job.samples.views[0], params["encoder"].items()
        weights = {f"{layer}/{name}": np.asarray(x) for layer, p in layers for name, x in p.items()}
        code = Code((), view).then(Layer("scale", {"divisor": magnitude(view)}))
        code = code.then(Layer("autoencoder", {"channels": config.channels}, weights))  # type: ignore[attr-defined]
        return reference([(0, 1.0, code.then(Layer("unit")))], labels)

    C = getattr(last.state, "C", None)
    notes = {} if C is None else {"scale": float(last.hp.scale), "d_min": float(last.hp.d_min)}
    template = None if C is None else np.asarray(C)
    return Outcome(np.asarray(params["Z"]), template=template, predictor=predictor, notes=notes)


def _plan(recipe: Recipe, stages: tuple[Stage, ...], unused: tuple[str, ...] = ()) -> Plan:
    read = {name for stage in stages for name in stage.reads}.difference(unused)
    settings = {name: x for name, x in {**DEFAULTS, **recipe.settings}.items() if name in read}
    blocks = stages[-1].step is dscbdc.step and not recipe.algorithm1
    final = recipe.final_refinement if blocks else None
    return Plan(stages, settings, _finish, "refined", final or recipe.refinement)


def dscnet_plan(recipe: Recipe) -> Plan:
    """Return stages 1 and 2."""
    return _plan(recipe, (pretraining(recipe), _expression(recipe)))


def dscbdc_plan(recipe: Recipe) -> Plan:
    """Return all three stages."""
    stages = (*dscnet_plan(recipe).stages, _warm_start(recipe), _fine_tuning(recipe, dscbdc))
    return _plan(recipe, stages)


def convscn_bd_plan(recipe: Recipe) -> Plan:
    """Return DSC-BDC's plan with the block-diagonal term on Z itself."""
    stages = (*dscnet_plan(recipe).stages, _warm_start(recipe), _fine_tuning(recipe, convscn_bd))
    return _plan(recipe, stages, unused=("alpha2", "alpha3", "c_max", "d_min", "eps", "cut"))
