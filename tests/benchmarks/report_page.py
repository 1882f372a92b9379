"""The HTML report of 5,000 cases with ten passages each, in Chromium: python -m tests.benchmarks.report_page [POOL]

The passages have 2,500 characters, and are drawn from a pool of 2,000 or of POOL.
"""

import random
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from aludel import Response, render_report, run_cases

CASES = 5000


@contextmanager
def timed(what):
    started = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - started:.2f} s")


def main(pool=2000):
    draw = random.Random(1)
    words = ["".join(draw.choices("etaoinshrdlu", k=draw.randint(2, 9))) for _ in range(5000)]
    passages = [{"id": f"doc{n}", "text": " ".join(draw.choices(words, k=450))[:2500]} for n in range(pool)]

    def app(text):
        return Response(" ".join(draw.choices(words, k=80)) + f" answer-{text}.", context=draw.sample(passages, 10))

    cases = [{"id": f"q{n}", "input": f"q{n}", "expected": "answer" if n % 5 else "absent"} for n in range(CASES)]
    run = run_cases(app, cases)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "report.html")
        with timed("write"):
            path.write_text(render_report(run, "html", include_output=True), "utf-8")
        print(f"size: {path.stat().st_size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        with timed("load, and open the last case"):
            page.goto(f"{path.as_uri()}#q=q{CASES - 1}")
            page.locator(".case[open]").get_by_text("passage 10 of 10").wait_for()
        page = browser.new_page()
        page.goto(path.as_uri())
        for what, case in ("first search of all text", "q4998"), ("next search", "q4997"):
            with timed(what):
                page.locator("#filter").fill(f"answer-{case}.")
                page.locator(f"#cases > :only-child b:text-is('{case}')").wait_for()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
