"""Find the answer in a row of a log, whether it has keys of its own or ends a transcript."""

from ..core import Json, templates, values
from ..core.errors import invalid
from ..providers import recorded


def take_answer(row: Json, messages: list[Json] | None) -> Json:
    """The logged answer, as it is stored. If that is the last of the row's ``messages``, it is removed from them."""
    logged = {**row.get("recorded", {}), **recorded.check(row)}
    if messages and "input" not in row:
        has_own_calls = row.get("tool_calls") or row.get("recorded", {}).get("tool_calls")
        if messages[-1]["role"] == "assistant" and "recorded" not in row:  # In an export, it has been moved already.
            _move_last_reply(messages, logged)
        elif not has_own_calls and (calls := _latest_calls(messages)):
            logged["tool_calls"] = calls + logged.get("tool_calls", [])
    # With no calls logged, no check of tools can pass anyway.
    if "tool_calls" in logged and "output" in row and logged["output"] == values.as_text(row["output"]):
        recorded.refuse_calls_in(row["output"])
    if "turns" in row:
        raise invalid("this case cannot have 'turns' as well; give a log 'messages'.", row, "turns")
    if not (logged or messages or "input" in row):
        logged["error"] = None  # An empty record would not tell that this is a log's row, which needs no input.
    return logged


def _move_last_reply(messages: list[Json], logged: Json) -> None:
    """Take the assistant's last message out of a transcript, and make it the logged answer."""
    if not logged.get("tool_calls"):
        logged["tool_calls"] = _latest_calls(messages)
    logged.setdefault("output", templates.fill(messages.pop()["content"], {}))
    if any(one["role"] == "assistant" for one in messages):
        logged["is_transcript"] = True


def _latest_calls(messages: list[Json]) -> list[Json]:
    """The calls in a log's conversation since the user last spoke, each with its tool's result if that is there."""
    calls: list[Json] = []
    by_id: dict[str, list[Json]] = {}
    for message in messages:
        if message["role"] == "tool":
            by_id[message["tool_call_id"]].pop(0)["result"] = templates.fill(message["content"], {})
            continue
        by_id = {}
        if message["role"] == "user":
            calls = []
        for call in message.get("tool_calls", ()):
            calls.append({key: value for key, value in call.items() if key != "id"})
            by_id.setdefault(call["id"], []).append(calls[-1])
    return calls
