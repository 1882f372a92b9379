"""A module for each wire format; ``shared`` says what one must have."""
