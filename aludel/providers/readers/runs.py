"""Read a list of messages as one run of an app: its answer, and all else that it produced."""

from collections.abc import Sequence

from ...core.calls import Message as RequestMessage
from ...core.calls import Produced
from ...core.errors import NotMeasured
from ...core.templates import last_user_text
from ..codecs.shared import Reply, produced_message
from ..pricing import Usage, sum_if_known, total
from .messages import Message, ToolUse

NAME_THE_ANSWER = "name the answer's place in the provider's 'output' path, or return just the answer"


def read_run(messages: Sequence[Message], request: Sequence[RequestMessage] = ()) -> Reply:
    """The reply that these messages give to a request. With no request, every assistant message was produced."""
    orphans = _attach_results(messages)
    tries, produced = _after_the_request(messages, request)
    replies = [message for message in produced if message.role == "assistant"]
    if not replies:
        raise NotMeasured("invalid_response", f"The messages have no reply after the request; {NAME_THE_ANSWER}")
    answer = next((reply.text for reply in reversed(replies) if reply.phase != "commentary"), None)
    if produced[-1].role == "tool" and produced[-1].is_langchains:  # A tool with ``return_direct`` ends the run.
        answer = produced[-1].text
    calls = [call for reply in replies for call in reply.calls]
    reply = Reply(answer, calls, replies[-1].finish_reason, _total_usage(replies))
    if all(one.cost is not None for one in replies if one.usage.input is not None):
        reply = reply._replace(cost=total(one.cost for one in replies))
    if any(message.is_summary for message in produced):  # What it replaced may have made any calls.
        reply = reply._replace(tool_calls=None, usage=Usage(), cost=None)
    said = []
    for one in [*tries, *replies]:
        said += [produced_message(one.text, one.calls), *one.other_choices]
    may_omit_calls = any(id(message) in orphans for message in produced)
    if len(said) == 1 and replies[0].text == answer and not may_omit_calls:
        return reply
    return reply._replace(produced=Produced(said, may_omit_calls=may_omit_calls))


def _after_the_request(
    messages: Sequence[Message], request: Sequence[RequestMessage]
) -> tuple[list[Message], Sequence[Message]]:
    """The replies of any earlier tries, and the messages after the request.

    If the question stands more often in a row than in the request, the app has tried again, or its thread was asked
    the same just before. The messages do not tell which, so only checks that forbid something read the earlier replies.
    """
    question = last_user_text(request).strip()
    if question and (positions := _last_repeats(question, messages)):
        asked = [Message(one["role"], str(one.get("content"))) for one in request]
        of_the_request = positions[: len(_last_repeats(question, asked))]
        tries = [message for message in messages[of_the_request[-1] : positions[-1]] if message.role == "assistant"]
        return tries, messages[positions[-1] + 1 :]
    # The app has reworded the question or left it out, so only the request's own replies can be told apart.
    earlier = [(one["content"], len(one.get("tool_calls", ()))) for one in request if one["role"] == "assistant"]
    produced = []
    for message in messages[:-1]:
        if message.role == "assistant" and earlier[:1] == [(message.text or "", len(message.uses))]:
            del earlier[0]
        else:
            produced.append(message)
    return [], [*produced, *messages[-1:]]


def _last_repeats(question: str, messages: Sequence[Message]) -> list[int]:
    """The positions at which the question was last asked, once or several times in a row.

    Another question that got a reply ends the row. What comes before it is the history of a thread.
    """
    positions: list[int] = []
    for position, message in reversed(list(enumerate(messages))):
        if message.role != "user":
            continue
        if (message.text or "").strip() == question:
            positions.insert(0, position)
        elif positions and messages[position + 1].role == "assistant":
            break
    return positions


def _attach_results(messages: Sequence[Message]) -> set[int]:
    """Give each call the result that follows it. Ids may be missing or used twice, so each call takes only one.

    Return the ``id`` of each result that follows no call.
    """
    orphans = set()
    waiting: list[ToolUse] = []
    for message in messages:
        waiting[:0] = [use for use in message.uses if use.needs_result]  # The latest reply is answered first.
        if message.role != "tool":
            continue
        fitting = [use for use in waiting if use.id is not None and use.id == message.call_id]
        if not fitting:
            without_ids = [use for use in waiting if use.id is None or message.call_id is None]
            fitting = [use for use in without_ids if message.name in (None, use.call["name"])]
        if fitting:
            waiting = [use for use in waiting if use is not fitting[0]]
            fitting[0].has_result = True
            if message.result is not None:
                fitting[0].call["result"] = message.result
        else:
            orphans.add(id(message))
    return orphans


def _total_usage(replies: Sequence[Message]) -> Usage:
    """The tokens of all these replies. They are unknown if one lacks them; some SDKs write that as two zeros."""
    counts = [reply.usage for reply in replies if reply.phase != "commentary" or reply.usage.input]
    if any(not (one.input or one.output) for one in counts):
        return Usage()
    return Usage(*(sum_if_known(list(column)) for column in zip(*counts, strict=True)))
