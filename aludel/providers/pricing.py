"""What a call cost. Money is ``Decimal``, and unknown is ``None``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from ..core import Json, values
from ..core.calls import Response, Spending
from ..core.decimals import CONTEXT, exactly
from ..core.errors import invalid


class Usage(NamedTuple):
    """Billed tokens. ``input`` includes cache reads and writes, and ``output`` includes reasoning."""

    input: int | None = None
    output: int | None = None
    cache_read: int = 0
    cache_write: int = 0


@exactly
def money(value: Any, what: str) -> Decimal:
    try:
        amount = Decimal(str(value))
        if 0 <= amount < 10**12 and amount.adjusted() > -100:
            return amount
    except InvalidOperation:
        pass
    raise invalid(f"{what} must be an amount in USD of at least 0, such as 0.25.")


def dollars(amount: Decimal | float | str | None) -> str | None:
    """An amount as it is stored: plain digits, with no exponent."""
    return None if amount is None else format(Decimal(str(amount)).normalize(CONTEXT), "f")


@exactly
def total(amounts: Iterable[Decimal | float | str | None]) -> Decimal | None:
    """The sum of the amounts that are known."""
    known = [Decimal(str(amount)) for amount in amounts if amount is not None]
    return sum(known, Decimal(0)) if known else None


def spending(response: Response) -> Spending:
    """What a call used, as it is stored."""
    return {
        "input_tokens": response.input_tokens,
        "output_tokens": response.output_tokens,
        "cost_usd": dollars(response.cost_usd),
    }


@exactly
def combined(first: Response, second: Response) -> Response:
    """The second reply, charged with what both calls used."""
    sums: Json = {}
    for key in ("input_tokens", "output_tokens", "cost_usd"):
        one, other = getattr(first, key), getattr(second, key)
        sums[key] = None if one is None or other is None else one + other
    return replace(second, **sums)


def add_up(whole: Any, parts: Sequence[Any]) -> None:
    """Charge a stored record with what its parts used."""
    costs = [part["cost_usd"] for part in parts]
    whole["cost_usd"] = None if None in costs else dollars(total(costs))
    for key in ("input_tokens", "output_tokens"):
        whole[key] = sum_if_known([part[key] for part in parts])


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


@exactly
def _price(tokens: Mapping[str, int], pricing: Mapping[str, Any]) -> Decimal:
    return sum((Decimal(pricing.get(kind, pricing["input"])) * n for kind, n in tokens.items()), Decimal(0)) / 10**6
