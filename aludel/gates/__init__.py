"""Combine attempts into results, and decide a run."""
