"""The checks that ask a model. They need ``providers/``, and this folder can be left out of a copy."""

MAX_TURNS = 100  # Of a conversation, whether it is scripted or a judge plays the user.
