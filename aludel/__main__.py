"""The entry point of ``python -m aludel`` and of the ``aludel`` command."""

import atexit
import gc
import sys


def run() -> int:
    """Like ``cli.main``, but it keeps stdout, so that what user code prints at exit stays out of the report."""
    gc.set_threshold(50_000)  # Imports and results make many objects and few cycles. This saves a tenth of the time.
    atexit.register(gc.freeze)  # With no search for cycles at exit, a short run takes a sixth less.
    from .cli import run_command
    from .cli.output import Terminal

    with Terminal(restore=False) as terminal:
        return run_command(sys.argv[1:], terminal, owns_process=True)


if __name__ == "__main__":
    raise SystemExit(run())
