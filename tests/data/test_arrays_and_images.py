import anndata
import hdf5storage
import numpy as np
import pandas as pd
import pytest
import scipy.io
from PIL import Image
from scipy import sparse

from dscbdc_jax.data import images, sources
from dscbdc_jax.data.inputs import folder_labels, read_inputs
from dscbdc_jax.data.sources import ReadOptions

A, B, Y = np.arange(15.0).reshape(5, 3) / 2, np.eye(5, 4), np.array([1.0, 1, 2, 2, 3])


def cell(*arrays):
    held = np.empty((1, len(arrays)), object)
    for i, array in enumerate(arrays):
        held[0, i] = array
    return held


def dense(inputs):
    return [(X.toarray() if sparse.issparse(X) else X).tolist() for X in inputs.views]


WRITERS = {
    "v5 cells": lambda path: scipy.io.savemat(path, {"X": cell(A, sparse.csc_array(B)), "gnd": Y}),
    "v5 columns": lambda path: scipy.io.savemat(
        path, {"X": cell(A.T, B.T), "gnd": cell(Y, Y)}, do_compression=True
    ),
    "v5 variables": lambda path: scipy.io.savemat(
        path, {"a": A, "b": B.T, "gnd": Y, "Y": np.eye(5, 3)}
    ),
    "v7.3 cells": lambda path: hdf5storage.savemat(
        str(path), {"X": cell(A, B), "gnd": Y[:, None]}, store_python_metadata=False
    ),
}


@pytest.mark.parametrize("layout", WRITERS)
def test_mat_files(tmp_path, layout):
    WRITERS[layout](tmp_path / "x.mat")
    assert dense(read_inputs([tmp_path / "x.mat"])) == [A.tolist(), B.tolist()]
    labelled = read_inputs([tmp_path / "x.mat"], ReadOptions(label_column="gnd"))
    assert labelled.labels.astype(float).tolist() == Y.tolist()


def test_numpy_and_anndata(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.savez(tmp_path / "b.npz", X=B.T, labels=Y)
    sparse.save_npz(tmp_path / "c.npz", sparse.csr_array(B))
    obs = pd.DataFrame({"kind": list("aabbc")}, list("vwxyz"))
    anndata.AnnData(sparse.csr_matrix(A), obs).write_h5ad(tmp_path / "d.h5ad")
    inputs = read_inputs(sorted(tmp_path.iterdir()), ReadOptions(label_column="kind"))
    assert dense(inputs) == [A.tolist(), B.tolist(), B.tolist(), A.tolist()]
    assert (inputs.ids, list(inputs.labels)) == (list("vwxyz"), list("aabbc"))


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "x.npz", X=np.array([{}], object))
    with pytest.raises(ValueError, match=r"Cannot read.*x\.npz"):
        read_inputs([tmp_path / "x.npz"])


@pytest.mark.parametrize("suffix", [".mat", ".npy", ".npz", ".xlsx", ".h5ad", ".doc"])
@pytest.mark.parametrize("content", [b"", b"not what the name says " * 20])
def test_a_damaged_file_is_named(tmp_path, suffix, content):
    (tmp_path / f"x{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match=rf"Cannot read.*x\{suffix}"):
        read_inputs([tmp_path / f"x{suffix}"])


def test_size_is_checked_before_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 100_000)
    np.savez_compressed(tmp_path / "x.npz", X=np.zeros((300, 300)))
    scipy.io.savemat(tmp_path / "x.mat", {"X": cell(np.zeros((300, 300)))}, do_compression=True)
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 10_000
        with pytest.raises(ValueError, match="the limit is"):
            read_inputs([path])


def test_a_folder_of_awkward_images(tmp_path, monkeypatch, rng):
    monkeypatch.setattr(images, "MAX_PIXELS", 20_000)
    ramp = np.tile(np.arange(0, 240, 12, dtype=np.uint8), (12, 1))
    (tmp_path / "sub").mkdir()
    Image.fromarray(ramp).save(tmp_path / "sub/plain.PNG")
    Image.fromarray(ramp.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(ramp).convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(ramp).resize((41, 25), Image.Resampling.BILINEAR).save(tmp_path / "odd.tif")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(ramp)).save(tmp_path / "turned.jpg", exif=exif, quality=98)
    Image.fromarray(rng.integers(0, 255, (12, 20), np.uint8)).save(tmp_path / "cut.jpg", quality=98)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:-120])
    Image.new("L", (200, 200)).save(tmp_path / "huge.png")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    inputs = read_inputs([tmp_path])
    assert inputs.ids == ["alpha.png", "deep.png", "odd.tif", "sub/plain.PNG", "turned.jpg"]
    np.testing.assert_allclose(inputs.views[0][..., 0], np.tile(ramp / 255, (5, 1, 1)), atol=0.02)
    assert all(name in "".join(inputs.describe()) for name in (".DS_Store", "cut.jpg", "huge.png"))
    assert folder_labels(inputs.ids).tolist() == ["", "", "", "sub", ""]
