"""Saved models and checkpoints. Imports nothing else of the package."""
