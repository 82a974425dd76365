"""`python -m dscbdc_jax` is the `dscbdc` command."""

from dscbdc_jax.runs.cli import main

main()
