"""A case as a conversation: the request for each turn, and who speaks for the user."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from ..core import values
from ..core.calls import Document
from ..core.errors import NotMeasured
from ..core.results import CheckResult, Evaluator
from ..metrics.extraction import without_thinking
from ..metrics.judges.access import Judges
from ..metrics.judges.base import Ask
from ..metrics.replies import is_blocked
from ..providers.client import Request
from ..records import rendering
from ..records.cases import StoredCase
from ..records.results import Turn
from ..records.runs import RunPrompt

if TYPE_CHECKING:
    from ..metrics.judges.simulated_user import SimulatedUser


def _reply_in(turn: Turn) -> str:
    """No tool was run, so a vendor would refuse the calls as such. Where there is no text, they stand as text."""
    calls = [{"name": call["name"], "arguments": call["arguments"]} for call in turn.tool_calls]
    return "[blocked]" if is_blocked(turn.finish_reason) else turn.output or values.as_text(calls)


def request_for(
    prompt: RunPrompt,
    case: StoredCase,
    documents: Sequence[Document],
    number: int = 1,
    earlier: Sequence[Turn] = (),
    said: str | None = None,
) -> Request:
    """The request of an attempt, for the turn that follows the ``earlier`` ones. The user has ``said`` its text."""
    variables = case.variables
    if case.turns:
        said = case.turns[len(earlier)]["input"] if said is None else said
        spoken = replace(case, turns=[case.turns[0], {"input": said}])
        messages, (_, question) = rendering.render_turns(prompt.template, prompt.system, spoken)
        for turn in earlier:
            messages += [{"role": "user", "content": turn.input}, {"role": "assistant", "content": _reply_in(turn)}]
        messages.append(question)
        variables = {**variables, "input": said}
    else:
        messages = rendering.render_case(prompt.template, prompt.system, case)
    return Request(
        messages, variables=variables, documents=documents, metadata=case.metadata, attempt=number, case_id=case.id
    )


class User:
    """Says a case's ``turns``, and then lets its simulated user go on, if it has one."""

    def __init__(self, case: StoredCase, judges: Judges) -> None:
        self._script = [turn["input"] for turn in case.turns]
        self._simulated = cast("SimulatedUser | None", case.simulated_user)
        self._judges, self._evaluator = judges, Evaluator("completed", 0.0)
        self._said: list[str] = []
        self.result: CheckResult | None = None  # Whether the simulated user was done, once the conversation is over.

    def next_message(self, turns: Sequence[Turn]) -> str | None:
        """What the user says after these turns; ``None`` ends the conversation."""
        text = self._script[len(turns)] if len(turns) < len(self._script) else None
        if self._simulated and not text:
            text = self._simulate(self._simulated, turns)
        self._said.append(text or "")
        return text

    def _simulate(self, user: "SimulatedUser", turns: Sequence[Turn]) -> str | None:
        conversation = []
        for said, turn in zip(self._said, turns, strict=True):
            reply = without_thinking(turn.output or "")
            conversation += [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]
        try:
            text = user.next_message(conversation, Ask(user, self._judges, self._evaluator))
        except NotMeasured as failure:
            raise NotMeasured(failure.kind, f"The simulated user failed: {failure.message}", failure.detail) from None
        if text is None:
            reason = f"The user was done after turn {len(turns)}"
            self.result = CheckResult(user.type, True, 100.0, reason, {}, self._evaluator)
        elif len(turns) >= user.max_turns:
            reason = f"The user was not done after turn {len(turns)}; if the task takes longer, raise max_turns"
            self.result = CheckResult(user.type, False, 0.0, reason, {}, self._evaluator)
        return None if self.result else text
