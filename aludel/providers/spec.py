"""A provider's spec: plain data that names its keys but never holds one."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from ..core import Json, paths, templates, user_code, values
from ..core.errors import invalid
from ..core.results import Record
from ..core.safe_text import quote, suggest
from . import import_paths, queries
from .digests import digest
from .pricing import check_pricing
from .vendors import TYPES, ProviderType

_COMMON_KEYS = ("type", "model", "name", "pricing", "requests_per_minute", "allow_truncated")
_SERVICE_KEYS = ("url", "body", "output", "context", "tool_calls", "version")
KEYS = (*_COMMON_KEYS, "base_url", "api_key_env", "headers_env", "config", "timeout", "retries", *_SERVICE_KEYS)

_ADDRESSES = ("url", "base_url")

_TYPE_AND_MODEL = "type:model, such as openai:MODEL or callback:app.py:answer"
_EXAMPLES = {"http": "{type: http, url: URL, body: {question: '{{prompt}}'}, output: answer} in a suite file"}

# Searched for in a spec written as JSON.
_LITERAL_KEY = r"""(?ix)
      "(?:[\w-]*(?:api[_-]?key|secret|password|(?:access|auth|api|bearer)[_-]token)|authorization|token)":\ "(?!\{\{)
    | (?<![\w/-])(?:sk-|gsk_|xai-|AIza)[\w-]{16,} | "sk-\w | "bearer\ \S+"
    | "(?:base_)?url":\ "[^"]*(?:@|[?&][\w-]*(?:key|token|secret|sig|code)=)
"""


@dataclass(frozen=True)
class Provider:
    """A model, or a callback into your app, and how to reach it. Wherever one is wanted, ``"type:model"`` will do.

    Attributes:
        type: ``callback``, ``http`` for your own service, or a vendor such as ``openai`` or ``ollama``.
        model: The model's name, or a callback's import path.
        name: What reports call it; by default ``type:model``.
        base_url: Another address than the vendor's own. It gets only a key that this spec names.
        api_key_env: The environment variable that holds the key, in place of the usual one.
        headers_env: Extra headers, each with the environment variable that holds its value.
        config: Parameters of the request, such as ``temperature`` and ``max_tokens``.
        pricing: USD per million tokens: ``input``, ``output``, and optionally ``cache_read`` and ``cache_write``.
        timeout: Seconds for one whole request, or one call of a callback.
        retries: Further tries after a transient error.
        requests_per_minute: Spaces out the calls.
        allow_truncated: Score a reply that the token limit cut off, which is otherwise an error.
        url: For ``http``: where to POST. Its path and query are filled like the body.
        body: For ``http``: the JSON to send, with ``{{prompt}}``, ``{{messages}}`` and the case's variables in it.
        output: For ``http`` or a callback: the path of the answer in the reply, such as ``choices.0.text``.
        context: Likewise, the path of the retrieved passages.
        tool_calls: Likewise, the path of the tool calls.
        version: For a callback or ``http``: any text that you change with the app, so that ``reuse`` can answer for it.

    Raises:
        AludelError: A value is wrong, or looks like a literal key.
    """

    type: str
    model: str = ""
    _: KW_ONLY
    name: str = ""
    base_url: str | None = None
    api_key_env: str | None = None
    headers_env: Mapping[str, str] | None = None
    config: Mapping[str, Any] | None = None
    pricing: Mapping[str, Any] | None = None
    timeout: float | None = None
    retries: int | None = None
    requests_per_minute: float | None = None
    allow_truncated: bool | None = None
    url: str | None = None
    body: Any = None
    output: str | None = None
    context: str | None = None
    tool_calls: str | None = None
    version: str | None = None
    _function: user_code.Function | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        given = {key: getattr(self, key) for key in KEYS if getattr(self, key) not in (None, "", {})}
        _refuse_literal_key(given)
        checked = {key: _CHECKS[key](value, f"a provider's '{key}'") for key, value in given.items()}
        if self.type not in TYPES:
            raise invalid(f"the provider type {quote(self.type)} is unknown; {suggest(self.type, TYPES)}")
        for key in traits(self).required:
            if key not in checked:
                raise invalid(f"a provider needs a '{key}'; write {_EXAMPLES.get(self.type, _TYPE_AND_MODEL)}.")
        for key in checked:
            if key not in (*_COMMON_KEYS, *traits(self).keys):
                raise invalid(f"a provider of the type {self.type} has no '{key}'; remove it.")
        for key in checked.keys() & _ADDRESSES:
            checked[key] = queries.whole(checked[key])  # So that it goes along to another process.
        if "url" in checked:
            checked["model"] = checked["url"].partition("?")[0]
            if checked.get("name") == f"{self.type}:{checked['url']}":  # As earlier releases stored it.
                del checked["name"]
            if not templates.names(sent_templates(checked)):
                raise invalid("a provider's 'body' would be the same for every case; put {{prompt}} in it.")
        name = f"{self.type}:{checked['model']}" if "model" in checked else self.type
        vars(self).update({"name": name, **checked})

    @cached_property
    def id(self) -> str:
        """An id made from the whole spec, and so the same on every machine."""
        return digest(["provider", definition(self)])


def traits(provider: Provider) -> ProviderType:
    return TYPES[provider.type]


def may_have_changed(provider: Provider) -> bool:
    """Whether it is the user's own code, with no ``version`` to say that a recording still speaks for it."""
    return traits(provider).runs_user_code and not provider.version


def function_of(provider: Provider) -> user_code.Function | None:
    """The callable that a provider was made from in Python, if it was."""
    return provider._function  # noqa: SLF001


def definition(provider: Provider) -> Json:
    """The spec as it is stored."""
    given = {key: getattr(provider, key) for key in KEYS if getattr(provider, key) not in (None, {})}
    return {key: queries.stored(value) if key in _ADDRESSES else value for key, value in given.items()}


def sent_templates(fields: Mapping[str, Any]) -> list[Any]:
    """What a service's variables go into, from a provider's fields: its address, its body, and the body's keys."""
    body = fields.get("body")
    return [queries.whole(fields.get("url") or ""), body, json.dumps(body, ensure_ascii=False)]


@dataclass
class ProviderIdentity(Record):
    """A provider as reports and metrics see it."""

    id: str
    name: str
    type: str
    model: str


def identity(provider: Provider) -> ProviderIdentity:
    return ProviderIdentity(provider.id, provider.name, provider.type, provider.model)


def parse(spec: Any, named: Mapping[str, Json] | None = None, folder: str = "", name: str = "") -> Provider:
    """Read any form of spec. ``named`` are a suite file's providers, and ``folder`` is where its paths start."""
    if isinstance(spec, Provider):
        return spec
    if callable(spec):
        return Provider("callback", user_code.path_of(spec), _function=spec)
    if isinstance(spec, str):
        if named and spec in named:
            return Provider(**named[spec])
        kind, colon, model = spec.partition(":")
        if not colon and not (kind in TYPES and not TYPES[kind].required):
            _refuse_literal_key(spec)
            hint = f"write {_TYPE_AND_MODEL}."
            if named:
                hint = suggest(spec, named)
            raise invalid(f"{quote(spec)} is not a provider; {hint}")
        if "." in kind:
            raise invalid(f"{quote(spec)} has no provider type; for your own code write {quote('callback:' + spec)}.")
        spec = {"type": kind, "model": model}
    _refuse_literal_key(values.mapping(spec, "a provider"))
    given = {"type": "", "model": "", "name": name, **values.mapping(spec, "a provider", KEYS)}
    if given["type"] == "callback" and callable(given["model"]):
        given.update(model=user_code.path_of(given["model"]), _function=given["model"])
    elif given["type"] == "callback" and isinstance(given["model"], str):
        given["model"] = import_paths.rebase(given["model"].strip(), folder)
    return Provider(**given)


def choose(given: Any, variable: str, named: Mapping[str, Json] | None = None) -> Provider | None:
    """The provider from a flag or an argument, else from the environment."""
    if given is None:
        given = os.environ.get(variable, "").strip() or None
    return None if given is None else parse(given, named)


def _refuse_literal_key(spec: Any) -> None:
    shown = spec
    has_headers = isinstance(spec, Mapping) and isinstance(spec.get("headers_env"), Mapping)
    if has_headers:  # There, "api-key" is as it should be.
        shown = {**spec, "headers_env": list(spec["headers_env"].values())}
    if re.search(_LITERAL_KEY, json.dumps(shown, default=lambda _: None, skipkeys=True)):
        hint = "put it in an environment variable, and name that in api_key_env or headers_env"
        raise invalid(f"a provider holds what looks like a key; {hint}.", spec)


def _variable(value: Any, what: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"(?![a-f0-9]{32})[A-Za-z_]\w*", value, re.ASCII):
        raise invalid(f"{what} must be the name of an environment variable, such as MY_API_KEY, not its value.")
    return str(value)


def _headers(value: Any, what: str) -> dict[str, str]:
    if not all(re.fullmatch(r"[\w.-]+", str(header), re.ASCII) for header in values.mapping(value, what)):
        raise invalid(f"{what} must map header names to the names of environment variables.")
    return {header: _variable(variable, f"each value in {what}") for header, variable in value.items()}


def check_url(value: Any, what: str) -> str:
    from urllib.parse import urlsplit

    with suppress(ValueError):
        url = urlsplit(str(value).strip())
        if url.scheme in ("http", "https") and url.netloc and url.username is None and not url.fragment:
            return str(value).strip()
    raise invalid(f"{what} must be an address that starts with http:// or https://, with no login or # in it.")


_CHECKS: Mapping[str, Any] = {
    "type": values.label,
    "model": values.label,
    "name": values.label,
    "version": values.label,
    "base_url": check_url,
    "api_key_env": _variable,
    "headers_env": _headers,
    "config": values.json_object,
    "pricing": check_pricing,
    "url": check_url,
    "allow_truncated": values.flag,
    "body": lambda value, _: values.as_data(value),
    "output": paths.check,
    "context": paths.check,
    "tool_calls": paths.check,
    "timeout": lambda value, what: values.number(value, what, 0.001, 86_400),
    "retries": lambda value, what: values.integer(value, what, 0, 1000),
    "requests_per_minute": lambda value, what: values.number(value, what, 0.01),
}
