"""What every command is given, and the one way in which it writes its report and ends."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.safe_text import flatten
from ..files.trees import named_files
from ..gates.runs import DecidedRun
from ..reports import comparisons, find_reporter, require_support, sentences
from ..repository.database import Database, existing
from ..repository.public import find_run
from .output import OutputFile, Terminal, for_the_shell, get_program_name


class Arguments(NamedTuple):
    """The parsed command line. What a command has no flag for keeps its default."""

    command: str = ""
    # What to read.
    db: str | None = None
    path: str = ""
    paths: Sequence[str] = ()
    file: str | None = None
    run: str = ""
    id: str = ""
    suite_id: str | None = None
    prompt_version_id: str | None = None
    provider_id: str | None = None
    template: str | None = None
    column: Sequence[tuple[str, str]] | None = None
    check: Sequence[Any] | None = None
    var: Sequence[tuple[str, str]] | None = None
    # How to run.
    provider: str | None = None
    providers: Sequence[str] | None = None
    prompt: str | None = None
    prompts: Sequence[str] | None = None
    minimum_kappa: float = 0.0
    failed: str | None = None
    tags: Sequence[str] | None = None
    baseline: str | None = None
    reuse: str | None = None
    run_options: Mapping[str, Any] = {}  # The flags with no field here. Each goes to ``Options`` under its own name.
    # What to write.
    takes_output: bool = False
    output: str | None = None
    format: str = ""
    include_output: bool | None = None
    pretty: bool = False
    by: str | None = None
    # For list, tag, prune, export, serve and init.
    what: str = ""
    kind: str = ""
    suite: str | None = None
    status: str | None = None
    tag: str | None = None
    limit: int | None = None
    keep: int = 0
    dry_run: bool = False
    remove: bool = False
    port: int = 0
    folder: str = ""


class Report(NamedTuple):
    """A command's result. The ``remarks`` and the ``failure`` go to stderr, and a failure exits 1."""

    pieces: Iterable[str]
    failure: str | None = None
    remarks: Sequence[str] = ()
    private: bool = False  # It holds model text even without --include-output.


class Invocation(NamedTuple):
    args: Arguments
    terminal: Terminal
    output: OutputFile
    database: Database  # For commands that write. It opens on first use, and holds what they use until they end.

    def write(self, report: Report) -> None:
        """Write to ``--output``. A file with model text is for its owner only."""
        self.output.refuse_if_input()
        self.terminal.write(report.pieces, self.output.path, private=report.private or bool(self.args.include_output))

    def finish(self, report: Report) -> int:
        """Write the report, and return the exit code."""
        self.write(report)
        for remark in report.remarks:
            self.terminal.say(flatten(remark))
        if report.failure is None:
            return 0
        self.terminal.say(flatten(report.failure))
        return 1

    def make_renderer(self) -> Callable[[Sequence[DecidedRun]], Iterator[str]]:
        """Check ``--format`` and the flags that go with it now, and return the function that renders runs."""
        args = self.args
        require_support(args.format, args.by, args.status)
        return find_reporter(
            args.format, include_output=args.include_output, pretty=args.pretty, by=args.by, status=args.status
        )

    def make_run_reporter(self) -> Callable[[DecidedRun], Report]:
        """Check ``--format`` now, and return the function that reports a run and gates on it."""
        render = self.make_renderer()

        def report(run: DecidedRun) -> Report:
            if run.ok:
                return Report(render([run]))
            return Report(render([run]), f"Run {run.id} {explain_failure(run)}")

        return report

    def existing_database(self) -> Database:
        """Return the database for a command that may write to it, but must not create it."""
        return self.database if os.path.exists(self.database.path) else existing(self.database.path)

    def find_run(self, db: Database, reference: str) -> DecidedRun:
        """Find the run that the command line names. ``--output`` may not be a file that its cases came from."""
        run = find_run(db, reference)
        root = run.header.root
        self.output.refuse_if_input(os.path.join(root, file) for file in _list_source_files(run) if file)
        return run


def explain_failure(run: DecidedRun) -> str:
    causes = comparisons.broken_lines(run.comparison, 3) + sentences.gate_problems(run)
    return "; ".join([sentences.verdict(run), *causes])


def find_edited_file(run: DecidedRun) -> str | None:
    """Return the name of a file of the run's suite that was changed after the run started, if there is one."""
    from datetime import datetime

    started = datetime.fromisoformat(run.stored.started_at.replace("Z", "+00:00")).timestamp()
    for file in dict.fromkeys(filter(None, _list_source_files(run))):
        path = os.path.join(run.header.root, file)
        if not file.endswith(".py") and os.path.isfile(path) and os.path.getmtime(path) > started:
            return os.path.basename(path)
    return None


def _list_source_files(run: DecidedRun) -> Iterator[str | None]:
    if file := run.header.source["file"]:
        yield from named_files(os.path.join(run.header.root, file))
    for case in run.stored.read_cases():
        yield case.file
        if run.header.origin == "run":  # An export's documents are not checked.
            yield from (document.get("path") for document in case.documents)


def interrupted(terminal: Terminal, args: Arguments, run_ids: Sequence[str]) -> int:
    """Say how to continue after Ctrl-C, and return the exit code."""
    if run_ids:
        db = f" --db {for_the_shell(args.db)}" if args.db else ""
        gap = " " if len(run_ids) == 1 else "\n  "
        commands = "".join(f"{gap}{get_program_name()} retry {run_id}{db}" for run_id in run_ids)
        terminal.say(f"Interrupted; what finished is stored. To continue, run:{commands}")
    else:
        terminal.say("Interrupted.")
    return 130
