import os
import re

import pytest

from .server import Server


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Each test has an empty working directory, and none of the developer's keys, proxies or settings."""
    monkeypatch.chdir(tmp_path)
    ours = r"ALUDEL_(?!TEST)|OPENAI_|ANTHROPIC_|GOOGLE_|GEMINI_|OLLAMA_|XAI_|GROQ_|OPENROUTER_|GITHUB_"
    ours += r"|\w+_(CA_BUNDLE|PROXY)$"
    for name in [name for name in os.environ if re.match(ours, name.upper())]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with Server() as running:
        yield running
