"""The ``json_schema`` metric. The ``jsonschema`` package decides; this module keeps it from passing unchecked."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..errors import NotMeasured, invalid, require
from ..errors.safe_text import flatten, nearest, quote
from ..inputs import values
from ..inputs.paths import MISSING
from ..records import Json
from ..records.cases import Context
from .base import Metric, Outcome, Services, binary
from .extraction import parse
from .patterns import search
from .structured import not_json

MAX_CHARACTERS, MAX_UNIQUE_ITEMS = 2**20, 1000
_FORMATS_OF_AN_EXTRA = "date-time time duration hostname idn-hostname uri uri-reference iri iri-reference uri-template"
_OTHER_KEYWORDS = "title description default examples definitions then else minContains maxContains $defs $id $schema"


def _parts(resource: Any) -> Iterator[Json]:
    """A schema, and every schema in it."""
    if isinstance(resource.contents, dict):
        yield resource.contents
    for inner in resource.subresources():
        yield from _parts(inner)


def _refuse_what_is_ignored(schema: Json, kind: Any) -> None:
    referencing = require("referencing.jsonschema", "json_schema", "-U jsonschema")
    parts = list(_parts(referencing.specification_with(kind.ID_OF(kind.META_SCHEMA)).create_resource(schema)))
    known = [*kind.VALIDATORS, *_OTHER_KEYWORDS.split()]
    for part in parts:
        for key in part:
            if key not in known and (meant := nearest(key, known, 0.85)):
                raise invalid(f"the schema has the unknown keyword {quote(key)}; did you mean {quote(meant)}?")
        if part.get("format") in _FORMATS_OF_AN_EXTRA.split() and part["format"] not in kind.FORMAT_CHECKER.checkers:
            cure = "run: pip install 'jsonschema[format-nongpl]'"
            raise NotMeasured("missing_dependency", f"the format {quote(part['format'])} needs more packages; {cure}")
        if not str(part.get("$ref", "#")).startswith("#") and not any("$id" in one for one in parts[1:]):
            raise invalid(f"the schema refers to {quote(part['$ref'])}, which is never fetched; put it under $defs.")


@lru_cache(maxsize=64)
def _validator(text: str) -> Any:
    jsonschema, schema = require("jsonschema", "json_schema", "jsonschema"), json.loads(text)
    kind = jsonschema.Draft202012Validator
    if "$schema" in schema:
        kind = jsonschema.validators.validator_for({"$schema": str(schema["$schema"])}, default=None)
    if kind is None:
        raise invalid(f"the schema's $schema, {quote(schema['$schema'])}, is unknown; correct it, or leave it out.")
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise invalid(f"the schema is not valid at {quote(error.json_path)}; correct it.") from None
    _refuse_what_is_ignored(schema, kind)

    def pattern(validator: Any, wanted: str, value: Any, schema: Json) -> Iterator[Any]:
        if isinstance(value, str) and not search(wanted, value):  # Within the limits that every pattern has.
            yield jsonschema.ValidationError("no match")

    def unique_items(validator: Any, wanted: bool, value: Any, schema: Json) -> Any:
        is_long = wanted and isinstance(value, list) and len(value) > MAX_UNIQUE_ITEMS
        if is_long and set(map(type, value)) not in ({str}, {int}):  # What cannot be sorted is compared pair by pair.
            raise NotMeasured("resource_limit", f"uniqueItems takes at most {MAX_UNIQUE_ITEMS:,} objects")
        return kind.VALIDATORS["uniqueItems"](validator, wanted, value, schema)

    bounded = jsonschema.validators.extend(kind, {"pattern": pattern, "uniqueItems": unique_items})
    nowhere = require("referencing", "json_schema", "-U jsonschema").Registry()  # Otherwise it would fetch references.
    return bounded(schema, registry=nowhere, format_checker=kind.FORMAT_CHECKER)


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
