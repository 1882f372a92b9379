"""``AnyOf``: a check that holds other checks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any

from ..core import Json
from ..core.errors import invalid
from .base import Assertion, Check
from .checking import read_check


def _read_checks(value: Any, what: str) -> list[Check]:
    if not (value and isinstance(value, (list, tuple))):
        raise invalid("any_of needs 'checks', a list of one or more assertions.")
    return [one if isinstance(one, Check) else read_check(one) for one in value]


class AnyOf(Check):
    """Pass when one of the checks does. They run in order, until one passes.

    Negated, it passes if each of its checks passes when negated, so a missing field or an unsure judge still fails.

    Attributes:
        checks: The checks, of any type.
    """

    type = "any_of"
    needs_services = True
    sees_thinking = True  # Each of its checks decides that for itself.

    checks: Annotated[Sequence[Assertion], _read_checks]

    def store(self, keys: Json) -> None:
        super().store(keys)
        if not all(check.is_bound for check in keys["checks"]):
            vars(self).update(unfilled=["checks"], is_bound=False)

    def validate(self) -> None:
        for check in self.inner:
            if check.is_bound:
                check.validate()  # It may have been negated.

    def bind(self, variables: Mapping[str, Any], answers: Sequence[Any] = ()) -> Check:
        return self if self.is_bound else self.map_leaves(lambda check: check.bind(variables, answers))

    @property
    def inner(self) -> Sequence[Check]:
        return [self._as_applied(check) for check in self.keys["checks"]]

    def _as_applied(self, check: Check) -> Check:
        """The check, or its opposite if this one is negated. Done twice, this changes nothing."""
        if not self.negate:
            return check
        return check.with_keys(drop=["negate"]) if check.negate else check.with_keys(negate=True)

    def leaves(self) -> Iterator[Check]:
        for check in self.inner:
            yield from check.leaves()

    def map_leaves(self, change: Callable[[Check], Check]) -> Check:
        return self.restore({**self.keys, "checks": [self._as_applied(one.map_leaves(change)) for one in self.inner]})

    @property
    def reads_text(self) -> bool:
        return all(check.reads_text for check in self.inner)  # Each is asked again when its turn comes.

    @property
    def forbids(self) -> bool:
        return all(check.forbids for check in self.inner)

    def to_json(self) -> Json:
        return {**self.keys, "checks": [check.to_json() for check in self.keys["checks"]]}
