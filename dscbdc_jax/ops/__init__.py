"""Shared array maths. Everything here is pure and works under `jit` and `vmap`."""
