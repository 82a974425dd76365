"""Several devices, and several processes on loopback, against one device."""

import socket

import numpy as np
from support import python

SCRIPT = """
import sys
from pathlib import Path
from dscbdc_jax.cli.process import prepare_jax
prepare_jax(distributed=sys.argv[2] == "distributed")
import jax, numpy as np
from dscbdc_jax import grid, make_subspaces
from dscbdc_jax.cli.workspace import Workspace
from dscbdc_jax.pipelines.fit import fit, fit_each
from dscbdc_jax.pipelines.plans import Request

class Watch(Workspace):
    share = None
    def keep(self, stage, arrays, finished):
        if stage == "fine-tuning" and jax.device_count() > 1:
            state = arrays[4:]
            own = sum(x.addressable_shards[0].data.nbytes for x in state)
            self.share = own / sum(x.nbytes for x in state)
        super().keep(stage, arrays, finished)
        if stage == "fine-tuning" and sys.argv[2] == "stop":
            sys.exit()

if sys.argv[2] == "distributed":
    from dscbdc_jax import DSCBDC
    from dscbdc_jax.training.sharding import common_seed
    assert common_seed(7 + jax.process_index()) == 7
    try:
        DSCBDC(2, random_state=None).fit(make_subspaces([9, 9], seed=jax.process_index()).X)
    except ValueError as error:
        assert "differ in their data" in str(error)
    else:
        sys.exit("Different data were accepted.")

X = make_subspaces([20, 20, 20], 3, 6, noise=0.2).X
watch = Watch(Path(sys.argv[1]).with_suffix(""), checkpoint_seconds=0)
Z = fit(X, Request(steps=4, options={"path": "sparse"}), 3, monitor=watch).outcome.Z.toarray()
members = fit_each(X, Request("edsc"), 3, grid({"ridge": [0.1, 0.3, 1]}))
members = [attempt.result.outcome.Z for attempt in members]
from dscbdc_jax.ensemble import constants
constants.SURVEY, rng = 300, np.random.default_rng(0)
large = fit(rng.normal(size=(40_000, 4)) + 5 * np.eye(4)[np.arange(40_000) % 3], Request(), 3)
from dscbdc_jax import DSCBDC
wide = rng.normal(size=(1200, 4000)) + np.arange(1200)[:, None] % 2
wide[-1, 0] = np.nan  # Only the last process checks this row.
effects = [row["effect"] for row in DSCBDC(2).fit(wide).describe()]
images = np.kron(np.eye(3), np.ones((4, 4)))[:, np.arange(41) % 12].T[:, :, None]
images = images * np.hanning(12) + rng.normal(0, 0.05, (41, 12, 12))
coded = fit(images, Request(steps=0, options={"path": "sparse"}), 3).outcome.Z.toarray()
from dscbdc_jax.features import pretrained, samples
pretrained.pretrained_layer, seen = lambda *_: None, []
pretrained.encode_present = lambda _, view, *rest: seen.append(len(view)) or view.sum(axis=1)
given = samples.Samples([images], np.arange(41))
features = pretrained.through_encoder(given, "stand-in", watch)[0].views[0]
assert np.array_equal(features, images.sum(axis=1)) and sum(seen) <= 42 / jax.process_count()
brief, trained = {"pretrain_steps": 2, "expression_steps": 2}, Watch(None)
deep = fit(X, Request(preset="paper", steps=2, options=brief), 3, monitor=trained).outcome.Z
kept = {"coded": coded, "deep": deep, "deep share": trained.share, "effects": effects}
kept |= {"labels": large.labels, "scores": large.outlier_scores, "members": members}
np.savez(f"{sys.argv[1]}{jax.process_index()}", Z=Z, share=watch.share, **kept)
"""


def succeeds(*processes):
    for process in processes:
        errors = process.communicate(timeout=300)[1]
        assert process.returncode == 0, errors


def test_devices_and_processes_agree_with_one_device(tmp_path):
    def start(name, mode, **env):
        return python(
            "-c", SCRIPT, tmp_path / name, mode, env={"JAX_PLATFORMS": "cpu", **env}, wait=False
        )

    # The run on four devices resumes from the checkpoint of one that stopped halfway on one.
    succeeds(start("four.x", "stop"))
    succeeds(start("one.x", "local"), start("four.x", "local", JAX_NUM_CPU_DEVICES="4"))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    job = {"JAX_COORDINATOR_ADDRESS": address, "JAX_NUM_PROCESSES": "2"}
    succeeds(*[start("two.x", "distributed", JAX_PROCESS_ID=rank, **job) for rank in "01"])
    one = np.load(tmp_path / "one.x0.npz")
    for name, share in (("four.x0", 0.25), ("two.x0", 0.5), ("two.x1", 0.5)):
        many = np.load(tmp_path / f"{name}.npz")
        np.testing.assert_allclose(many["Z"], one["Z"], atol=2e-3)
        np.testing.assert_allclose(many["members"], one["members"], atol=1e-4)
        assert np.array_equal(many["labels"], one["labels"])
        np.testing.assert_allclose(many["scores"], one["scores"], rtol=1e-5)
        np.testing.assert_allclose(many["effects"], one["effects"], rtol=1e-9)
        assert abs(many["share"] - share) < 0.02 and many["deep share"] < share + 0.15
        for part in ("coded", "deep"):
            np.testing.assert_allclose(many[part], one[part], atol=1e-3 * abs(one[part]).max())
