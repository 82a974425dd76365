"""Benchmark loaders and synthetic data. Imports nothing else of the package."""
