"""The ``init`` command."""

import json
import os

from ..core.errors import invalid
from ..core.safe_text import flatten
from .invocation import Invocation, Report
from .output import for_the_shell, get_program_name

_FILES = {
    "suite.json": """\
{
  "schema_version": 1,
  "name": NAME,
  "provider": "callback:app.py:answer",
  "assertions": [{"type": "not_contains", "value": "I don't know"}],
  "cases": [
    {"id": "refunds", "input": "How long do refunds take?", "expected": "five days"},
    {"id": "shipping", "input": "Is shipping free?", "expected": "over $50"}
  ]
}
""",
    "app.py": '''\
"""A stand-in for your app. Make answer() call your own code, or run the suite with --provider TYPE:MODEL."""

TOPICS = {
    "refund": "Refunds reach your account within five days.",
    "shipping": "Shipping is free on orders over $50.",
}


def answer(question):
    return next((text for topic, text in TOPICS.items() if topic in question.lower()), "I don't know.")
''',
}


def init(cli: Invocation) -> int:
    args = cli.args
    paths = [os.path.join(args.folder, name) for name in _FILES]
    for path in paths:
        if os.path.lexists(path):
            raise invalid(f"{flatten(path)} exists already, so nothing was written; name another folder after init.")
    name = json.dumps(os.path.basename(os.path.abspath(args.folder)) or "evals")
    for path, text in zip(paths, _FILES.values(), strict=True):
        cli.terminal.write([text.replace("NAME", name)], path)
    command = f"{get_program_name()} eval {for_the_shell(paths[0].replace(os.sep, '/'))} --format console"
    return cli.finish(Report([f"Wrote {' and '.join(paths)}. Now run:\n\n  {command}\n"]))
