"""The report of an audit for people."""

from collections.abc import Iterator

from ..core.safe_text import plural
from ..metrics.base import leaves
from ..records.cases import StoredCase
from ..runner.auditing import Audited
from . import sentences
from .blocks import Block, Item, Line, Table, as_console


def format_verdict(found: Audited) -> str:
    causes = [plural(len(found.weak), "weak case")] if found.weak else []
    causes += [f"{decoy['name']} passes the gate" for decoy in found.report["decoys"] if decoy["gate_passed"]]
    causes += [f"not every check could be made: {gap}" for gap in found.gaps]
    return f"Audit {found.report['status']}: {'; '.join(causes) or 'the suite noticed every decoy'}"


def _suggest_fix(case: StoredCase, decoys: list[str]) -> str:
    if case.has_judge:
        return (
            "ask the judge for what a good answer must hold, or add a check that does, such as the template relevance"
        )
    if "filler" not in decoys:
        return "what is looked for is in the question; look for something else, or use exact_match or classification"
    if case.expected is not None or any(leaf.reads_expected for leaf in leaves(case.assertions)):
        return (
            "a stock sentence meets its checks; look for something that only a right answer has, or raise a threshold"
        )
    return "its checks only forbid or limit; add an 'expected', or a check for what the answer must hold"


def _build_blocks(found: Audited) -> Iterator[Block]:
    for case, decoys in found.weak:
        reason = f"passed by {' and '.join(decoys)}: {_suggest_fix(case, decoys)}"
        yield Item(sentences.name(case), mark="WEAK", reason=reason)
    rows = [["Decoy", "Cases passed", "Gate"]]
    for decoy in found.report["decoys"]:
        rows.append([decoy["name"], f"{decoy['passed']}/{decoy['total']}", "green" if decoy["gate_passed"] else "red"])
    yield Table(rows)
    if any(decoy["gate_passed"] for decoy in found.report["decoys"]):
        yield Line("To turn a decoy's gate red, add cases that need another answer, or raise the policy's minimums")
    yield Line(format_verdict(found))


def render_console(found: Audited) -> Iterator[str]:
    return as_console(_build_blocks(found))
