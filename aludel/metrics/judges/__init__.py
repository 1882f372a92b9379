"""The checks that ask a model. They need ``providers/``, and this folder can be left out of a copy."""
