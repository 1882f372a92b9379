"""A run is its own recording: each attempt keeps its successful calls, under a key made from all that was asked."""

from __future__ import annotations

from collections.abc import Iterator

from ..errors import invalid
from ..errors.safe_text import REDACTED, digest, dumps
from ..gates.sampling import attempts_of
from ..inputs.user_code import is_label
from ..providers.spec import Provider
from ..records import Json, Request, Response
from ..repository.runs import SuiteRun

Recorded = dict[str, list[Response]]  # An attempt may ask a judge the same thing twice.


def call_key(provider: Provider, request: Request) -> str | None:
    """``None`` for a callable with no import path, since nothing says that it is the same one next time."""
    is_callback = provider.type == "callback"
    if is_callback and is_label(provider.model):
        return None
    documents = [(document.name, digest(document.data, 64)) for document in request.documents]
    variables = request.variables if is_callback else None
    asked = (
        provider.type,
        provider.model,
        provider.config or {},
        request.messages,
        documents,
        variables,
        request.attempt,
    )
    return digest(asked, 32)


def was_redacted(attempt: Json) -> bool:
    """Whether the stored reply is not what the model said, so that no check may score it again."""
    artifacts = attempt["artifacts"]
    if artifacts["calls"] and "redacted" in artifacts["calls"][0]:
        return bool(artifacts["calls"][0]["redacted"])
    # The first release redacted HTTP replies without a note of it.
    return artifacts["mode"] == "native" and REDACTED in dumps([attempt["output"], artifacts["tool_calls"]])


def _replies(attempt: Json) -> Iterator[tuple[str, Response]]:
    artifacts = attempt["artifacts"] or {"calls": []}
    for call in artifacts["calls"]:
        if call["role"] == "judge":
            reply = call
        elif was_redacted(attempt):
            continue
        else:
            reply = {**attempt, **artifacts}  # The model's reply is the attempt itself.
            if not (reply["tool_calls"] or reply.get("tools_reported")):
                del reply["tool_calls"]
        if call["key"] and isinstance(reply.get("output"), str):
            yield call["key"], Response(**{key: reply[key] for key in Response.__dataclass_fields__ if key in reply})


class Recording:
    """Only an index is held in memory. Replies are read from the run when they are wanted."""

    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        self._by_case: dict[str, int] = {}
        self._by_key: dict[str, int] = {}
        for position, result in enumerate(run.results):
            self._by_case[result["test_case_id"]] = position
            for attempt in attempts_of(result):
                if attempt["artifacts"] is None:
                    raise invalid("That run was exported with --no-include-output, so it has no calls to reuse.")
                self._by_key.update((call["key"], position) for call in attempt["artifacts"]["calls"][:1])

    def replies(self, case_id: str, number: int, key: str | None) -> Recorded:
        """What an attempt may reuse. The same case comes last and wins, so twins with one input each get their own."""
        found: Recorded = {}
        for position in dict.fromkeys((self._by_key.get(key or ""), self._by_case.get(case_id))):
            for attempt in attempts_of(self._run.results[position]) if position is not None else ():
                if attempt.get("attempt", 1) == number:
                    replies = list(_replies(attempt))
                    found |= {key: [reply for other, reply in replies if other == key] for key, _ in replies}
        return found
