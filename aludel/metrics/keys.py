"""How a check holds its keys: as the fields of a frozen dataclass, each validated by the function in its annotation."""

import builtins
import inspect
from collections.abc import Callable, Mapping
from dataclasses import MISSING, FrozenInstanceError, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from ..core import Json, values
from ..core.safe_text import flatten, quote, suggest

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**options):  # It only speaks to type checkers, and Python 3.10 lacks it.
        return lambda cls: cls


Reader = Callable[[Any, str], Any]  # Given a value and its name for messages, returns it or raises AludelError.
K = TypeVar("K", bound="Keyed")


@dataclass_transform(frozen_default=True, eq_default=False)
class Keyed:
    """Each subclass is a frozen dataclass. A field is a ``bool``, or ``Annotated`` with its ``Reader``.

    An instance remembers which keys it was given, in ``keys``, since a check is stored as it was written.
    """

    type: ClassVar[str] = ""
    readers: ClassVar[dict[str, Reader]]
    positional: ClassVar[list[str]]
    required: ClassVar[list[str]]
    if TYPE_CHECKING:
        keys: Json

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # Or else ``dataclass`` would spend time on writing one.
        own = fields(dataclass(init=False, repr=False, eq=False)(cls))  # type: ignore[arg-type]
        cls.readers = {one.name: getattr(one.type, "__metadata__", [values.flag])[0] for one in own}
        cls.positional = [one.name for one in own if not one.kw_only]
        cls.required = [one.name for one in own if one.default is MISSING]
        cls.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [_parameter(one) for one in sorted(own, key=lambda one: bool(one.kw_only))]
        )

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        given = {"type": self.type}
        if len(arguments) > len(self.positional):
            raise TypeError(f"{type(self).__name__} takes {len(self.positional)} positional arguments at most")
        for position, value in enumerate(arguments):
            if value is not None or self.allows_none(self.positional[position]):
                given[self.positional[position]] = value
        for key, value in keywords.items():
            if key in given:
                raise TypeError(f"{type(self).__name__} got {quote(key)} twice")
            if key not in self.readers and not self.allows_own_key(key):
                raise TypeError(f"{type(self).__name__} has no keyword {quote(key)}; {suggest(key, self.readers)}")
            is_left_out = value is ... or (value is None and not self.allows_none(key))
            if not is_left_out:
                given[key] = value
        self.read(given)

    def __setattr__(self, name: str, value: object = None) -> None:
        """This freezes every subclass. With ``frozen=True``, each would compile its own copy as it is imported."""
        raise FrozenInstanceError(f"cannot change {name!r}, as a check is immutable")

    __delattr__ = __setattr__

    def allows_none(self, key: str) -> bool:
        """Whether ``None`` is a value of this key. Otherwise it is the same as leaving the key out."""
        return False

    def allows_own_key(self, key: str) -> bool:
        """Whether this key, which is no field, may be given."""
        return False

    def read(self, given: Mapping[str, Any]) -> None:
        """Validate the keys, and ``store`` them."""
        raise NotImplementedError

    def store(self, keys: Json) -> None:
        """Take keys that need no validation."""
        self.__dict__.update(keys, keys=keys)

    @classmethod
    def restore(cls: builtins.type[K], keys: Json) -> K:
        """An instance with keys that were validated earlier, as a stored check's were."""
        made = cls.__new__(cls)
        made.store(keys)
        return made

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(frozenset(self.keys))

    def to_json(self) -> Json:
        """The mapping that stands for it, which is also its stored form."""
        return dict(self.keys)

    def __repr__(self) -> str:
        shown = []
        for position, key in enumerate(key for key in self.keys if key != "type"):
            name = "" if self.positional[position : position + 1] == [key] else f"{key}="
            shown.append(name + flatten(repr(self.keys[key]), 60))
        return f"{type(self).__name__}({', '.join(shown)})"


def _parameter(one: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY if one.kw_only else inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(one.name, kind, default=inspect.Parameter.empty if one.default is MISSING else one.default)
