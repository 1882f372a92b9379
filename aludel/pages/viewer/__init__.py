"""Read-only pages over the database, for a browser on this machine."""
