"""Whole jobs, from a dataset name or files to results on disk."""
