"""A case as a conversation: the request for each turn, and the replies so far. A case without ``turns`` has one."""

from collections.abc import Sequence

from ..core import values
from ..core.calls import Document
from ..metrics.replies import is_blocked
from ..providers.client import Request
from ..records import rendering
from ..records.cases import StoredCase
from ..records.results import Turn
from ..records.runs import RunPrompt


def request_for(
    prompt: RunPrompt, case: StoredCase, documents: Sequence[Document], number: int = 1, earlier: Sequence[Turn] = ()
) -> Request:
    """The request of an attempt, for the turn that follows the ``earlier`` ones."""
    variables = case.variables
    if case.turns:
        messages, questions = rendering.render_turns(prompt.template, prompt.system, case)
        for question, turn in zip(questions, earlier, strict=False):
            # No tool was run, so a vendor would refuse the calls as such. Where there is no text, they stand as text.
            calls = [{"name": call["name"], "arguments": call["arguments"]} for call in turn.tool_calls]
            reply = "[blocked]" if is_blocked(turn.finish_reason) else turn.output or values.as_text(calls)
            messages += [question, {"role": "assistant", "content": reply}]
        messages.append(questions[len(earlier)])
        variables = {**variables, "input": case.turns[len(earlier)]["input"]}
    else:
        messages = rendering.render_case(prompt.template, prompt.system, case)
    return Request(
        messages, variables=variables, documents=documents, metadata=case.metadata, attempt=number, case_id=case.id
    )
