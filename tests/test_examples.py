"""Each example passes, and goes red when its app breaks."""

import shutil
from pathlib import Path

import pytest

from aludel import run_suite

from .support import ROOT


@pytest.mark.parametrize(
    ("suite", "file", "old", "new"),
    [
        ("support/suite.yaml", "bot.py", "context=[article]", "context=[ARTICLES[-1], article]"),
        ("agent/suite.json", "agent.py", "calls.append(", "calls.insert(0, "),
        ("extraction/suite.json", "extractor.py", "float(total)", "total"),
        ("classifier/suite.json", "router.py", '"crash", "error", ', ""),
        ("chat/suite.json", "bot.py", "in request.messages", "in request.messages[-1:]"),
    ],
)
def test_an_example_goes_red_when_its_app_breaks(suite, file, old, new):
    shutil.copytree(ROOT / "examples", "examples")
    path = Path("examples", suite)
    assert run_suite(path).ok
    app = path.with_name(file)
    app.write_text(app.read_text().replace(old, new))
    assert run_suite(path).status == "failed"
