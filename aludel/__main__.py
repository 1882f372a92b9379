"""The entry point of ``python -m aludel`` and of the ``aludel`` command."""

import atexit
import gc


def run() -> int:
    gc.set_threshold(50_000)  # Imports and results make many objects and few cycles. This saves a tenth of the time.
    atexit.register(gc.freeze)  # With no search for cycles at exit, a short run takes a sixth less.
    from .cli import main

    return main(owns_process=True)


if __name__ == "__main__":
    raise SystemExit(run())
