"""Write docs/suite.schema.json from the classes: python -m tests.suite_schema"""

import inspect
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from aludel import Case, Provider, metrics
from aludel.gates.rules import KINDS
from aludel.gates.sampling import REDUCERS
from aludel.metrics import registry
from aludel.providers import recorded
from aludel.providers.vendors import TYPES

from .support import ROOT

TEXT, NUMBER, FLAG, OBJECT = ({"type": kind} for kind in ("string", "number", "boolean", "object"))


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def either(*choices):
    unique = list({json.dumps(choice): choice for choice in choices}.values())
    if {} in unique:
        return {}
    return unique[0] if len(unique) == 1 else {"anyOf": unique}


def listing(item):
    return {"type": "array", "items": item}


def record(properties, *required):
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def of_type(hint):
    """The schema of an annotation. A file may give a number where text is wanted."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return of_type(arguments[0])
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (Union, UnionType):
        if metrics.Check in arguments:
            return ref("check")
        return either(*(of_type(choice) for choice in arguments if choice is not NoneType))
    if origin is Sequence:
        return listing(of_type(arguments[0]))
    if origin is Mapping:
        return OBJECT
    plain = {str: {"type": ["string", "number"]}, int: {"type": "integer"}, float: NUMBER, bool: FLAG}
    return plain.get(hint, {})


def meanings(cls):
    """What the docstrings of a class and of its bases say of each field."""
    found = {}
    for owner in reversed(cls.__mro__):
        section = inspect.cleandoc(owner.__doc__ or "").partition("Attributes:\n")[2].partition("\n\n")[0]
        found |= re.findall(r"(?m)^ {4}(\w+): (.*)", section.replace("\n        ", " ").replace("``", "`"))
    return found


def properties_of(cls):
    described = meanings(cls)
    own = [field for field in fields(cls) if field.name not in ("function", "_function")]
    return {field.name: {"description": described[field.name], **of_type(field.type)} for field in own}


def check(cls):
    properties = properties_of(cls)
    for key, schema in properties.items():
        if key in cls.fillers:  # It may be one placeholder, or in YAML an unquoted true.
            about = schema.pop("description")
            properties[key] = {"description": about, **either(schema, TEXT, FLAG)}
    summary = inspect.getdoc(cls).partition("\n\n")[0].replace("\n", " ").replace("``", "`")
    return {"description": summary, **record({"type": {"const": cls.type}, **properties}, "type", *cls.required)}


def definitions():
    checks = {kind: check(registry.find(kind)) for kind in registry.MODULES}
    by_type = [
        {"if": {"properties": {"type": {"const": kind}}, "required": ["type"]}, "then": ref(kind)} for kind in checks
    ]
    kinds = either({"enum": list(checks)}, {"type": "string", "pattern": ":", "description": "file.py:name"})
    provider = properties_of(Provider)
    provider["type"] = {"description": provider["type"]["description"], "enum": list(TYPES)}
    provider["model"].pop("type")
    case = {**{key: {} for key in recorded.KEYS}, **properties_of(Case)}
    case["documents"] = either(TEXT, listing(TEXT))
    case["accepted"].pop("type"), case["accepted"].pop("items")
    case["turns"] = listing(
        either(TEXT, record({key: case[key] for key in ("input", "expected", "accepted", "assertions")}))
    )
    rules = [
        record({"id": TEXT, "type": {"const": kind}, **{key: {} for key in rule.keys}}, "id", "type")
        for kind, rule in KINDS.items()
    ]
    text = either(TEXT, ref("file"))
    return {
        "file": record({"file": TEXT}, "file"),
        "check": {"type": "object", "properties": {"type": kinds}, "required": ["type"], "allOf": by_type},
        **checks,
        "provider": either(TEXT, record(provider, "type"), ref("file")),
        "prompt": either(text, record({"name": TEXT, "system": text, "template": text})),
        "table": either(
            TEXT, record({"file": TEXT, "encoding": TEXT, "columns": OBJECT, "header": listing({})}, "file")
        ),
        "case": record(case),
        "policy": record({"schema_version": {"const": 1}, "rules": listing(either(*rules))}, "rules"),
    }


def schema():
    sampling = record(
        {"samples": {"type": "integer"}, "reducer": {"enum": list(REDUCERS)}, "minimum_pass_rate": NUMBER}
    )
    pair = {"type": "array", "minItems": 2, "maxItems": 2}
    keys = {
        "$schema": TEXT,
        "schema_version": {"const": 1},
        "name": TEXT,
        "description": TEXT,
        "prompt": ref("prompt"),
        "prompts": {"type": "object", "additionalProperties": ref("prompt")},
        "providers": {"type": "object", "additionalProperties": ref("provider")},
        "provider": ref("provider"),
        "judge": ref("provider"),
        "assertions": listing(either(ref("check"), ref("file"))),
        "cases": either(ref("table"), listing(either(ref("case"), ref("table"), pair))),
        "sampling": either(sampling, ref("file")),
        "concurrency": {"anyOf": [{"type": "integer", "minimum": 1}, {"const": "auto"}]},
        "policy": either(ref("policy"), ref("file")),
    }
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "An aludel suite file"}
    return {**head, **record(keys, "schema_version", "cases"), "$defs": definitions()}


def text():
    """One definition on each line, which keeps the file short and its changes easy to find."""
    whole = schema()
    defined = ",\n".join(f"    {json.dumps(name)}: {json.dumps(one)}" for name, one in whole.pop("$defs").items())
    head = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in whole.items())
    return f'{{\n{head}  "$defs": {{\n{defined}\n  }}\n}}\n'


if __name__ == "__main__":
    (ROOT / "docs/suite.schema.json").write_text(text(), encoding="utf-8")
