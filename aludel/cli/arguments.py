"""The commands and their flags."""

import argparse
import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from .. import __version__
from ..core.errors import AludelError, invalid
from ..core.safe_text import quote, suggest
from ..gates.sampling import REDUCERS, without
from ..metrics import registry
from ..reports import FORMATS
from . import history_commands, init_command, run_commands
from .invocation import Arguments, Invocation
from .output import Terminal, get_program_name, remove_report

Flag = tuple[str, dict[str, Any]]  # A name, and the options of ``add_argument``.
_RUN = "a run's id, a unique prefix of one, latest, tag:NAME, or the path of an export"


class Command(NamedTuple):
    function: Callable[[Invocation], int]
    summary: str
    example: str
    flags: list[Flag]


def _flag(name: str, **options: Any) -> Flag:
    return name, options


def _format_flag(*choices: str) -> Flag:
    """Declare ``--format``, with the first choice as its default."""
    return _flag("--format", default=choices[0], choices=choices, help=f"default: {choices[0]}")


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key.strip() or not equals:
        raise argparse.ArgumentTypeError("write it as KEY=VALUE")
    return key.strip(), value


def _slice(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write it as 2/4, counting from 1")
    return int(match[1]), int(match[2])


def _assertion(text: str) -> Any:
    if not text.lstrip().startswith("{"):
        metric = registry.find(text.strip())
        return {"type": text.strip(), **(metric.table_defaults if metric else {})}
    try:
        return json.loads(text, parse_constant=int)
    except (ValueError, RecursionError):
        raise argparse.ArgumentTypeError('write a metric\'s name, or JSON such as {"type": "is_json"}') from None


def _count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise argparse.ArgumentTypeError("write a whole number of at least 0")
    return int(text)


_TABLE = [
    _flag("--template", metavar="TEXT", help="for a table: the prompt (default: {{input}})"),
    _flag("--column", action="append", type=_pair, metavar="SOURCE=TARGET", help="for a table: what a column is"),
    _flag("--check", action="append", type=_assertion, metavar="ASSERTION", help="for a table: a metric, or JSON"),
]
_CASE = _flag("--case", action="append", metavar="ID", help="only this case; may be repeated")
_DB = _flag("--db", metavar="PATH", help="the database (default: $ALUDEL_DB, else .aludel/aludel.db)")
_PRETTY = _flag("--pretty", action="store_true", help="indent JSON")
_OUTPUT = _flag("--output", metavar="PATH", help="write to this file; - is stdout")
_WRITING = [
    _OUTPUT,
    _flag(
        "--include-output",
        action=argparse.BooleanOptionalAction,
        help="show inputs and outputs; only exports, shards and the JSON of prompt hold them unasked",
    ),
    _PRETTY,
    _DB,
]
_REPORTING = [
    _flag("--format", default="json", help=f"{', '.join(FORMATS)} or module:name (default: json)"),
    _flag("--by", metavar="KEY", help="add the pass rate for each value of this metadata key"),
    _flag("--status", choices=["failed"], help="leave the passed cases out of a console report"),
    *_WRITING,
]
_BASELINE = [
    _flag("--baseline", metavar="RUN", help="compare with this run; latest is the suite's last whole one"),
    _flag(
        "--confirm",
        action=argparse.BooleanOptionalAction,
        help="draw more attempts for suspect cases, and name those that broke; the default under a policy",
    ),
]
_TAG = _flag("--tag", action="append", dest="tags", metavar="NAME", help="find the run as tag:NAME, and never prune it")
_PACING = [
    _flag("--max-cost", metavar="USD", help="start no attempt once model and judges have cost this much"),
    _flag(
        "--concurrency",
        type=lambda text: int(text) if text.isdecimal() else text,
        metavar="N",
        help="attempts in flight, or auto (the default), which finds a vendor's pace",
    ),
]
_CALLING = [
    _flag("--reuse", metavar="RUN", help="answer the calls that this run has recorded from it"),
    _flag("--offline", action="store_true", help="with --reuse: make no call, and stop if one is not recorded"),
    *_PACING,
]
_JUDGE = _flag("--judge", metavar="SPEC", help="the provider that judges (default: $ALUDEL_JUDGE)")
_SELECTING = [
    _CASE,
    _flag("--where", action="append", type=_pair, metavar="KEY=VALUE", help="only cases with this metadata"),
]
_SPEC = "type:model, recorded, or a name from the file (default: $ALUDEL_PROVIDER)"
_ONE_PROMPT = "one of the file's prompts"
_PROMPT = _flag("--prompt", metavar="NAME", help=_ONE_PROMPT)
_PROMPTS = _flag("--prompt", action="append", dest="prompts", metavar="NAME", help=f"{_ONE_PROMPT} (default: all)")
_RUNNING = [
    _JUDGE,
    _flag("--samples", type=int, metavar="N", help="attempts for each case, 1 to 20"),
    _flag("--reducer", metavar="NAME", help=f"how attempts decide a case: {', '.join(REDUCERS)}"),
    _flag("--minimum-pass-rate", type=float, metavar="SHARE", help="for the reducer of that name, 0 to 1"),
    *_SELECTING,
    _TAG,
    *_CALLING,
    *_BASELINE,
]
_ONE_RUN = [_flag("--provider", metavar="SPEC", help=_SPEC), _PROMPT, *_RUNNING]

COMMANDS = {
    "eval": Command(
        run_commands.evaluate,
        "run one suite or several, store each run, report it and gate on it",
        "eval evals/suite.json --format console",
        [
            _flag("paths", nargs="*", metavar="FILE", help="a suite file, a table or a manifest; or several"),
            *_TABLE,
            _flag("--file", metavar="FILE", help="the same, as a flag"),
            _flag("--suite-id", metavar="ID", help="a stored suite, in place of a file"),
            _flag("--prompt-version-id", metavar="ID", help="the stored prompt version to run it with"),
            _flag("--provider-id", metavar="ID", help="the stored provider to run it on"),
            _flag("--failed", metavar="RUN", help="only the cases that did not pass in this run"),
            *_ONE_RUN,
            *_REPORTING,
        ],
    ),
    "matrix": Command(
        run_commands.run_matrix,
        "run each prompt on each provider, and show them side by side",
        "matrix evals/suite.json --provider ollama:llama3.1 --provider openai:MODEL --format console",
        [
            _flag("path", metavar="FILE", help="a suite file or a table"),
            _PROMPTS,
            *_TABLE,
            _flag("--provider", action="append", dest="providers", metavar="SPEC", help=_SPEC),
            *_RUNNING,
            _format_flag(*run_commands.MATRIX_FORMATS),
            *_WRITING,
        ],
    ),
    "calibrate": Command(
        run_commands.calibrate,
        "measure how well checks agree with the labels of logged outputs",
        """calibrate labelled.csv --check '{"type": "rubric_judge", "template": "safety"}' --judge openai:MODEL""",
        [
            _flag("path", metavar="FILE", help="a table or a suite file, with an output and a label for each case"),
            *_TABLE,
            _PROMPT,
            _JUDGE,
            _flag("--minimum-kappa", type=float, default=0.6, metavar="K", help="the least that passes (default: 0.6)"),
            *_SELECTING,
            _TAG,
            *_CALLING,
            _format_flag("json", "console", "markdown"),
            *_WRITING,
        ],
    ),
    "audit": Command(
        run_commands.audit,
        "tell whether a suite would notice a useless app, without calling yours",
        "audit evals/suite.json --format console",
        [
            _flag("path", metavar="FILE", help="a suite file or a table"),
            *_TABLE,
            _flag("--provider", metavar="SPEC", help="recorded, to read a table as a log; no provider is called"),
            _PROMPT,
            _JUDGE,
            *_SELECTING,
            *_PACING,
            _format_flag("json", "console"),
            _OUTPUT,
            _PRETTY,
            _DB,
        ],
    ),
    "init": Command(
        init_command.init,
        "write a starter suite that runs at once",
        "init",
        [_flag("folder", nargs="?", default="evals", metavar="FOLDER", help="where to put it (default: evals)")],
    ),
    "sync": Command(
        run_commands.sync,
        "check and store a suite file with no model call, and print its ids",
        "sync evals/suite.json",
        [_flag("path", metavar="FILE", help="a suite file"), _PROMPT, _PRETTY, _DB],
    ),
    "list": Command(
        history_commands.list_stored,
        "show what is stored",
        "list runs",
        [
            _flag("what", nargs="?", default="runs", choices=["runs", "suites", "prompts", "providers"]),
            _flag("--suite", metavar="NAME", help="only the runs of this suite"),
            _flag("--status", choices=["passed", "failed", "unavailable", "invalid"], help="only runs that ended so"),
            _flag("--tag", metavar="NAME", help="only the runs with this tag"),
            _flag("--limit", type=_count, metavar="N", help="only the newest N runs"),
            _format_flag("console", "json"),
            _PRETTY,
            _DB,
        ],
    ),
    "tag": Command(
        history_commands.tag,
        "tag a stored run, which accepts it as a baseline even if it regressed",
        "tag latest main",
        [
            _flag("run", metavar="RUN", help="a run's id, a unique prefix of one, latest, or tag:NAME"),
            _flag("tag", metavar="NAME", help="from now on, tag:NAME means this run"),
            _flag("--remove", action="store_true", help="take the tag off"),
            _DB,
        ],
    ),
    "prune": Command(
        history_commands.prune,
        "delete old runs, but never a tagged one or one in use",
        "prune --keep 20",
        [
            _flag("--keep", type=_count, required=True, metavar="N", help="how many of each suite's newest runs stay"),
            _flag("--suite", metavar="NAME", help="only the runs of this suite"),
            _flag("--dry-run", action="store_true", help="name the runs that would go, and delete nothing"),
            _DB,
        ],
    ),
    "report": Command(
        history_commands.report,
        "report a stored run and gate on it",
        "report latest --format console --include-output",
        [_flag("run", metavar="RUN", help=_RUN), *_REPORTING],
    ),
    "retry": Command(
        run_commands.retry,
        "finish what a run left unfinished or errored, or draw chosen cases anew",
        "retry latest --case capital",
        [
            _flag("run", metavar="RUN", help="a run's id, a unique prefix of one, latest, or a matrix's id"),
            _CASE,
            *_CALLING,
            *_REPORTING,
        ],
    ),
    "compare": Command(
        history_commands.compare,
        "tell whether a run is worse than a baseline by more than chance",
        "compare baseline.json latest --format console",
        [
            _flag("baseline", metavar="BASELINE", help=_RUN),
            _flag("run", metavar="RUN", help="the newer run, named in the same way"),
            _format_flag("json", "console", "markdown"),
            *_WRITING,
        ],
    ),
    "prompt": Command(
        run_commands.prompt,
        "ask several providers one prompt, and store the answers",
        'prompt --template "Define {{word}}." --var word=aludel --provider ollama:llama3.1 --provider openai:MODEL',
        [
            _flag("--template", metavar="TEXT", help="the prompt"),
            _flag("--prompt-version-id", metavar="ID", help="a stored prompt version, in place of a template"),
            _flag("--var", action="append", type=_pair, metavar="KEY=VALUE", help="a variable; may be repeated"),
            _flag("--provider", action="append", dest="providers", metavar="SPEC", help="type:model; may be repeated"),
            _format_flag("json", "console"),
            *_WRITING,
        ],
    ),
    "shard": Command(
        run_commands.shard,
        "run one slice of a suite, and write it for merge",
        "shard evals/suite.json 2/4 --output shard-2.json",
        [
            _flag("path", metavar="FILE", help="a suite file, a table or a manifest"),
            *_TABLE,
            _flag("shard", type=_slice, metavar="K/N", help="slice K of N"),
            *_ONE_RUN,
            *_WRITING,
        ],
    ),
    "merge": Command(
        run_commands.merge,
        "join all shards into one run, store it, report it and gate on it",
        "merge shard-*.json --format console",
        [
            _flag("paths", nargs="+", metavar="PATH", help="the file of each shard"),
            *_BASELINE,
            _TAG,
            *_REPORTING,
        ],
    ),
    "serve": Command(
        history_commands.serve,
        "show stored runs as read-only pages on 127.0.0.1",
        "serve --port 8765",
        [_flag("--port", type=int, default=8765, metavar="N", help="default: 8765; 0 takes any free port"), _DB],
    ),
    "export": Command(
        history_commands.export,
        "write a suite run, its cases, one result of the prompt command, or a prompt's evolution to a file",
        "export suite-run latest --output baseline.json",
        [
            _flag("kind", choices=["suite-run", "cases", "run-result", "evolution"]),
            _flag("id", metavar="WHICH", help="a RUN, a result's id, or a prompt's name or id"),
            _flag("--format", default="json", choices=["json", "csv"], help="csv is for an evolution"),
            _flag("--status", choices=["passed", "failed", "pending"], help="for cases: only those that ended so"),
            *_WRITING,
        ],
    ),
}


class _Once(argparse.Action):
    """Stores a flag's value. Of two values, argparse would drop the first in silence."""

    _given: Any = None

    def __call__(self, parser: argparse.ArgumentParser, args: Any, value: Any, flag: str | None = None) -> None:
        if flag and self._given not in (None, value):
            hint = ", or run them all with the matrix command" if flag in ("--provider", "--prompt") else ""
            raise invalid(f"{flag} is given twice, and takes one value; keep one{hint}.")
        self._given = value
        setattr(args, self.dest, value)


def _remove_report(words: Sequence[str], command: str) -> None:
    """Delete an older report when the command line is refused. Any other word in it may name an input."""
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for position, word in enumerate(words[:-1]):
        if word == "--output":
            remove_report(words[position + 1], [*words[:position], *words[position + 2 :]], command)


def parse(argv: Sequence[str], terminal: Terminal) -> Arguments:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise invalid(f"{message[0].upper()}{message[1:]}; see {self.prog} --help.")

        def _print_message(self, message: str, file: Any = None) -> None:
            terminal.write([message])

    def make_parser(prog: str, description: str, epilog: str) -> Parser:
        style = argparse.RawDescriptionHelpFormatter
        return Parser(prog=prog, description=description, epilog=epilog, formatter_class=style, allow_abbrev=False)

    prog = get_program_name()
    if not argv or argv[0] in ("-h", "--help", "--version"):
        listed = "".join(f"  {name:<11}{command.summary}\n" for name, command in COMMANDS.items())
        examples = f"example:\n  {prog} init\n  {prog} {COMMANDS['eval'].example}"
        parser = make_parser(prog, "Evaluate LLM applications in tests and CI.", f"commands:\n{listed}\n{examples}")
        parser.add_argument("command", metavar="COMMAND", help="each has its own --help; flags alone mean eval")
        parser.add_argument("--version", action="version", version=f"aludel {__version__}")
        parser.parse_args(argv)
    name, rest = ("eval", argv) if argv[0].startswith("-") else (argv[0], argv[1:])
    if name not in COMMANDS:
        hint = f"to run that file, write: {prog} eval FILE" if os.path.isfile(name) else suggest(name, COMMANDS)
        raise invalid(f"{quote(name)} is not a command; {hint}")
    _, summary, example, flags = COMMANDS[name]
    parser = make_parser(f"{prog} {name}", f"{summary[0].upper()}{summary[1:]}.", f"example:\n  {prog} {example}")
    parser.register("action", None, _Once)
    for flag, options in flags:
        parser.add_argument(flag, **options)
    try:
        args = parser.parse_intermixed_args(rest)
    except AludelError:
        _remove_report(rest, name)
        raise
    run_options = without(vars(args), *Arguments._fields)
    fields = without(vars(args), *run_options)
    return Arguments(command=name, takes_output="output" in args, run_options=run_options, **fields)
