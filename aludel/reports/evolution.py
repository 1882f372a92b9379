"""How a prompt's figures moved from version to version."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..gates.stats import rounded
from ..inputs.decimals import exactly
from ..providers.pricing import dollars
from ..records import Json
from ..records.runs import Summary
from ..repository import catalog, runs
from ..repository.database import Database

# Each figure: the key of a run's summary that it averages, and how it is written.
FIGURES: dict[str, tuple[str, Callable[[Decimal], Any]]] = {
    "avg_pass_rate": ("pass_rate", lambda value: rounded(float(value), 2)),
    "avg_score": ("avg_score", lambda value: f"{rounded(float(value), 1):.1f}"),
    "avg_cost_usd": ("avg_cost_usd", lambda value: dollars(round(value, 12))),
    "avg_latency_ms": ("avg_latency_ms", round),
}


@exactly
def averages_of(summaries: Sequence[Mapping[str, Any]]) -> Json:
    averages: Json = {"total_runs": len(summaries)}
    for figure, (key, write) in FIGURES.items():
        known = [Decimal(str(summary[key])) for summary in summaries if summary[key] is not None]
        averages[figure] = write(sum(known, Decimal(0)) / len(known)) if known else None
    return averages


@exactly
def _change(before: Json, after: Json) -> Json:
    change: Json = dict.fromkeys(FIGURES)
    for figure, (_, write) in FIGURES.items():
        if None not in (before[figure], after[figure]):
            change[figure] = write(Decimal(str(after[figure])) - Decimal(str(before[figure])))
    return change


def evolution(db: Database, prompt: str) -> Json:
    """Average the whole, finished runs of each version of a prompt, which is given by name or by id."""
    versions = catalog.prompt_versions(db, prompt)
    summaries: dict[str, dict[tuple[str, str], list[Summary]]] = defaultdict(lambda: defaultdict(list))
    for run in runs.whole(db, "prompt_id", versions[0].prompt_id):
        provider = run.header.provider
        summaries[run.header.prompt_version["id"]][provider["name"], provider["id"]].append(run.summary)
    metrics: list[Json] = []
    for version in versions:
        by_provider = sorted(summaries[version.id].items())
        averages = averages_of([summary for _, group in by_provider for summary in group])
        metrics.append(
            {
                "version_id": version.id,
                "version_number": version.version,
                "created_at": version.created_at,
                **averages,
                "change": _change(metrics[-1], averages) if metrics else None,
                "provider_breakdown": [
                    {"provider_id": provider_id, "provider_name": name, **averages_of(group)}
                    for (name, provider_id), group in by_provider
                ],
            }
        )
    return {"prompt": {"id": versions[0].prompt_id, "name": versions[0].name}, "metrics": metrics}
