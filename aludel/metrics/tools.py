"""``ToolCall`` and ``ToolSequence``: which tools an agent called, with what, and in what order."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal

from ..core import Json, templates, values
from ..core.calls import ToolCall as Call
from ..core.context import Context
from ..core.errors import NotMeasured, invalid
from ..core.paths import MISSING
from ..core.safe_text import plural, quote
from ..core.tool_calls import ARGUMENT_KEYS, read_tool_calls
from .base import Check, Filler, Outcome, failed, passed
from .json_compare import covers
from .needles import fill_needles
from .pairing import best_pairs


def _is_argument(wanted: Any, actual: Any, variables: Mapping[str, Any]) -> bool:
    """Whether an argument has all that is wanted. Filled text also matches the JSON value that it spells."""
    if isinstance(wanted, dict) and isinstance(actual, dict) and wanted.keys() <= actual.keys():
        return all(_is_argument(wanted[key], actual[key], variables) for key in wanted)
    if isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        return all(_is_argument(*pair, variables) for pair in zip(wanted, actual, strict=True))
    if not isinstance(wanted, str) or "{{" not in wanted:
        return covers(wanted, actual)
    text = templates.fill(wanted, variables)
    if actual in (text, text.strip()):
        return True
    try:
        return covers(json.loads(text.lower() if text in ("TRUE", "FALSE", "True", "False") else text), actual)
    except (ValueError, RecursionError):
        return False


def _has_arguments(actual: Any, wanted: Json, variables: Mapping[str, Any]) -> bool:
    if not isinstance(actual, dict):
        return not wanted
    return all(_is_argument(value, actual.get(key, MISSING), variables) for key, value in wanted.items())


def _may_be_forbidden(actual: Any, wanted: Any, variables: Mapping[str, Any]) -> bool:
    """Whether an argument could be the forbidden one: a list may hold more, and a tool may take "7" for 7."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(key in actual and _may_be_forbidden(actual[key], wanted[key], variables) for key in wanted)
    if wanted and isinstance(wanted, list) and isinstance(actual, list):
        return all(any(_may_be_forbidden(item, one, variables) for item in actual) for one in wanted)
    if isinstance(wanted, (dict, list)) and isinstance(actual, str):  # Models also write an object as JSON text.
        with suppress(ValueError, RecursionError):
            return _may_be_forbidden(json.loads(actual), wanted, variables)
    return _is_argument(wanted, actual, variables) or values.as_text(wanted) == values.as_text(actual)


def calls_made(context: Context, needs_all: bool) -> list[Call]:
    """The calls of the whole run. A check that forbids some ``needs_all`` of them to be known."""
    calls, produced = context.execution.get("tool_calls"), context.execution.get("produced")
    if calls is None:  # Otherwise "times: 0" would pass on a bare string, which says nothing about tools.
        message = (
            "Nothing says which tools were called; report them, with [] for none: in Response(tool_calls=...), a "
            "log's tool_calls, the provider's 'tool_calls' path, or Context(execution={'tool_calls': ...})"
        )
        raise NotMeasured("missing_evidence", message)
    if needs_all and produced and produced.may_omit_calls:
        message = "The reply may not show every call; return the list of all messages, even of one, or set 'tool_calls'"
        raise NotMeasured("missing_evidence", message)
    made = read_tool_calls(calls)
    return [*made, *produced.other_calls(made)] if needs_all and produced else made


def _is_named(call: Call, name: str, is_forbidden: bool) -> bool:
    """A forbidden name matches in any letter case, since some frameworks run the tool all the same."""
    return call["name"].casefold() == name.casefold() if is_forbidden else call["name"] == name


def _arguments_of(call: Call, is_forbidden: bool) -> Any:
    """Unknown arguments cannot show that forbidden ones were not used."""
    if is_forbidden and call.get("arguments_unknown"):
        message = "A call to the tool has no 'arguments'; report them, with {} for none, or forbid it by its name alone"
        raise NotMeasured("missing_evidence", message)
    return call["arguments"]


def _named(name: str, variables: Mapping[str, Any]) -> str:
    """A tool's name for a reason, unless it may have come from a variable, which is data."""
    for text in (values.as_text(value).strip() for value in variables.values()):
        is_a_part = text == name or (len(text) > 2 and text in name)
        if is_a_part or (text.startswith("[") and name in text):
            return "(named in a variable)"
    return quote(name)


def _try_filling(value: Any, variables: Mapping[str, Any]) -> Any:
    """Refuse an unknown variable now. The check fills the arguments itself, since "7" from a cell must match 7."""
    templates.fill(value, variables)
    return value


Fits = Callable[[int, int], bool]  # Whether the wanted call at one position is the call made at another.


def _in_order(wanted: int, made: int, fits: Fits) -> int | None:
    later = iter(range(made))
    return next((want for want in range(wanted) if not any(fits(want, call) for call in later)), None)


def _exact(wanted: int, made: int, fits: Fits) -> int | None:
    return next((want for want in range(wanted) if want >= made or not fits(want, want)), None)


def _any(wanted: int, made: int, fits: Fits) -> int | None:
    pairs = best_pairs(wanted, made, fits)
    return next((want for want in range(wanted) if want not in pairs or not fits(want, pairs[want])), None)


# Each gives the position of the first wanted call that it misses, and says how.
_ORDERS = {
    "in_order": (_in_order, "was not made after those before it"),
    "exact": (_exact, "was not made at that place"),
    "any": (_any, "was not made"),
}


def _call(value: Any, what: str) -> Json:
    if not isinstance(value, Mapping):
        return {"name": values.label(value, f"each of {what}")}
    key = next((key for key in ARGUMENT_KEYS if key in value), "arguments")
    call = {"name": values.label(values.mapping(value, "a call", ("name", key)).get("name"), "a call's 'name'")}
    if key in value:
        call["arguments"] = values.json_object(value[key], "a call's 'arguments'")
    return call


def _fill_calls(calls: Any, variables: Mapping[str, Any]) -> Any:
    """Fill the wanted calls, except for their arguments, which the check fills itself."""
    filled = templates.fill(calls, variables)
    if not isinstance(calls, (list, tuple)):  # One placeholder, for a whole list.
        name = templates.sole_name(calls)
        if isinstance(variables.get(name), values.Cell):
            with suppress(ValueError, RecursionError):
                return templates.literal(json.loads(variables[name]))
        return templates.literal(variables.get(name, calls))
    return [
        {**new, "arguments": old["arguments"]} if isinstance(old, Mapping) and "arguments" in old else new
        for old, new in zip(calls, filled, strict=True)
    ]


def _read_calls(value: Any, what: str) -> list[Json]:
    return [_call(call, what) for call in values.sequence(value, what)]


def _read_names(value: Any, what: str) -> list[str]:
    return [values.label(name, f"each of {what}") for name in values.sequence(value, what)]


class ToolCall(Check):
    """Pass when the tool was called. With ``times=0``, pass when it was not.

    Attributes:
        name: The tool's name.
        arguments: Count only the calls that have at least these arguments.
        times: How often exactly; by default at least once.
    """

    type = "tool_call"
    fillers: ClassVar[Mapping[str, Filler]] = {"name": templates.fill, "arguments": _try_filling}
    reads_tool_calls = True

    name: Annotated[str, values.label]
    _: KW_ONLY
    arguments: Annotated[Mapping[str, Any] | None, values.json_object] = None
    times: Annotated[int | None, values.integer] = None

    @property
    def reads_text(self) -> bool:
        return False

    @property
    def forbids(self) -> bool:
        return (self.times == 0) != self.negate

    @property
    def forbidden_tool(self) -> str | None:
        return self.name if self.forbids else None

    def score(self, context: Context) -> Outcome:
        made = calls_made(context, self.forbids)
        wanted, variables, forbids = dict(self.arguments or {}), context.variables, self.forbids
        named = [_arguments_of(call, forbids and bool(wanted)) for call in made if _is_named(call, self.name, forbids)]
        if wanted and (self.times == 0 or (self.times is None and self.negate)):
            count = sum(not isinstance(one, dict) or _may_be_forbidden(one, wanted, variables) for one in named)
        else:
            count = sum(_has_arguments(one, wanted, variables) for one in named)
        reason = f"The tool {_named(self.name, variables)} was called {plural(count, 'time')}"
        if count < len(named):
            reason += f" with these arguments and {plural(len(named) - count, 'time')} with others"
        if self.times is None:
            is_met, reason = count > 0, f"{reason}; expected at least 1"
        else:
            is_met, reason = count == self.times, f"{reason}; expected {self.times}"
        return passed(reason) if is_met else failed(reason)


class ToolSequence(Check):
    """Pass when these calls were made, and none to a tool outside ``only``.

    Attributes:
        calls: Each a tool's name, or a mapping with its ``name`` and ``arguments``.
        order: ``in_order`` allows other calls between them, ``exact`` allows none, and with ``any`` the order is free.
        only: The names of all the tools that may be called.
    """

    type = "tool_sequence"
    fillers: ClassVar[Mapping[str, Filler]] = {"calls": _fill_calls, "only": fill_needles}
    reads_tool_calls = True

    calls: Annotated[Sequence[str | Mapping[str, Any]] | None, _read_calls] = None
    _: KW_ONLY
    order: Annotated[Literal["in_order", "exact", "any"], values.one_of(_ORDERS)] = "in_order"
    only: Annotated[Sequence[str] | None, _read_names] = None

    def validate(self) -> None:
        if not (self.calls or self.only is not None or (self.calls is not None and self.order == "exact")):
            raise invalid("tool_sequence would check nothing; give it some 'calls', or 'only'.")
        if self.order == "any" or "order" not in self.keys:
            self.refuse_negated_list(self.calls or (), "use 'only', or forbid one 'order' by stating it")

    @property
    def reads_text(self) -> bool:
        return False

    @property
    def forbids(self) -> bool:
        return self.negate or self.only is not None or not self.calls

    def score(self, context: Context) -> Outcome:
        made, wanted = calls_made(context, self.forbids), self.keys.get("calls", [])
        for position, call in enumerate(made, 1):
            if self.only is not None and call["name"] not in self.only:  # The model may have made that name up.
                return failed(f"Call {position} of {len(made)} is to a tool that is not in 'only'")
        if wanted and not self.negate:  # Only the answer's own calls can be the wanted ones.
            made = calls_made(context, needs_all=False)

        def fits(want: int, call: int) -> bool:
            if not _is_named(made[call], wanted[want]["name"], self.negate):
                return False
            arguments = wanted[want].get("arguments", {})
            actual = _arguments_of(made[call], self.negate and bool(arguments))
            return _has_arguments(actual, arguments, context.variables)

        first_miss, how = _ORDERS[self.order]
        total = len(made)
        if self.order == "any":  # Only calls to the wanted tools count towards the limit on pairs.
            names = {call["name"].casefold() for call in wanted}
            made = [call for call in made if call["name"].casefold() in names]
        missed = first_miss(len(wanted), len(made), fits)
        if missed is not None:
            name = wanted[missed]["name"]
            with_arguments = " with its arguments" if "arguments" in wanted[missed] else ""
            what = f"Call {missed + 1} of {len(wanted)}, to {_named(name, context.variables)}{with_arguments},"
            is_named = any(call["name"] == name for call in made)
            if with_arguments and is_named and not any(fits(missed, call) for call in range(len(made))):
                how = "was not made, though one with other arguments was"
            return failed(f"{what} {how}; there were {plural(total, 'call')}")
        if self.order == "exact" and len(made) > len(wanted):
            return failed(f"There were {plural(len(made), 'call')}; expected exactly {len(wanted)}")
        return passed("The tools were called as expected")
