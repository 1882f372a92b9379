"""No figure or verdict depends on the app's decimal context."""

import decimal

import pytest

from aludel import Response, metrics, render_report, run_cases, run_matrix

from ..support import cases, rate, scripted, suite


def priced(text):
    return Response(text, cost_usd="0.123456789", latency_ms=1234.5)


def figures():
    total = {"rules": [{"id": "cost", "type": "total_cost_usd", "maximum": "0.7407"}]}
    costly = run_cases(priced, [(str(n), str(n)) for n in range(3)], samples=2, policy=total, max_cost=5)
    matrix = run_matrix(suite([("a", "a"), ("b", "b")]), providers=[priced, str.lower])
    near = {"type": "json_deep_compare", "expected": [100], "tolerance": 120}
    return [
        run_cases(scripted, cases("y", "y", "n"), policy=rate(0.68)).status,
        run_cases(scripted, cases("yyn"), samples=3, reducer="minimum_pass_rate", minimum_pass_rate=0.68).status,
        metrics.evaluate("[224]", near)["passed"],
        metrics.evaluate("224", {"type": "number", "expected": 100, "tolerance": 120})["passed"],
        costly.status,
        costly.summary,
        "0.740740734" in render_report(costly, "json"),
        matrix["cells"][0]["cost_per_pass_usd"],
    ]


@pytest.mark.parametrize(
    "settings", [{"prec": 2}, {"prec": 6}, {"prec": 3, "traps": [decimal.Inexact, decimal.Rounded]}]
)
def test_the_figures_are_the_same(settings):
    with decimal.localcontext(decimal.Context(**settings)):
        found = figures()
    assert found[:5] == ["failed", "failed", False, False, "failed"]
    assert found == figures()
