"""Find the answer in a row of a log, whether it has keys of its own or is a whole conversation."""

from ..core import Json, values
from ..core.errors import invalid
from ..providers import recorded
from ..providers.codecs.shared import produced_message
from ..providers.readers.messages import Message
from ..providers.readers.runs import read_run


def take_answer(row: Json, messages: list[Message] | None) -> Json:
    """The logged answer, as it is stored. If it is among the row's ``messages``, they are cut off before it."""
    logged = {**row.get("recorded", {}), **recorded.check(row, _request(row, messages or []))}
    if messages and "input" not in row and "recorded" not in row:  # In an export, it has been taken already.
        if messages[-1].role == "assistant" or not ("output" in logged or logged.get("context")):
            _take_run(messages, logged)
        else:
            if not row.get("tool_calls") and (calls := _latest_calls(messages)):
                logged["tool_calls"] = calls + logged.get("tool_calls", [])
            if said := [produced_message(one.text, []) for one in messages if one.role == "assistant" and one.text]:
                logged["output_messages"] = said + logged.get("output_messages", [])
    # With no calls logged, no check of tools can pass anyway.
    if "tool_calls" in logged and "output" in row and logged["output"] == values.as_text(row["output"]):
        recorded.refuse_calls_in(row["output"])
    if "turns" in row:
        hint = "run it with your app as the provider, or give the logged conversation as 'messages'"
        raise invalid(f"a log cannot answer 'turns' or a simulated 'user'; {hint}.", row, "turns")
    if not (logged or messages or "input" in row):
        logged["error"] = None  # An empty record would not tell that this is a log's row, which needs no input.
    return logged


def _request(row: Json, messages: list[Message]) -> list[Json]:
    """What the app was asked. The row's ``input`` is the last user message."""
    asked = [{"role": message.role, "content": message.text or ""} for message in messages]
    if not isinstance(row.get("input"), str):
        return asked
    if messages and messages[-1].role == "user":
        asked.pop()
    return [*asked, {"role": "user", "content": row["input"]}]


def _take_run(messages: list[Message], logged: Json) -> None:
    """Read a conversation in which the app produced every assistant message. Its last one is the answer."""
    positions = [position for position, message in enumerate(messages) if message.role == "assistant"]
    if positions:
        run = recorded.stored_form(read_run(messages).as_response())
        if "tool_calls" in run and not logged.get("tool_calls"):
            logged["tool_calls"] = run["tool_calls"]
        for key in run.keys() - {"tool_calls", "cache_read_tokens", "cache_write_tokens"}:
            logged.setdefault(key, run[key])
        del messages[positions[-1] :]


def _latest_calls(messages: list[Message]) -> list[Json]:
    """The calls since the user last spoke, in a conversation whose answer is logged apart."""
    start = max((position for position, message in enumerate(messages) if message.role == "user"), default=0)
    if not any(message.uses for message in messages[start:]):
        return []
    return [dict(call) for call in read_run(messages[start:]).tool_calls or ()]
