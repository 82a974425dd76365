"""Whole jobs: experiments, comparisons, plots, reports and the command line."""
