import shutil
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=chromium)) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A phone-sized page, on which a policy violation or a script error fails the test."""
    with closing(browser.new_page(viewport={"width": 360, "height": 700})) as opened:
        complaints = []
        opened.on("console", lambda message: complaints.append(message.text))
        opened.on("pageerror", lambda error: complaints.append(error))
        yield opened
        assert complaints == []
