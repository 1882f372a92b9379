"""What a call cost. Money is ``Decimal``, and unknown is ``None``."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from ..core import Json, values
from ..core.calls import Response
from ..core.decimals import dollars, money, with_decimal_context
from ..core.errors import invalid


class Usage(NamedTuple):
    """Billed tokens. ``input`` includes cache reads and writes, and ``output`` includes reasoning."""

    input: int | None = None
    output: int | None = None
    cache_read: int = 0
    cache_write: int = 0


@with_decimal_context
def total(amounts: Iterable[Decimal | float | str | None]) -> Decimal | None:
    """The sum of the amounts that are known."""
    known = [Decimal(str(amount)) for amount in amounts if amount is not None]
    return sum(known, Decimal(0)) if known else None


class Spending(NamedTuple):
    """What a call used, as it is stored."""

    input_tokens: int | None
    output_tokens: int | None
    cost_usd: str | None


def spending(response: Response) -> Spending:
    return Spending(response.input_tokens, response.output_tokens, dollars(response.cost_usd))


@with_decimal_context
def combined(first: Response, second: Response) -> Response:
    """The second reply, charged with what both calls used."""
    sums: Json = {}
    for key in ("input_tokens", "output_tokens", "cost_usd"):
        one, other = getattr(first, key), getattr(second, key)
        sums[key] = None if one is None or other is None else one + other
    return replace(second, **sums)


def add_up(whole: Any, parts: Sequence[Any]) -> None:
    """Charge a record with what its parts used. Each has the fields of ``Spending``."""
    costs = [part.cost_usd for part in parts]
    whole.input_tokens = sum_if_known([part.input_tokens for part in parts])
    whole.output_tokens = sum_if_known([part.output_tokens for part in parts])
    whole.cost_usd = None if None in costs else dollars(total(costs))


def sum_if_known(amounts: list[Any]) -> Any:
    """Unknown, if any part is."""
    return None if None in amounts else round(sum(amounts), 3)


def check_pricing(pricing: Any, what: str) -> Json:
    if not {"input", "output"} <= set(values.mapping(pricing, what, Usage._fields)):
        raise invalid(f"{what} needs both 'input' and 'output', in USD per million tokens.", pricing)
    return {key: dollars(money(price, f"each price in {what}")) for key, price in pricing.items()}


def priced(response: Response, pricing: Mapping[str, Any] | None) -> Response:
    """The response with its cost: the one that it reports, or else that of its tokens."""
    if response.cost_usd is not None or not pricing or response.input_tokens is None or response.output_tokens is None:
        return response
    read, written = response.cache_read_tokens or 0, response.cache_write_tokens or 0
    billed = Usage(max(0, response.input_tokens - read - written), response.output_tokens, read, written)
    return replace(response, cost_usd=_price(billed._asdict(), pricing))


@with_decimal_context
def _price(tokens: Mapping[str, int], pricing: Mapping[str, Any]) -> Decimal:
    return sum((Decimal(pricing.get(kind, pricing["input"])) * n for kind, n in tokens.items()), Decimal(0)) / 10**6
