"""Readers for users' files, benchmark loaders and synthetic data. Imports nothing else of ours."""
