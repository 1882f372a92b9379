"""An async app that uses something of the test's own loop."""

import asyncio
import sys
import threading
import unittest

import pytest

from aludel import AludelError, EvaluationTestCase, assert_cases, assert_evaluation, each_case, run_cases, to_thread
from aludel.metrics import Custom, RubricJudge
from aludel.providers import event_loop

from ..support import run, write

CASES = [(f"q{number}", f"Q{number}") for number in range(12)]


class Service:
    """It answers through a queue, a connection and a task, all of the loop that started it."""

    async def start(self):
        async def shout(reader, writer):
            while line := await reader.readline():
                writer.write(line.upper())
            writer.close()

        self.server = await asyncio.start_server(shout, "127.0.0.1")
        self.reader, self.writer = await asyncio.open_connection(*self.server.sockets[0].getsockname())
        self.queue, self.task = asyncio.Queue(), asyncio.create_task(self.work())

    async def work(self):
        while True:
            text, reply = await self.queue.get()
            self.writer.write(text.encode() + b"\n")
            reply.set_result((await self.reader.readline()).decode().strip())

    async def ask(self, text):
        await self.queue.put((text, reply := self.task.get_loop().create_future()))
        return await reply

    async def stop(self):
        self.task.cancel()
        self.writer.close()
        self.server.close()
        await asyncio.sleep(0.01)


service = Service()


@each_case(service.ask, CASES[:2])
class LoopTest(EvaluationTestCase):
    async def asyncSetUp(self):
        await service.start()
        self.addAsyncCleanup(service.stop)

    async def test_callbacks_judges_and_metrics_run_on_the_calling_loop(self):
        async def metric(context, assertion):
            return await service.ask("a") == "A"

        async def judge(text):
            return '{"score": 100}' if await service.ask("a") == "A" else ""

        checks = [Custom(metric), RubricJudge("Is loud.")]
        done = await to_thread(self.assertCases, service.ask, CASES, assertions=checks, judge=judge)
        self.assertEqual(done.summary["passed"], len(CASES))
        await to_thread(self.assertEvaluations, "a", checks, judge=judge)
        with self.assertRaisesRegex(AssertionError, "lacks"):
            await to_thread(assert_cases, service.ask, [("a", "b")])

    async def test_cancelling_stops_the_run(self):
        started, cancelled = [], []

        async def app(text):
            started.append(text)
            try:
                await asyncio.sleep(60)
            finally:
                cancelled.append(text)

        with self.assertRaises(asyncio.TimeoutError):
            await asyncio.wait_for(to_thread(run_cases, app, CASES, concurrency=2), 1)
        await asyncio.sleep(0.5)
        self.assertEqual((sorted(started), sorted(cancelled)), (["q0", "q1"], ["q0", "q1"]))


def test_a_wrong_answer_fails_an_async_class():
    @each_case(str, [("a", "b")])
    class Red(unittest.IsolatedAsyncioTestCase):
        pass

    assert len(unittest.defaultTestLoader.loadTestsFromTestCase(Red).run(unittest.TestResult()).failures) == 1


def test_it_works_under_pytest_asyncio():
    test = """
import pytest
from aludel import assert_cases, to_thread
from tests.testing.test_to_thread import CASES, service

@pytest.mark.asyncio
async def test_app():
    await service.start()
    await to_thread(assert_cases, service.ask, CASES)
    await service.stop()
"""
    assert "1 passed" in run(sys.executable, "-m", "pytest", write("test_app.py", test)).stdout


def test_a_call_that_blocks_its_loop_says_so_and_ends(monkeypatch, capsys):
    monkeypatch.setattr(event_loop, "WARN_AFTER", 0.1)
    monkeypatch.setattr(event_loop, "TIMEOUT", 0.5)

    async def never(*arguments):
        await asyncio.Event().wait()

    async def test():
        with pytest.raises(AludelError, match="to_thread"):
            assert_cases(never, CASES)
        assert capsys.readouterr().err.count("to_thread") >= 1
        with pytest.raises(AssertionError, match="to_thread"):
            assert_evaluation("a", Custom(never))

    asyncio.run(test())


def thread_name(text):
    return threading.current_thread().name


def test_a_named_sync_callback_keeps_the_tests_thread():
    @each_case(thread_name, [("a", thread_name(""))])
    class Green(unittest.IsolatedAsyncioTestCase):
        pass

    assert unittest.defaultTestLoader.loadTestsFromTestCase(Green).run(unittest.TestResult()).wasSuccessful()
