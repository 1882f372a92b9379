"""The ``tool_sequence`` metric: which tools an agent called, and in what order."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..errors import invalid
from ..errors.safe_text import plural, quote
from ..inputs import templates, values
from ..records import Json
from ..records.cases import Context
from .base import Metric, Outcome, Services, binary, refuse_negated_list
from .filling import fill_needles
from .pairing import best_pairs
from .tools import calls_made, has_arguments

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


def tool_sequence(context: Context, assertion: Json, services: Services) -> Outcome:
    made, wanted, order = calls_made(context), assertion.get("calls", []), assertion.get("order", "in_order")
    for position, call in enumerate(made, 1):
        if "only" in assertion and call["name"] not in assertion["only"]:  # Its name may be one that the model made up.
            return binary(False, f"Call {position} of {len(made)} is to a tool that is not in 'only'")

    def fits(want: int, call: int) -> bool:
        is_named = wanted[want]["name"] == made[call]["name"]
        return is_named and has_arguments(made[call]["arguments"], wanted[want].get("arguments", {}), context.variables)

    first_miss, how = _ORDERS[order]
    total = len(made)
    if order == "any":  # Only calls to the wanted tools count towards the limit on pairs.
        names = {call["name"] for call in wanted}
        made = [call for call in made if call["name"] in names]
    missed = first_miss(len(wanted), len(made), fits)
    if missed is not None:
        with_arguments = " with its arguments" if "arguments" in wanted[missed] else ""
        what = f"Call {missed + 1} of {len(wanted)}, to {quote(wanted[missed]['name'])}{with_arguments},"
        if with_arguments and not any(fits(missed, call) for call in range(len(made))):
            is_named = any(call["name"] == wanted[missed]["name"] for call in made)
            how = "was not made, though one with other arguments was" if is_named else how
        return binary(False, f"{what} {how}; there were {plural(total, 'call')}")
    if order == "exact" and len(made) > len(wanted):
        return binary(False, f"There were {plural(len(made), 'call')}; expected exactly {len(wanted)}")
    return binary(True, "The tools were called as expected")


def _call(value: Any, what: str) -> Json:
    if not isinstance(value, Mapping):
        return {"name": values.label(value, f"each of {what}")}
    call = {"name": values.label(values.mapping(value, "a call", ("name", "arguments")).get("name"), "a call's 'name'")}
    if "arguments" in value:
        call["arguments"] = values.as_data(values.mapping(value["arguments"], "a call's 'arguments'"))
    return call


def _fill_calls(calls: Any, variables: Mapping[str, Any]) -> Any:
    """As in ``tool_call``, arguments are only tried here, and filled by the check."""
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


def _checks_something(assertion: Json) -> None:
    is_exact = "calls" in assertion and assertion.get("order") == "exact"
    if not (assertion.get("calls") or "only" in assertion or is_exact):
        raise invalid("tool_sequence would check nothing; give it some 'calls', or 'only'.")
    if assertion.get("order", "any") == "any":
        refuse_negated_list(assertion, assertion.get("calls", ()), "use 'only', or forbid one 'order' by stating it")


METRICS = {
    "tool_sequence": Metric(
        tool_sequence,
        {
            "calls": lambda value, what: [_call(call, what) for call in values.sequence(value, what)],
            "order": values.one_of(_ORDERS),
            "only": lambda value, what: [
                values.label(name, f"each of {what}") for name in values.sequence(value, what)
            ],
        },
        whole=_checks_something,
        fills={"calls": _fill_calls, "only": fill_needles},
        reads_tool_calls=True,
        reads_text=lambda assertion: False,
    )
}
