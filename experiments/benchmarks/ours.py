"""This package's workloads. Each imports what it uses, since imports are timed."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import dscbdc_jax
from benchmarks import inputs
from benchmarks.inputs import Report

_STEPS = {"coil20": 16, "orl": 200, "yaleb": 30, "pie": 14}


def _short(name: str, **options: Any) -> tuple[Any, Any, int]:
    """Return the paper preset with brief first stages, which do not change a step's cost."""
    from dscbdc_jax.pipelines.plans import Request

    X, y = inputs.load(name)
    options |= {"pretrain_steps": 500, "expression_steps": 3}
    return X, Request("dscbdc", name, _STEPS[name], options=options), int(y.max()) + 1


def step(name: str, mode: str) -> Report:
    """The median fine-tuning step, and the share of the peak product rate that it reaches.

    Under "algorithm1", C stays connected, so every step needs the eigensolver.
    """
    import jax

    from dscbdc_jax.ops.products import matmul
    from dscbdc_jax.pipelines.fit import fit
    from dscbdc_jax.training.monitor import Monitor

    products: Any = "auto" if mode == "algorithm1" else mode
    marks = []

    class Clock(Monitor):
        def progress(self, stage: str, done: int, total: int) -> None:
            if stage == "fine-tuning":
                marks.append((done, time.perf_counter()))

    X, request, k = _short(name, products=products, algorithm1=mode == "algorithm1")
    fit(X, request, k, monitor=Clock())
    steps, spans = np.diff(marks, axis=0).T
    seconds, n = float(np.median(np.repeat(spans / steps, steps.astype(int)))), len(X)
    latent = {"coil20": 3840, "orl": 80}.get(name, 5120)
    square, product, times = jax.numpy.ones((2048, 2048)), jax.jit(matmul, static_argnums=2), []
    for _ in range(5):
        began = time.perf_counter()
        product(square, square, products).block_until_ready()
        times.append(time.perf_counter() - began)
    share = (3 * n * n * latent / seconds) / (2048**3 / min(times))
    return {"seconds": seconds, "result": f"{share:.0%} of peak"}


def members(name: str, mode: str) -> Report:
    """One member's fine-tuning step, in a sweep or in a Python loop over the compiled step."""
    import jax

    from dscbdc_jax.pipelines.fit import fit_each

    X, request, k = _short(name)
    grid = dscbdc_jax.grid({"alpha2": np.linspace(10, 40, 4 if name == "orl" else 2).tolist()})
    if mode == "sweep":
        fits: list[Any] = [attempt.result for attempt in fit_each(X, request, k, grid)]
        return {"seconds": np.mean([fit.histories[-1].seconds for fit in fits]) / _STEPS[name]}
    from dscbdc_jax.pipelines.presets import PAPER

    recipe, X = PAPER[name].recipe, jax.numpy.asarray(X / X.max(), "f4")
    hp, config = dscbdc_jax.Hyperparams(scale=255.0), dscbdc_jax.Config(k, recipe.channels)
    state = dscbdc_jax.train(jax.random.key(0), X, hp, config, (500, 3, 0))
    arguments = X, dscbdc_jax.warm_start(state.params, X, config).hyperparams(hp, config), config
    state = jax.block_until_ready(dscbdc_jax.step(state, *arguments)[0])
    began = time.perf_counter()
    for _ in range(_STEPS[name]):
        state = jax.block_until_ready(dscbdc_jax.step(state, *arguments)[0])
    return {"seconds": (time.perf_counter() - began) / _STEPS[name]}


def solver(method: str) -> Report:
    """A baseline on COIL20 with its default weights, to its own tolerance."""
    from dscbdc_jax.pipelines import fit as pipeline
    from dscbdc_jax.pipelines.plans import Request

    fit = pipeline.fit(inputs.unit_rows("coil20"), Request(method), 20)
    value = fit.histories[-1].loss[-1]
    if method == "ssc":
        from dscbdc_jax.methods import ssc

        value = ssc.loss(fit.outcome.Z, fit.job.samples.views[0], ssc.Hyperparams())  # type: ignore[arg-type]
    return {"result": f"objective {value:.2f}"}


def row_sweep() -> Report:
    """CAMVSC's exact row update, once over every view."""
    import jax

    from dscbdc_jax.methods import camvsc

    X, hp = jax.device_put(inputs.unit_views("bbcsport")), camvsc.Hyperparams()
    zeros = jax.numpy.zeros((X.shape[1],) * 2)
    for _ in range(2):
        began = time.perf_counter()
        total = sum(
            float(abs(camvsc.sweep_rows(zeros, x, x, zeros + hp.lambda2, hp)).sum()) for x in X
        )
    return {"seconds": time.perf_counter() - began, "result": f"sum of Z {total:.1f}"}


def fit(name: str, estimator: str = "DSCBDC") -> Report:
    """An estimator with its defaults and the true k."""
    X, y = inputs.load(name)
    return inputs.scored(y, getattr(dscbdc_jax, estimator)(int(y.max()) + 1).fit_predict(X))


def estimate(name: str) -> Report:
    """The default estimator, with k unknown."""
    X, y = inputs.load(name)
    return inputs.agreed(y, dscbdc_jax.DSCBDC().fit_predict(X))


def rare(n: str, size: str) -> Report:
    """The same on ten large clusters and a small one, and what the small one's cluster holds."""
    X, y = inputs.clouds(int(n) * 11 // 10, 32, 11)
    kept = (y < 10) | (np.arange(len(y)) < 11 * int(size))
    labels, small = dscbdc_jax.DSCBDC().fit_predict(X[kept]), y[kept] == 10
    found = labels == np.bincount(labels[small]).argmax()
    return {"result": f"k {labels.max() + 1}; {np.sum(found & small)} in one of {found.sum():,}"}


def saved(name: str) -> Report:
    """The same, and the size of its saved model."""
    X, y = inputs.load(name)
    (model := dscbdc_jax.DSCBDC().fit(X)).save("large")
    size = sum(file.stat().st_size for file in Path("large").iterdir())
    return {"result": f"{inputs.agreed(y, model.labels_)['result']}, {size / 1e6:.1f} MB"}


def hosts(name: str, count: str) -> None:
    """One fit by that many processes on loopback, each held to a core."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", "benchmarks", "ours.host", name, address, count]
    cores = sorted(os.sched_getaffinity(0))[: int(count)]
    started = [
        subprocess.Popen(["taskset", "-c", str(core), *command, str(rank)])
        for rank, core in enumerate(cores)
    ]
    if any([process.wait() for process in started]):
        sys.exit("A process failed.")


def host(name: str, address: str, count: str, rank: str) -> Report:
    """One of those processes."""
    import jax

    jax.distributed.initialize(address, int(count), int(rank))
    return estimate(name) if name.endswith(".npy") else fit(name)


def coding(method: str, name: str) -> Report:
    """A sparse coder's coefficients alone, with its default weights. Pursuit is its paper's."""
    from dscbdc_jax.pipelines import fit as pipeline
    from dscbdc_jax.pipelines.plans import Request

    request = Request(method, settings={"significance": 0.0} if method == "ssc_omp" else {})
    fit = pipeline.fit(inputs.unit_rows(name), request, 10)
    return {"result": f"objective {fit.histories[-1].loss[-1]:.2f}"}


def pursuit(name: str) -> Report:
    """SSC-OMP as pure functions."""
    from dscbdc_jax.methods import ssc_omp

    arguments = inputs.unit_rows(name), ssc_omp.Hyperparams(significance=0.0), dscbdc_jax.Config(10)
    state = ssc_omp.init(*arguments)
    for _ in range(10):
        state, info = ssc_omp.step(state, *arguments)
    return {"result": f"objective {info.loss:.2f}"}


def lasso() -> Report:
    """SSC on COIL20 as pure functions, to the pipeline's tolerance."""
    from dscbdc_jax.methods import ssc

    X, hp, config = inputs.unit_rows("coil20"), ssc.Hyperparams(), dscbdc_jax.Config(20)
    state, info = ssc.step(ssc.init(X, hp, config), X, hp, config)
    while info.change >= 2e-3:
        state, info = ssc.step(state, X, hp, config)
    return {"result": f"objective {ssc.loss(state.Z, X, hp):.2f}"}  # type: ignore[arg-type]


def save_model(name: str, count: str) -> None:
    """Fit the model that `predict` loads, on the first `count` samples."""
    X, y = inputs.load(name)
    dscbdc_jax.DSCBDC(int(y.max()) + 1).fit(X[: int(count)]).save(f"model-{name}")


def predict(name: str, count: str) -> Report:
    """Load a model and label the other samples."""
    X, y = (x[int(count) :] for x in inputs.load(name))
    return inputs.scored(y, dscbdc_jax.load(f"model-{name}").predict(X))


def read(path: str) -> Report:
    """Read a table or a folder of images, with all checks."""
    import pandas  # noqa: F401  Arrow would import it on first use. The peer's clock omits it too.

    from dscbdc_jax.data import tables  # noqa: F401
    from dscbdc_jax.data.inputs import read_inputs

    began = time.perf_counter()
    read_inputs([Path(path)])
    return {"seconds": time.perf_counter() - began}


def updates(n: str, rounds: str) -> Report:
    """The public closed forms in a loop of one's own, with their compilation."""
    from dscbdc_jax import Hyperparams, update_C, update_D, update_W

    Z, hp = inputs.coefficients(n), Hyperparams()
    C, W = Z, 0 * Z
    for _ in range(int(rounds)):
        W = update_W(C := update_C(Z, update_D(Z, C, hp), W, hp), 10)
    return {"result": f"sum of C {float(C.sum()):.4g}"}


def report(path: str) -> Report:
    """Render the report of a fitted model."""
    from dscbdc_jax.cli.report import render
    from dscbdc_jax.data.inputs import read_inputs

    data = read_inputs([Path(path)])
    model, began = dscbdc_jax.DSCBDC(5).fit(data.sources[0]), time.perf_counter()
    render(model, data, "", {}, {}, {})
    return {"seconds": time.perf_counter() - began}
