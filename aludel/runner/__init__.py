"""Schedule attempts and store their results."""
