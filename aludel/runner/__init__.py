"""Plan a run, make its attempts, and store their results."""
