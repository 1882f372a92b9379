"""The ``json_schema`` metric. The ``jsonschema`` package decides, but for the keywords that it gets wrong."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import Any

from ..errors import NotMeasured, invalid, require
from ..errors.safe_text import flatten, quote
from ..inputs import values
from ..inputs.paths import MISSING
from ..records import Json
from ..records.cases import Context
from .base import Metric, Outcome, Services, binary
from .extraction import parse
from .patterns import search
from .schema_checks import matches, prepare
from .structured import not_json

MAX_CHARACTERS, MAX_UNIQUE_ITEMS = 2**20, 1000
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_LABEL = r"[^\W_](?:[\w-]{0,61}[^\W_])?"
_ADDRESS = rf'(?:{_ATOM}(?:\.{_ATOM})*|"(?:[^"\\\r\n]|\\.)*")@(?:{_LABEL}(?:\.{_LABEL})*|\[(?:IPv6:)?[\dA-Fa-f:.]+\])'


def _formats(jsonschema: Any, kind: Any) -> Any:
    """The package's formats. Its own test of an address is that it holds an @."""

    def is_address(value: Any, flags: int = 0) -> bool:
        return not isinstance(value, str) or (len(value) <= 254 and re.fullmatch(_ADDRESS, value, flags) is not None)

    formats = jsonschema.FormatChecker(())
    formats.checkers = jsonschema.Draft202012Validator.FORMAT_CHECKER.checkers | kind.FORMAT_CHECKER.checkers
    formats.checks("idn-email")(is_address)
    formats.checks("email")(lambda value: is_address(value, re.ASCII))
    return formats


def _own_keywords(kind: Any, broken: type[Exception], key_patterns: list[str]) -> Json:
    """The keywords that the package takes in Python's sense, or without a limit."""

    def pattern(validator: Any, wanted: str, value: Any, schema: Json) -> Iterator[Any]:
        if isinstance(value, str) and not matches(wanted, value):
            yield broken("no match")

    def pattern_properties(validator: Any, wanted: Json, value: Any, schema: Json) -> Iterator[Any]:
        for key, one in product(value if isinstance(value, dict) else (), wanted):
            if matches(one, key):
                yield from validator.descend(value[key], wanted[one], path=key, schema_path=one)

    def additional(validator: Any, wanted: Any, value: Any, schema: Json) -> Any:
        pairs = product(value if isinstance(value, dict) else (), schema.get("patternProperties", ()))
        named = {**schema.get("properties", {}), **{key: True for key, one in pairs if matches(one, key)}}
        return kind.VALIDATORS["additionalProperties"](validator, wanted, value, {"properties": named})

    def unevaluated(validator: Any, wanted: Any, value: Any, schema: Json) -> Any:
        for key, one in product(value if isinstance(value, dict) else (), key_patterns):
            if matches(one, key) != search(one, key):  # The package will search with ``re``.
                raise invalid("unevaluatedProperties cannot judge a key of this output; use additionalProperties.")
        return kind.VALIDATORS["unevaluatedProperties"](validator, wanted, value, schema)

    def multiple_of(validator: Any, wanted: float, value: Any, schema: Json) -> Iterator[Any]:
        if type(value) in (int, float) and (abs(value) == math.inf or Fraction(repr(value)) % Fraction(repr(wanted))):
            yield broken(f"{value} is not a multiple of {wanted}")

    def unique_items(validator: Any, wanted: bool, value: Any, schema: Json) -> Any:
        is_long = wanted and isinstance(value, list) and len(value) > MAX_UNIQUE_ITEMS
        if is_long and set(map(type, value)) not in ({str}, {int}):  # What cannot be sorted is compared pair by pair.
            raise NotMeasured("resource_limit", f"uniqueItems takes at most {MAX_UNIQUE_ITEMS:,} objects")
        return kind.VALIDATORS["uniqueItems"](validator, wanted, value, schema)

    return {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional,
        "unevaluatedProperties": unevaluated,
        "multipleOf": multiple_of,
        "uniqueItems": unique_items,
    }


@lru_cache(maxsize=64)
def _validator(text: str) -> Any:
    jsonschema, schema = require("jsonschema", "json_schema", "jsonschema"), json.loads(text)
    kind = jsonschema.Draft202012Validator
    if "$schema" in schema:
        kind = jsonschema.validators.validator_for({"$schema": str(schema["$schema"])}, default=None)
    if kind is None:
        raise invalid(f"the schema's $schema, {quote(schema['$schema'])}, is unknown; correct it, or leave it out.")
    schema.pop("$schema", None)
    formats = _formats(jsonschema, kind)
    key_patterns = prepare(schema, kind, formats)
    bounded = jsonschema.validators.extend(kind, _own_keywords(kind, jsonschema.ValidationError, key_patterns))
    nowhere = require("referencing", "json_schema", "-U jsonschema").Registry()  # Otherwise it would fetch references.
    return bounded(schema, registry=nowhere, format_checker=formats)


def _schema(value: Any, what: str) -> Any:
    schema = values.as_data(values.mapping(value, what))
    _validator(json.dumps(schema))
    return schema


def json_schema(context: Context, assertion: Json, services: Services) -> Outcome:
    if len(context.output) > MAX_CHARACTERS:
        raise NotMeasured("resource_limit", f"Output is over the json_schema limit of {MAX_CHARACTERS:,} characters")
    actual = parse(context.output, assertion.get("extract", False))
    if actual is MISSING:
        return not_json(context, assertion)
    unresolvable = require("referencing.exceptions", "json_schema", "-U jsonschema").Unresolvable
    try:
        error = next(_validator(json.dumps(assertion["schema"])).iter_errors(actual), None)
    except (unresolvable, RecursionError):
        raise invalid("the schema has a $ref that leads nowhere, or in a circle; correct it.") from None
    if error is None:
        return binary(True, "Output fits the schema")
    # The path in the output and the package's own message may hold model text; the path in the schema cannot.
    reason = f"Output breaks the schema at {flatten('/'.join(map(str, error.absolute_schema_path)) or '/', 200)}"
    if error.validator == "required" and isinstance(error.validator_value, list):
        reason += f": it lacks {quote(next(key for key in error.validator_value if key not in error.instance))}"
    return Outcome(False, 0.0, reason, {"path": error.json_path, "message": error.message[:1000]})


METRICS = {
    "json_schema": Metric(
        json_schema, {"schema": _schema, "extract": values.flag}, ("schema",), files={"schema": "data"}
    )
}
