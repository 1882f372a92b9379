"""Turn a prompt and a case into messages."""

from collections.abc import Sequence

from ..core import Json
from ..core.templates import DEFAULT_TEMPLATE, fill, names
from .cases import StoredCase


def render_case(template: str, system: str | None, case: StoredCase) -> list[Json]:
    """All the messages that a case sends, without the replies to its turns."""
    if case.turns:
        opening, questions = render_turns(template, system, case)
        return opening + questions
    if "input" not in case.variables and case.recorded and template == DEFAULT_TEMPLATE and not case.messages:
        return render("", system, case.variables)  # A log need not say what was asked.
    return render(template, system, case.variables, case.messages)


def render(template: str, system: str | None, variables: Json, turns: Sequence[Json] = ()) -> list[Json]:
    """The messages for some variables. Where earlier ``turns`` are given, the template joins the system message."""
    if not (turns or system):
        return [{"role": "user", "content": fill(template, variables)}]
    instructions = [system] if system else []
    if turns and template != DEFAULT_TEMPLATE:
        instructions.append(template)
    messages = [{"role": "system", "content": "\n\n".join(instructions)}] if instructions else []
    messages += turns or [{"role": "user", "content": template}]
    return [{**message, "content": fill(message["content"], variables)} for message in messages]


def render_turns(template: str, system: str | None, case: StoredCase) -> tuple[list[Json], list[Json]]:
    """For a case with ``turns``: the messages that come before them, and the user's message of each.

    A template that uses ``{{input}}`` wraps each turn, and any other joins the system message.
    """
    wraps = "input" in names(template)
    each = [{**case.variables, "input": turn["input"]} for turn in case.turns]
    messages = [*case.messages, {"role": "user", "content": DEFAULT_TEMPLATE}]
    opening = render(DEFAULT_TEMPLATE if wraps else template, system, each[0], messages)[:-1]
    return opening, [{"role": "user", "content": fill(template, one) if wraps else one["input"]} for one in each]
