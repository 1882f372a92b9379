"""Check a suite and its cases. Nothing here needs a database."""
