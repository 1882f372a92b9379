"""``JsonSchema``. This folder can be left out of a copy.

The ``jsonschema`` package decides, except for the keywords that it gets wrong. A schema of which it would skip a part
is refused, and patterns get the meaning that the standard gives them.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import Annotated, Any, ClassVar, Literal

from ...core import Json, values
from ...core.context import Context
from ...core.errors import NotMeasured, invalid
from ...core.paths import MISSING
from ...core.safe_text import flatten, nearest, quote
from ...providers.import_paths import require
from ..base import Outcome, SourceCheck, passed
from ..extraction import parse
from ..patterns import search
from ..structured import not_json, source_text

_NOTES = (
    "title description default example examples deprecated readOnly writeOnly discriminator externalDocs xml "
    "markdownDescription enumNames propertyOrdering definitions id $defs $id $schema $comment $anchor $dynamicAnchor "
    "$recursiveAnchor $vocabulary"
).split()
_HOLD_SCHEMAS = (
    "items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties "
    "propertyNames if then else not allOf anyOf oneOf extends"
).split()
_NAME_SCHEMAS = "properties patternProperties dependentSchemas dependencies definitions $defs".split()
_KEYWORDS_OF = {  # Each acts only on values of its type.
    "object": "properties patternProperties additionalProperties propertyNames minProperties maxProperties",
    "array": "items prefixItems contains minItems maxItems uniqueItems",
    "string": "minLength maxLength pattern",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
}
_FORMATS_OF_AN_EXTRA = (
    "date-time time duration hostname idn-hostname uri uri-reference iri iri-reference uri-template json-pointer "
    "relative-json-pointer"
).split()

# What ECMA-262 means by each escape, as the inside of a class.
_CLASSES = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": "_A-Za-z0-9",
    r"\W": r"`\x00-/:-@\[-^{-\U0010ffff",
    r"\s": r" \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff\u2000-\u200a\t-\r",
}
_OUTSIDE_A_CLASS = {
    **{escape: f"[{inside}]" for escape, inside in _CLASSES.items()},
    r"\S": "[^" + _CLASSES[r"\s"] + "]",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    "[]": "(?!)",
    "[^]": r"[\s\S]",
    "(?<": "(?P<",
}
_ESCAPE = r"\\u\{[0-9A-Fa-f]+\}|\\c[A-Za-z]|\\k<\w+>|\\."


def _in_python(piece: str, table: dict[str, str]) -> str:
    if piece in table:
        return table[piece]
    if piece.startswith("["):
        return re.sub(_ESCAPE, lambda inner: _in_python(inner[0], _CLASSES), piece)
    if piece.startswith(r"\u{"):
        return rf"\U{int(piece[3:-1], 16):08x}"
    if piece.startswith(r"\k<"):
        return f"(?P={piece[3:-1]})"
    return rf"\x{ord(piece[2]) % 32:02x}" if len(piece) == 3 else piece


@lru_cache(maxsize=256)
def _translated(pattern: str) -> str:
    pieces = rf"{_ESCAPE}|\[(?:\\.|[^\\\]])*\]|\(\?<(?![=!])|[$.]"
    return re.sub(pieces, lambda piece: _in_python(piece[0], _OUTSIDE_A_CLASS), pattern)


def _matches(pattern: str, text: str) -> bool:
    """Search as ECMA-262 would, which JSON Schema asks for, and within the limits that every pattern has."""
    return not pattern or search(_translated(pattern), text)


def _parts(schema: Any, resolver: Any, draft: Any) -> Iterator[tuple[Json, Any]]:
    """A schema and every schema in it, each with what resolves its references."""
    if isinstance(schema, list):
        for item in schema:
            yield from _parts(item, resolver, draft)
    elif isinstance(schema, dict):
        resolver = resolver.in_subresource(draft.create_resource(schema))
        yield schema, resolver
        yield from _parts([schema.get(key) for key in _HOLD_SCHEMAS], resolver, draft)
        for key in _NAME_SCHEMAS:
            if isinstance(schema.get(key), dict):
                yield from _parts(list(schema[key].values()), resolver, draft)


def _is_read(key: str, part: Json, kind: Any) -> bool:
    """Whether this draft acts on a keyword, given what stands beside it."""
    types = ["number" if one == "integer" else one for one in values.one_or_many(part.get("type", []))]
    if types and any(key in keywords.split() and name not in types for name, keywords in _KEYWORDS_OF.items()):
        return False
    if key in ("if", "then", "else"):
        return "if" in kind.VALIDATORS and "if" in part and ("then" in part or "else" in part)
    if key in ("minContains", "maxContains"):
        return "unevaluatedItems" in kind.VALIDATORS and "contains" in part
    if key in ("exclusiveMinimum", "exclusiveMaximum", "required"):  # In the oldest drafts, flags on another keyword.
        return True
    return key in kind.VALIDATORS


def _check_keywords(part: Json, kind: Any) -> None:
    for key in part:
        if key in _NOTES or key.startswith("x-"):
            continue
        if key == "nullable":
            raise invalid("the schema has 'nullable', which JSON Schema ignores; write type: [string, 'null'] instead.")
        if not _is_read(key, part, kind):
            meant = nearest(key, {*kind.VALIDATORS, *_NOTES} - {key}, 0.75) if key not in kind.VALIDATORS else None
            hint = (
                f"did you mean {quote(meant)}?"
                if meant
                else "check its type and draft, or put fields under 'properties'."
            )
            raise invalid(f"the schema has the keyword {quote(key)}, which would check nothing there; {hint}")
        if "$ref" in part and key != "$ref" and "unevaluatedItems" not in kind.VALIDATORS:
            raise invalid(f"this draft ignores the schema's {quote(key)} beside a $ref; put both under allOf.")


def _check_format(name: str, formats: Any) -> None:
    if name in formats.checkers:
        return
    if name in _FORMATS_OF_AN_EXTRA:
        hint = "run: pip install 'jsonschema[format-nongpl]'"
        raise NotMeasured("missing_dependency", f"the format {quote(name)} needs more packages; {hint}")
    raise invalid(f"the schema has the format {quote(name)}, which nothing checks; use a pattern, or leave it out.")


def _check_syntax(schema: Any, kind: Any) -> None:
    try:
        kind.check_schema(schema, format_checker=None)  # That would hold each pattern to Python's syntax.
    except require("jsonschema", "json_schema", "jsonschema").SchemaError as error:
        raise invalid(f"the schema is not valid at {quote(error.json_path)}; correct it.") from None


def _prepare(schema: Json, kind: Any, formats: Any) -> list[str]:
    """Check a schema for the validator class ``kind``, and change it in place. Return its patterns for keys."""
    referencing = require("referencing", "json_schema", "-U jsonschema")
    dialect = kind.ID_OF(kind.META_SCHEMA)
    draft = require("referencing.jsonschema", "json_schema", "-U jsonschema").specification_with(dialect)
    _check_syntax(schema, kind)
    parts = []
    for part, resolver in _parts(
        schema, referencing.Registry().resolver_with_root(draft.create_resource(schema)), draft
    ):
        parts.append((part, resolver))
        _check_keywords(part, kind)
        for key in ("$defs", "definitions"):  # Each draft checks the syntax under only one of them.
            _check_syntax({"properties": part.get(key, {})}, kind)
        if "format" in part:
            _check_format(part["format"], formats)
        for pattern in (part.get("pattern", ""), *part.get("patternProperties", ())):
            _matches(pattern, "")
        # Where the package meets a $schema, it goes on with its own validator, which has no limits.
        if part.pop("$schema", dialect).rstrip("#") != dialect.rstrip("#"):
            raise invalid("a part of the schema has another $schema; use one draft throughout.")
        for name, needs in part.get("dependencies", {}).items():
            if isinstance(needs, list) and "required" in kind.VALIDATORS:  # It cannot search a mix of the two forms.
                part["dependencies"][name] = {"required": needs} if needs else {}
    if not any(key in kind.VALIDATORS for key in schema):
        raise invalid("the schema has no keyword such as 'type', so it would check nothing; for any JSON, use is_json.")
    checked = {id(part) for part, _ in parts}
    for part, resolver in parts:
        if "$ref" in part:
            try:
                target = resolver.lookup(part["$ref"]).contents
            except referencing.exceptions.Unresolvable:
                target = None
            if not isinstance(target, bool) and id(target) not in checked:
                hint = "nothing is fetched, so put it under $defs"
                raise invalid(f"the schema refers to {quote(part['$ref'])}, which is no schema in it; {hint}.")
    return [pattern for part, _ in parts for pattern in part.get("patternProperties", ())]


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
        if isinstance(value, str) and not _matches(wanted, value):
            yield broken("no match")

    def pattern_properties(validator: Any, wanted: Json, value: Any, schema: Json) -> Iterator[Any]:
        for key, one in product(value if isinstance(value, dict) else (), wanted):
            if _matches(one, key):
                yield from validator.descend(value[key], wanted[one], path=key, schema_path=one)

    def additional(validator: Any, wanted: Any, value: Any, schema: Json) -> Any:
        pairs = product(value if isinstance(value, dict) else (), schema.get("patternProperties", ()))
        named = {**schema.get("properties", {}), **{key: True for key, one in pairs if _matches(one, key)}}
        return kind.VALIDATORS["additionalProperties"](validator, wanted, value, {"properties": named})

    def unevaluated(validator: Any, wanted: Any, value: Any, schema: Json) -> Any:
        for key, one in product(value if isinstance(value, dict) else (), key_patterns):
            if _matches(one, key) != search(one, key):  # The package will search with ``re``.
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
    key_patterns = _prepare(schema, kind, formats)
    bounded = jsonschema.validators.extend(kind, _own_keywords(kind, jsonschema.ValidationError, key_patterns))
    nowhere = require("referencing", "json_schema", "-U jsonschema").Registry()  # Otherwise it would fetch references.
    return bounded(schema, registry=nowhere, format_checker=formats)


def _schema(value: Any, what: str) -> Any:
    schema = values.json_object(value, what)
    _validator(json.dumps(schema))
    return schema


class JsonSchema(SourceCheck):
    """Pass when the output is JSON that fits the schema. This needs the package ``jsonschema``.

    Attributes:
        schema: A JSON Schema, of draft 2020-12 unless it says otherwise; or ``{"file": PATH}``.
    """

    type = "json_schema"
    files: ClassVar[Mapping[str, Literal["text", "data"]]] = {"schema": "data"}

    schema: Annotated[Mapping[str, Any], _schema]

    def score(self, context: Context) -> Outcome:
        text, source = source_text(self, context), self.source.title()
        if len(text) > MAX_CHARACTERS:
            message = f"{source} is over the json_schema limit of {MAX_CHARACTERS:,} characters"
            raise NotMeasured("resource_limit", message)
        actual = parse(text, self.extract)
        if actual is MISSING:
            return not_json(self, context)
        unresolvable = require("referencing.exceptions", "json_schema", "-U jsonschema").Unresolvable
        try:
            error = next(_validator(json.dumps(self.schema)).iter_errors(actual), None)
        except (unresolvable, RecursionError):
            raise invalid("the schema has a $ref that leads nowhere, or in a circle; correct it.") from None
        if error is None:
            return passed(f"{source} fits the schema")
        # The path in the output and the package's own message may hold model text; the path in the schema cannot.
        reason = f"{source} breaks the schema at {flatten('/'.join(map(str, error.absolute_schema_path)) or '/', 200)}"
        if error.validator == "required" and isinstance(error.validator_value, list):
            reason += f": it lacks {quote(next(key for key in error.validator_value if key not in error.instance))}"
        return Outcome(False, 0.0, reason, {"path": error.json_path, "message": error.message[:1000]})
