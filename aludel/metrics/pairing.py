"""Pair the items of two lists so that their weights add up to the most (Kuhn, 1955; Munkres, 1957)."""

import math
from collections.abc import Callable

from ..core.errors import NotMeasured

MAX_PAIRS = 40_000


def best_pairs(rows: int, columns: int, weight: Callable[[int, int], float]) -> dict[int, int]:
    """For each row that gets one, its column. Every item of the shorter side is paired."""
    if rows * columns > MAX_PAIRS:
        message = f"Pairing {rows:,} items with {columns:,} is over the limit of {MAX_PAIRS:,} pairs"
        raise NotMeasured("resource_limit", message)
    if rows > columns:
        return {row: column for column, row in best_pairs(columns, rows, lambda a, b: weight(b, a)).items()}
    costs = [[-weight(row, column) for column in range(columns)] for row in range(rows)]
    row_prices, column_prices = [0.0] * rows, [0.0] * columns
    owners: dict[int, int] = {}  # For each column that has one, its row.
    for row in range(rows):
        _add_row(row, costs, row_prices, column_prices, owners)
    return {row: column for column, row in owners.items()}


def _add_row(
    first: int, costs: list[list[float]], row_prices: list[float], column_prices: list[float], owners: dict[int, int]
) -> None:
    """Give a row a column, moving other rows along the cheapest path that ends at a free one."""
    distances = dict.fromkeys(range(len(column_prices)), math.inf)  # Of the columns not yet reached.
    reached: dict[int, float] = {}
    came_from: dict[int, int | None] = {}  # For each column, the one before it on the path.
    row, last, distance = first, None, 0.0
    while True:
        for column in distances:
            through_row = distance + costs[row][column] - row_prices[row] - column_prices[column]
            if through_row < distances[column]:
                distances[column], came_from[column] = through_row, last
        last = min(distances, key=lambda column: (distances[column], column in owners))
        distance = reached[last] = distances.pop(last)
        if last not in owners:
            break
        row = owners[last]
    row_prices[first] += distance
    for column, reached_at in reached.items():
        column_prices[column] -= distance - reached_at
        if column in owners:
            row_prices[owners[column]] += distance - reached_at
    while last is not None:
        before = came_from[last]
        owners[last] = first if before is None else owners[before]
        last = before
