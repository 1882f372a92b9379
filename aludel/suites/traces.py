"""A file of OpenTelemetry traces in OTLP JSON as a log: each trace is a row."""

import base64
import json
import marshal
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain

from ..core import Json
from ..core.errors import AludelError, NotMeasured, invalid
from ..core.safe_text import flatten, plural
from ..core.values import Located, one_or_many
from ..files.rows import TableFile, json_texts
from ..files.source import located, refuse
from ..providers import recorded
from ..providers.readers.spans import HOW_TO_RECORD, Span, Trace, has_content, read_span, read_trace

_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics"}  # A collector writes these to the same file.


@contextmanager
def _reading(line: int) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError:
        raise refuse("this line, or a message in it, is cut off or is not JSON; remove the line.", line) from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError, NotMeasured):
        message = "this is no trace in OTLP JSON, with 'resourceSpans' and their times; remove the line."
        raise refuse(message, line) from None
    except AludelError as error:
        raise refuse(error.message, line) from None


def _spans(batch: Json) -> Iterator[tuple[str, Span]]:
    for resource in batch["resourceSpans"] if _OTHER_SIGNALS.isdisjoint(batch) else ():
        for scope in resource.get("scopeSpans", ()):
            for span in scope.get("spans", ()):
                key = span["traceId"]  # A generic protobuf encoder writes base64.
                yield base64.b64decode(key).hex() if key.endswith("==") else key.lower(), read_span(span)


def trace_rows(file: TableFile, remarks: list[str]) -> Iterator[Located]:
    """A row for each trace, oldest first. A trace's spans may be on any lines, so they wait in a temporary database."""
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE spans (trace, span, start, line, body, UNIQUE (trace, span))")
        has_a_model = has_an_answer = shows_an_answer = False
        for text, line in json_texts(file):
            with _reading(line):
                for key, span in chain.from_iterable(map(_spans, one_or_many(json.loads(text)))):
                    row = key, span.id, span.start, line, marshal.dumps(tuple(span))
                    db.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?)", row)  # It may be sent twice.
                    has_a_model |= span.kind == "model"
                    if span.kind == "model" and span.failure is None and not shows_an_answer:
                        has_an_answer, shows_an_answer = True, has_content(span)
        if not has_a_model:
            hint = "record it with an instrumentor that follows OpenTelemetry's GenAI conventions, or OpenInference's"
            raise invalid(f"no span has gen_ai.operation.name or openinference.span.kind for a model's call; {hint}.")
        if has_an_answer and not shows_an_answer:
            raise invalid(f"these traces have no message content; {HOW_TO_RECORD}.")
        passed_over = 0
        for key, line in db.execute("SELECT trace, min(line) FROM spans GROUP BY trace ORDER BY min(start)"):
            bodies = db.execute("SELECT body FROM spans WHERE trace = ? ORDER BY start, rowid", (key,))
            with _reading(line):
                trace = read_trace([Span(*marshal.loads(body)) for (body,) in bodies])
                row_or_none = trace and _row(key, trace, line)
            if row_or_none:
                yield row_or_none
            else:
                passed_over += 1
    if passed_over:
        remarks.append(f"{flatten(file.path)}: passed over {plural(passed_over, 'trace')} with no call to a model")


def _row(key: str, trace: Trace, line: int) -> Located:
    """The system prompt is left out, as it is the app's own."""
    answer = recorded.stored_form(trace.reply)
    if trace.failure:
        answer["error"] = trace.failure.to_error().to_json()
    said = [message for message in trace.conversation if message["role"] in ("user", "assistant")]
    question = said[-1]["content"] if said else None
    messages = said if len(said) > 1 else None
    return located([("id", key), ("input", question), ("messages", messages), ("recorded", answer)], line)
