"""Fold attempts into results, and decide a run."""
