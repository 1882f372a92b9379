"""The FAQ suite as a unittest module: python -m unittest examples/faq/test_faq.py

Set ALUDEL_PROVIDER to put the same questions to a model instead of the stand-in bot.
"""

import os
from pathlib import Path

from aludel import EvaluationTestCase

BOT = f"callback:{Path(__file__).with_name('bot.py')}:answer"


class FaqTest(EvaluationTestCase):
    def test_five_questions(self):
        self.assertCases(
            os.environ.get("ALUDEL_PROVIDER") or BOT,
            [
                ("What is the capital of France?", "Paris"),
                ("What is 2 + 2?", "4"),
                ("Which planet is known as the Red Planet?", "Mars"),
                ("Which programming language has a borrow checker?", "Rust"),
                ("Who wrote Pride and Prejudice?", "Austen"),
            ],
            prompt={"system": "You are a terse FAQ bot. Answer in one short sentence."},
        )
