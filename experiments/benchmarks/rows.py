"""What is compared with what."""

from benchmarks.harness import Row

_RUN = "-m benchmarks "
_PAPER = ("coil20", "orl", "yaleb", "pie")
_SPECTRAL = "scikit-learn kNN spectral"
_IMPORTS = "-c __import__('jax'),__import__('flax.linen'),__import__('sklearn.cluster'),"
_IMPORTS += "__import__('pandas'),__import__('matplotlib.pyplot')"
_CLUSTER = "-m dscbdc_jax cluster --overwrite --output_dir=out "
_LARGE = "inputs.embeddings 2000000 128 20"
_SIXTEEN = "--grid=alpha2=5,10,20,40 --grid=alpha4=0.5,1,2,4"


def _row(name: str, ours: str, peer_name: str, peer: str, prepare: str = "") -> Row:
    return Row(name, _RUN + ours, peer_name, _RUN + peer, prepare and _RUN + prepare)


def _fit(name: str, data: str) -> Row:
    return _row(f"`DSCBDC`, {name}", f"ours.fit {data}", _SPECTRAL, f"peers.spectral {data}")


def _script(n: int) -> tuple[str, str]:
    return "scikit-learn script, k given", f"{_RUN}peers.script {n}.csv"


SUITES = {
    "functions": [
        _row(
            f"{rounds} rounds of the updates, n = {n:,}",
            f"ours.updates {n} {rounds}",
            "NumPy",
            f"peers.updates {n} {rounds}",
        )
        for n, rounds in ((300, 100), (2000, 10))
    ],
    "step": [
        _row(
            f"Step, {name}, {mode}",
            f"ours.step {name} {mode}",
            f"PyTorch, {products}",
            f"pytorch.step {name} 8 {products}",
        )
        for name in _PAPER
        for mode, products in (("bfloat16",) * 2, ("float32",) * 2, ("algorithm1", "float32"))
    ],
    "launcher": [
        Row(
            "`run.py`, coil20, auto",
            "run.py --dataset=coil20 --preset=auto",
            "PyTorch, 40 steps",
            _RUN + "pytorch.process coil20 40",
        ),
        Row(
            "`run.py`, coil20, paper",
            "run.py --dataset=coil20",
            "PyTorch, 80 steps",
            _RUN + "pytorch.process coil20 80",
        ),
        Row(
            "`run.py`, orl, paper",
            "run.py --dataset=orl",
            "PyTorch, 1,400 steps",
            _RUN + "pytorch.process orl 1400",
        ),
        *(Row(f"`run.py`, {name}, paper", f"run.py --dataset={name}") for name in _PAPER[2:]),
    ],
    "solvers": [
        _row("SSC, coil20", "ours.solver ssc", "Lasso loop", "peers.lasso"),
        *(
            _row(f"{title}, {name}", f"ours.coding {method} {name}", peer, f"peers.{loop} {name}")
            for title, method, peer, loop in (
                ("EnSC", "ensc", "ElasticNet loop", "elastic_net"),
                ("SSC-OMP", "ssc_omp", "OMP loop", "pursuit"),
            )
            for name in ("coil20", "4000")
        ),
        _row("SSC's functions, coil20", "ours.lasso", "Lasso loop", "peers.lasso"),
        _row(
            "SSC-OMP's functions, coil20", "ours.pursuit coil20", "OMP loop", "peers.pursuit coil20"
        ),
        _row("LRR, coil20", "ours.solver lrr", "NumPy", "peers.lrr"),
        _row("BDR, coil20", "ours.solver bdr", "NumPy", "peers.bdr"),
    ],
    "sweep": [
        *(
            _row(
                f"Member step, {name}",
                f"ours.members {name} sweep",
                "loop",
                f"ours.members {name} loop",
            )
            for name in _PAPER
        ),
        Row(
            "`sweep.py`, 16 settings, orl",
            f"sweep.py --dataset=orl {_SIXTEEN}",
            "16 x one warm launch",
            _RUN + "peers.launches 16",
        ),
    ],
    "views": [
        _row(
            "`CAMVSC`, handwritten",
            "ours.fit handwritten CAMVSC",
            "mvlearn co-regularised",
            "peers.coregularised",
        ),
        _row(
            "`MultiViewDSCBDC`, handwritten",
            "ours.fit handwritten MultiViewDSCBDC",
            "mvlearn co-regularised",
            "peers.coregularised",
        ),
        _row("CAMVSC row sweep, bbcsport", "ours.row_sweep", "NumPy row loop", "peers.row_sweep"),
        _row(
            "`CAMVSC`, scene15",
            "ours.fit scene15 CAMVSC",
            "mean kNN spectral",
            "peers.spectral scene15",
        ),
    ],
    "estimator": [
        _fit("150 x 10 table", "small"),
        _fit("600 colour images of 45 x 37", "colour"),
        _fit("300 x 20,000 table", "wide"),
        _fit("2,400 samples, k = 200", "many"),
        *(
            _row(
                f"`predict`, {size:,} samples",
                f"ours.predict {n + size} {n}",
                f"kNN among {n:,}",
                f"peers.predict {n + size} {n}",
                f"ours.save_model {n + size} {n}",
            )
            for n, size in ((2000, 20_000), (50_000, 200_000))
        ),
    ],
    "embeddings": [
        _row(
            f"`DSCBDC`, {n:,} x {d}" + f", {k} clusters" * (k != 100),
            f"ours.estimate {n}.npy",
            title,
            f"peers.{peer} {n}.npy",
            f"inputs.embeddings {n} {d} {k}",
        )
        for n, d, k, title, peer in (
            (200_000, 384, 100, "EVoC", "evoc"),
            (200_000, 384, 100, "Leiden", "leiden"),
            (20_000, 384, 100, "EVoC", "evoc"),
            (20_000, 384, 100, "Leiden", "leiden"),
            (20_000, 384, 100, "Genie, k given", "genie"),
            (20_000, 384, 100, "HDBSCAN", "hdbscan"),
            (100_000, 64, 100, "EVoC", "evoc"),
            (150_000, 128, 500, "EVoC", "evoc"),
        )
    ],
    "command": [
        Row(
            f"`dscbdc cluster`, {name}",
            f"{_CLUSTER}{n}.csv{flag}",
            *peer,
            f"{_RUN}inputs.table {n} {d}",
        )
        for name, n, d, flag, peer in (
            ("500 rows", 500, 20, "", ("importing its libraries", _IMPORTS)),
            ("500 rows, k given", 500, 20, " --n_clusters=5", _script(500)),
            ("20,000 rows", 20_000, 100, "", _script(20_000)),
            ("20,000 rows, k given", 20_000, 100, " --n_clusters=5", _script(20_000)),
        )
    ],
    "files": [
        *(
            _row(
                f"Read {n:,} x {d} {suffix.upper()}",
                f"ours.read {n}.{suffix}",
                "pandas, unchecked",
                f"peers.read {n}.{suffix}",
                f"inputs.{writer} {n} {d}",
            )
            for n, d, suffix, writer in (
                (20_000, 100, "csv", "table"),
                (200_000, 100, "csv", "table"),
                (5000, 50, "xlsx", "workbook"),
            )
        ),
        *(
            _row(
                f"Read 200,000 x 100 {title}",
                f"ours.read 200000.{kind}",
                "pandas, unchecked",
                f"peers.read 200000.{kind}",
                f"inputs.variant 200000 100 {kind}",
            )
            for title, kind in (
                ("CSV, decimal commas", "commas.csv"),
                ("CSV, 5% gaps", "gaps.csv"),
                ("Parquet", "parquet"),
            )
        ),
        _row(
            "Read 2,000 JPEG files",
            "ours.read photos",
            "Pillow loop",
            "peers.read_images photos",
            "inputs.photos 2000",
        ),
        *(
            _row(
                f"Report, {n:,} rows",
                f"ours.report {n}.csv",
                "t-SNE and one plot",
                f"peers.report {n}.csv",
                f"inputs.table {n} {d}",
            )
            for n, d in ((500, 20), (20_000, 100))
        ),
    ],
    "scale": [
        _fit("10,000 on subspaces", "10000"),
        _fit("100,000 on subspaces", "100000"),
        *(_fit(name, name) for name in ("usps", "mnist_test", "fashion_mnist")),
    ],
    "million": [
        Row("`DSCBDC`, 1,000,000 on subspaces", _RUN + "ours.fit 1000000"),
        Row("`DSCBDC`, 200 among 1,000,000 x 32", _RUN + "ours.rare 1000000 200"),
        Row(
            "`DSCBDC`, 2,000,000 x 128, saved",
            _RUN + "ours.saved 2000000.npy",
            prepare=_RUN + _LARGE,
        ),
        _row(
            "The same in two processes, a core each",
            "ours.hosts 2000000.npy 2",
            "one process on one core",
            "ours.hosts 2000000.npy 1",
            _LARGE,
        ),
        _row(
            "`DSCBDC`, fashion_mnist, in two processes",
            "ours.hosts fashion_mnist 2",
            "one process on one core",
            "ours.hosts fashion_mnist 1",
        ),
        *(
            Row(f"`{x}`, 100,000 on subspaces", f"{_RUN}ours.fit 100000 {x}")
            for x in ("EnSC", "SSCOMP")
        ),
    ],
}
