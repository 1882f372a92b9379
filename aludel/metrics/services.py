"""Where a metric finds what lies outside its assertion: user code, and a judge. A run brings a bench of its own."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import invalid
from ..inputs import user_code
from ..records import Json, Request, Response
from .judge import consult

if TYPE_CHECKING:
    from ..providers.spec import Provider

NO_JUDGE = "rubric_judge has no judge; give one with --judge or judge=, in ALUDEL_JUDGE, or in the suite file."


class Bench:
    def __init__(self, judge: Any = None) -> None:
        self._judge = judge

    def function(self, path: str) -> user_code.Function:
        return user_code.load(path)

    def judge(self, assertion: Json) -> Provider:
        from ..providers import spec

        if "provider_id" in assertion:
            raise invalid("'provider_id' needs a repository; use assert_evaluation, or give a 'provider'.")
        if provider := spec.choose(assertion.get("provider", self._judge), "ALUDEL_JUDGE"):
            return provider
        raise invalid(NO_JUDGE)

    def ask(self, judge: Provider, request: Request) -> Response:
        from ..providers import connect
        from ..providers.redaction import for_a_judge, hidden, to_hide

        with closing(connect(judge)) as client:
            secrets = to_hide(client.secrets)
            reply = consult(client, for_a_judge(request, secrets))
        return replace(reply, output=hidden(reply.output, secrets))
