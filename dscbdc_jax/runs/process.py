"""What a launcher or the command does to its own process. Importing the library does none of it."""

import atexit
import contextlib
import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    """Turn bad input, a failed write or Ctrl-C into one line and an exit status."""
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"error: {error or 'out of memory'}")
    except KeyboardInterrupt:
        print("Interrupted. With an output folder, the same command resumes.", file=sys.stderr)
        sys.exit(130)


def prepare_jax(distributed: bool = False) -> None:
    """Keep compiled programs between runs, and join the other processes of a cluster job."""
    # Imports and tracing make millions of lasting objects, which the collector need not revisit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    import jax  # Late, so that --help and early errors do not wait for it.

    if distributed:
        # Under Slurm, MPI or Kubernetes JAX finds these by itself.
        count, rank = (os.environ.get(name) for name in ("JAX_NUM_PROCESSES", "JAX_PROCESS_ID"))
        jax.distributed.initialize(
            num_processes=int(count) if count else None, process_id=int(rank) if rank else None
        )
    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        folder = Path(jax.config.jax_compilation_cache_dir)  # type: ignore[attr-defined]
    else:
        folder = platformdirs.user_cache_path("dscbdc_jax") / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        jax.config.update("jax_enable_compilation_cache", False)
    else:
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
