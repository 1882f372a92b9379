"""Read what apps, SDKs and frameworks return."""
