"""The ``export`` command."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import suppress
from itertools import count

from ..errors import invalid
from ..reports import case_rows, exports
from ..repository.database import existing
from .output import Terminal
from .reading import find


def _reserve(name: str) -> str:
    """Claim a name that no file has, even if two exports start in the same second."""
    stem, extension = os.path.splitext(name)
    for number in count(2):
        with suppress(FileExistsError):
            os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600))
            break
        name = f"{stem}-{number}{extension}"
    return name


def export(args: Namespace, terminal: Terminal) -> int:
    db, with_text = existing(args.db), args.include_output is not False
    if args.status and args.kind != "cases":
        raise invalid("--status goes with export cases.")
    if args.kind == "evolution":
        name, pieces = exports.prompt_evolution(db, args.id, args.format, args.pretty)
    elif args.format != "json":
        raise invalid("Only an evolution can be exported as CSV; leave out --format.")
    elif args.kind == "cases":
        if not with_text:
            raise invalid("Cases are all model text, so they cannot be exported with --no-include-output.")
        run, folder = find(args, db, args.id), os.path.dirname(args.output.given or "") or "."
        name, pieces = f"cases-{exports.file_name(run)}.jsonl", case_rows.rows(run, args.status, folder)
    elif args.kind == "suite-run":
        name, pieces = exports.suite_run(find(args, db, args.id), with_text, args.pretty)
    else:
        name, pieces = exports.run_result(db, args.id, with_text, args.pretty)
    path = args.output.given or _reserve(name)
    try:
        terminal.write(pieces, path, private=True)
    except BaseException:
        if not args.output.given:
            os.unlink(path)
        raise
    if path != "-":
        terminal.write([f"{path}\n"])
    return 0
