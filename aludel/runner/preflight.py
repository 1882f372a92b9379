"""Find, before a run exists, whatever would make its calls a waste."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..core.calls import Document
from ..core.errors import AludelError, invalid
from ..core.safe_text import quote
from ..files.source import placed
from ..metrics.base import Check, leaves
from ..metrics.custom import Custom
from ..providers.client import Request
from ..providers.digests import dumps
from ..providers.documents import TEXT
from ..providers.spec import Provider, traits
from ..providers.vendors import VENDORS, check_documents
from ..records import rendering
from ..records.cases import StoredCase
from .budget import require_price
from .clients import Calls, Clients
from .conversation import request_for
from .options import Options
from .reuse import why_not_reused


def inspect(clients: Clients, cases: Iterable[StoredCase], options: Options, stored: Callable[[str], Provider]) -> bool:
    """Check the provider and the judges against each case, and tell whether the run gates on latency.

    ``stored`` finds a judge that is named by id.
    """
    called: dict[str, Provider] = {}
    policy = clients.setup.header.policy
    measures_latency = bool(policy and "average_latency_ms" in dumps(policy["definition"]))

    def check(provider: Provider, request: Request) -> None:
        if options.offline:
            return
        called[provider.id] = provider
        if options.max_cost is not None:
            require_price(provider)
        if options.executor is None or provider.type not in VENDORS:
            clients.client(provider).check(request)
        else:  # Keys are read where the calls are made.
            check_documents(provider.type, request)

    prompt = clients.setup.prompt
    for number, case in enumerate(cases):
        if number == 0:
            check(clients.setup.provider, Request([]))  # What is wrong whatever the case is not blamed on one.
        try:
            documents = [Document(one["name"], one["media_type"], b"") for one in case.documents]
            if case.recorded and not traits(clients.setup.provider).answers_from_case:
                case = replace(case, recorded={})  # To be asked again, a log's row needs its input.
            request = request_for(prompt, case, documents)
            if case.turns:  # The provider must be able to take the whole conversation.
                longest = replace(case, turns=[*case.turns, *case.turns]) if case.simulated_user else case
                request = replace(request, messages=rendering.render_case(prompt.template, prompt.system, longest))
            check(clients.setup.provider, request)
            for leaf in leaves(case.assertions):
                measures_latency |= "latency_ms" in leaf.keys
                if isinstance(leaf, Custom):
                    clients.function(leaf.type)
                elif leaf.forbidden_tool:
                    _require_the_tool(clients.setup.provider, leaf.forbidden_tool)
                elif leaf.asks_provider:
                    check(*_judge_of(leaf, clients, documents, stored))
        except AludelError as error:
            raise placed(error, case.file, case.line, f"case {quote(case.id)}") from None
    if options.reuse is not None:
        for reason in filter(None, map(why_not_reused, called.values())):
            print(reason, file=sys.stderr)
    return measures_latency


def _judge_of(
    check: Check, clients: Clients, documents: list[Document], stored: Callable[[str], Provider]
) -> tuple[Provider, Request]:
    """The provider that a check asks, and a request with the files that it would be sent."""
    if (provider_id := check.keys.get("provider_id")) and provider_id not in clients.setup.stored_judges:
        clients.setup.stored_judges[provider_id] = stored(provider_id)
    judge = Calls(clients, "", 0, {}).judge_for(check)
    if traits(judge).answers_from_case:
        raise invalid(f"the provider {judge.type} cannot be asked by a check; name a model.")
    if check.asks_provider == "for a reply":
        return judge, Request([], documents=[document for document in documents if document.media_type != TEXT])
    if not traits(judge).embeds:
        raise invalid(f"{judge.type} gives no embeddings; use openai, ollama, google or a function.")
    return judge, Request([])


def _require_the_tool(provider: Provider, name: str) -> None:
    """A model only calls the tools that it is offered, so to forbid any other checks nothing."""
    if traits(provider).may_omit_tool_calls:
        return
    config = provider.config or {}
    offered = set(_tool_names([config.get("tools"), config.get("functions")]))
    if not (name in offered or "mcp" in offered or "mcp_servers" in config):  # A server lists its own.
        what = f"the tool {quote(name)} is forbidden, but {quote(provider.name)} could never call it"
        raise invalid(f"{what}; correct the name, add the tool to its config.tools, or use tool_sequence's 'only'.")


def _tool_names(tools: Any) -> Iterator[str]:
    """In any vendor's shape. A built-in tool goes by its type."""
    if isinstance(tools, Mapping):
        yield str(tools.get("name") or re.sub(r"(_use)?_preview.*|_20\d\d.*", "", str(tools.get("type"))))
        if tools.keys().isdisjoint(("name", "type")):  # Gemini's go by their key.
            yield from (re.sub("(?=[A-Z])", "_", key).lower() for key in tools)
        yield from _tool_names([value for key, value in tools.items() if "name" not in tools or key == "tools"])
    elif isinstance(tools, list):
        for tool in tools:
            yield from _tool_names(tool)
