"""A run is its own recording: each attempt keeps its successful calls, under a key made from all that was asked."""

import os
from collections.abc import Mapping
from functools import lru_cache

from ..core.calls import Response
from ..core.errors import invalid
from ..core.safe_text import REDACTED, quote
from ..core.user_code import is_label
from ..gates.runs import DecidedRun
from ..providers.client import Request
from ..providers.digests import digest, dumps
from ..providers.queries import whole
from ..providers.spec import Provider, may_have_changed, traits
from ..providers.vendors import TYPES, VENDORS
from ..records.ids import IdMap
from ..records.results import Attempt, RecordedCall, Turn
from ..records.runs import RunHeader

# By a call's key and its address, if that is known. An attempt may ask a judge the same thing twice.
Replies = dict[tuple[str, str | None], list[Response]]


def call_key(provider: Provider, request: Request) -> str | None:
    """``None`` for a callable with no import path, since nothing says that it is the same one next time."""
    is_an_app = traits(provider).runs_user_code
    if is_an_app and is_label(provider.model):
        return None
    documents = [(document.name, digest(document.data, 64)) for document in request.documents]
    variables = request.variables if is_an_app else None
    settings = provider.config or {}
    if provider.body or provider.output or provider.context or provider.tool_calls:
        settings = {"body": provider.body, "paths": [provider.output, provider.context, provider.tool_calls]}
    model = whole(provider.url) if provider.url else provider.model
    asked = provider.type, model, settings, request.messages, documents, variables, request.attempt
    if provider.version:  # The reply will count as the app's own, so all else that the app can see is in the key.
        return digest([asked, provider.version, provider.headers_env, request.metadata, request.case_id], 32)
    return digest(asked, 32)


def why_not_reused(provider: Provider) -> str | None:
    """What keeps every call to this provider from being answered by a recording, if anything does."""
    start = f"--reuse answers no call to {quote(provider.name)}"
    if traits(provider).runs_user_code and is_label(provider.model):
        return f"{start}, which has no import path; define it at the top of a module, and give it a 'version'."
    if may_have_changed(provider):
        return f"{start}, whose code may have changed; give it a 'version', and change that with the code."
    return None


@lru_cache(maxsize=16)
def address_of(base_url: str | None) -> str:
    return digest(whole(base_url or ""), 8)


def address_in_use(provider: Provider) -> str:
    """The digest of a provider's ``base_url``, or else of the address in its vendor's environment variable."""
    vendor = VENDORS.get(provider.type)
    if provider.base_url or not vendor:
        return address_of(provider.base_url)
    from_environment = os.environ.get(vendor.base_url_env, "").strip().rstrip("/")
    return address_of(None if from_environment == vendor.base_url else from_environment)


def _stored_addresses(header: RunHeader, provider: Provider) -> dict[str, str]:
    """By role, for the calls of earlier releases, which have none. Their exports have only the provider's id."""
    found = {}
    if not traits(provider).runs_user_code and header.provider.id != provider.id:
        found["model"] = address_of((header.provider_spec or {"base_url": "unknown"}).get("base_url"))
    if (judge := header.judge) and not TYPES[judge["type"]].runs_user_code:
        found["judge"] = address_of(judge.get("base_url"))
    return found


def was_redacted(attempt: Attempt) -> bool:
    """Whether the stored reply is not what the model said, so that no check may score it again."""
    artifacts = attempt.artifacts
    if artifacts is None:
        return True
    if artifacts.calls and artifacts.calls[0].redacted is not None:
        return artifacts.calls[0].redacted
    # The first release redacted HTTP replies without a note of it.
    return artifacts.mode == "native" and REDACTED in dumps([attempt.output, artifacts.tool_calls])


def _replies(attempt: Attempt, addresses: Mapping[str, str]) -> Replies:
    found: Replies = {}
    assert attempt.artifacts
    turns = iter(attempt.turns())
    for call in attempt.artifacts.calls:
        reply: RecordedCall | Turn | None = call
        if call.role == "model" and not was_redacted(attempt):
            reply = next(turns, None)
        if call.key and reply and isinstance(reply.output, str):
            fields = {key: value for key, value in vars(reply).items() if key in Response.__dataclass_fields__}
            if isinstance(reply, Turn) and not (reply.tool_calls or reply.tools_reported):
                del fields["tool_calls"]
            found.setdefault((call.key, call.address or addresses.get(call.role)), []).append(Response(**fields))
    return found


class Recording:
    """Only an index is held in memory. Replies are read from the run when they are wanted."""

    def __init__(self, run: DecidedRun) -> None:
        self._run = run
        self._by_case, self._by_key = IdMap(), IdMap()
        for position, result in enumerate(run.results()):
            self._by_case.add(result.test_case_id, position)
            for attempt in result.every_attempt:
                if attempt.artifacts is None:
                    raise invalid("That run was exported with --no-include-output, so it has no calls to reuse.")
                calls = attempt.artifacts.calls
                if calls and calls[0].key:
                    self._by_key.add(calls[0].key, position)

    def replies(self, case_id: str, provider: Provider, request: Request) -> Replies:
        """What an attempt may reuse. The same case comes last and wins, so twins with one input each get their own."""
        found: Replies = {}
        key, addresses = call_key(provider, request), _stored_addresses(self._run.header, provider)
        for position in dict.fromkeys((self._by_key.get(key or ""), self._by_case.get(case_id))):
            if position is None:
                continue
            _, result = next(self._run.stored.results(position, position + 1))
            for attempt in result.every_attempt:
                if attempt.attempt == request.attempt:
                    found |= _replies(attempt, addresses)
        return found
