"""The records of a run: its cases, their results and what was decided."""

BATCH = 100
