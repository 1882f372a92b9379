"""Make records from JSON, and refuse JSON of another shape. A key that an older release lacked gets its default."""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints, is_typeddict

from ..core.results import CheckResult

T = TypeVar("T")
Decoder = Callable[[Any], Any]


def from_json(kind: type[T], data: Any) -> T:
    """Raises ``ValueError`` if a key is missing or a value has another type. Unknown keys are passed over."""
    hint: Any = kind
    record: T = _decoder(hint)(data)
    return record


def with_fields(kind: type[T], fields: dict[str, Any]) -> T:
    """A record that has exactly these fields, which are not checked."""
    record = kind.__new__(kind)
    record.__dict__ = fields
    return record


def assign(record: Any, data: dict[str, Any]) -> None:
    """Set some of a record's fields from JSON."""
    decoders = _field_decoders(record.__class__)
    for key, value in data.items():
        if key in decoders:
            setattr(record, key, decoders[key](value))


@cache
def _field_decoders(kind: Any) -> dict[str, Decoder]:
    return {name: _decoder(hint) for name, hint in get_type_hints(kind).items()}


def _require(classes: Any, value: Any) -> Any:
    if not isinstance(value, classes):
        raise ValueError("unexpected shape")
    return value


@cache
def _decoder(kind: Any) -> Decoder:
    origin, arguments = get_origin(kind), get_args(kind)
    if is_dataclass(kind):
        return _dataclass_decoder(kind)
    if is_typeddict(kind):
        return _typeddict_decoder(kind)
    if origin in (Union, UnionType):  # Records have only unions of plain types, or of one type with None.
        if set(arguments) <= {str, int, float, bool, NoneType}:
            choices = tuple(map(_accepted_classes, arguments))
            return lambda value: _require(choices, value)
        decode = _decoder(arguments[0])
        return lambda value: None if value is None else decode(value)
    if origin in (list, Sequence):
        decode = _decoder(arguments[0])
        return lambda value: [decode(item) for item in _require(list, value)]
    if origin is dict and arguments[1] is not Any:
        decode = _decoder(arguments[1])
        return lambda value: {key: decode(item) for key, item in _require(dict, value).items()}
    classes = str if origin is Literal else origin or _accepted_classes(kind)
    return lambda value: _require(classes, value)


def _accepted_classes(kind: Any) -> Any:
    return {Any: object, float: (int, float)}.get(kind, kind)


def _dataclass_decoder(kind: Any) -> Decoder:
    decoders = _field_decoders(kind)
    optional = {field.name for field in fields(kind) if not field.init}

    def decode(data: Any) -> Any:
        values = {key: decoders[key](value) for key, value in _require(dict, data).items() if key in decoders}
        assigned = {key: values.pop(key) for key in data if key in optional}
        try:
            record = kind(**values)
        except TypeError:
            raise ValueError("a key is missing") from None
        vars(record).update(assigned)
        if kind is CheckResult and record.type == "any_of" and record.metadata:
            record.metadata = {"checks": _decoder(list[CheckResult])(record.metadata.get("checks"))}
        return record

    return decode


def _typeddict_decoder(kind: Any) -> Decoder:
    decoders = _field_decoders(kind)

    def decode(data: Any) -> Any:
        if not _require(dict, data).keys() >= kind.__required_keys__:
            raise ValueError("a key is missing")
        return {key: decoders[key](value) if key in decoders else value for key, value in data.items()}

    return decode
