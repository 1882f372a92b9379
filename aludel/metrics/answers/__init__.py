"""Read the answer that an output gives. This folder can be left out of a copy."""
