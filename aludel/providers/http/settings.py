"""An HTTP provider's settings, completed from the environment and validated before the first call."""

import os
import re

import attr

from ...core import values
from ...core.errors import AludelError, invalid
from ...core.safe_text import SHORTEST_KEY, flatten, quote
from .. import codecs, queries
from ..codecs import Codec
from ..spec import Provider, check_url
from ..vendors import VENDORS, Vendor

_OWN_FIELDS = {"model", "messages", "contents", "input", "stream", "background"}


@attr.s(auto_attribs=True, frozen=True, eq=False, repr=False)  # No repr: the headers hold the key.
class Settings:
    provider: Provider = attr.ib()
    codec: Codec
    url: str = attr.ib()
    headers: dict[str, str] = attr.ib()
    secrets: list[str]
    key_source: str
    timeout: float
    retries: int

    @provider.validator
    def _check_config(self, _: object, provider: Provider) -> None:
        config = provider.config or {}
        if "temperature" in config:
            highest = 1 if provider.type == "anthropic" else 2
            values.number(config["temperature"], f"'temperature' of {quote(provider.name)}", 0, highest)
        if "max_tokens" in config:
            values.integer(config["max_tokens"], f"'max_tokens' of {quote(provider.name)}", 1)
        for key in sorted(_OWN_FIELDS & set(config)):
            if config[key] is not False:
                raise invalid(f"aludel sets '{key}' itself; remove it from the config of {quote(provider.name)}.")

    @url.validator
    def _check_url(self, _: object, url: str) -> None:
        check_url(url, VENDORS[self.provider.type].base_url_env or "'url'")

    @headers.validator
    def _check_headers(self, _: object, headers: dict[str, str]) -> None:
        for header, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise invalid(f"the key for the header {header} holds a line break or an odd character; copy it again.")


def _environment(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _missing(provider: Provider, variable: str) -> AludelError:
    message = f"Provider {flatten(provider.name)} needs a key; set the environment variable {variable}."
    return AludelError("missing_api_key", message)


def _key(provider: Provider, vendor: Vendor) -> tuple[str, str]:
    """The variable that messages should point to, and the key that goes in the vendor's usual header."""
    if provider.api_key_env:
        return provider.api_key_env, _environment(provider.api_key_env)
    for header, variable in (provider.headers_env or {}).items():
        if re.search("api-?key|^authorization", header.lower()):  # That is its login, so the vendor's key is not sent.
            return variable, ""
    if provider.base_url:  # Whoever can edit a suite file could otherwise have the vendor's key sent anywhere.
        return "the variable that api_key_env names, since a base_url is sent no other", ""
    for variable in vendor.key_envs:
        if _environment(variable):
            return variable, _environment(variable)
    return next(iter(vendor.key_envs), "headers_env"), ""


def _custom_headers(vendor: Vendor) -> dict[str, str]:
    lines = [line.partition(":") for line in _environment(vendor.headers_env).split("\n")]
    headers = {name.strip(): value.strip() for name, colon, value in lines if colon}
    if not all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in headers):
        raise invalid(f"{vendor.headers_env} must have one header on each line, as Name: value.")
    return headers


def resolve(provider: Provider) -> Settings:
    vendor = VENDORS[provider.type]
    base_url = queries.whole(provider.url or provider.base_url or _environment(vendor.base_url_env))
    if queries.HIDDEN in base_url:
        cause = f"an address's query is never stored, and no suite file has that of {quote(provider.name)}"
        raise invalid(f"{cause}; start a new run, or give the provider again.")
    key_source, key = _key(provider, vendor)
    needs_key = vendor.needs_key and not (base_url or provider.headers_env)
    if not key and (provider.api_key_env or needs_key):
        raise _missing(provider, key_source)

    codec = codecs.codec(vendor.codec)
    url, headers = codec.address(provider, base_url or vendor.base_url, key, key_source)
    extra = {} if provider.base_url else _custom_headers(vendor)
    logins = [value for header, value in extra.items() if value and re.search(queries.SECRET_NAME, header)]
    for header, variable in (provider.headers_env or {}).items():
        if not (value := _environment(variable)):
            raise _missing(provider, variable)
        extra[header] = value
        logins.append(value)
    for header, value in extra.items():
        headers = {name: old for name, old in headers.items() if name.lower() != header.lower()} | {header: value}
    secrets = [key, *logins, *(login.split()[-1] for login in logins)]
    secrets += [secret for secret in queries.secrets(base_url) if len(secret) >= SHORTEST_KEY]
    return Settings(
        provider=provider,
        codec=codec,
        url=url,
        headers={"Content-Type": "application/json", "User-Agent": "aludel", **headers},
        secrets=sorted(filter(None, secrets), key=len, reverse=True),
        key_source=key_source,
        timeout=provider.timeout or 300,
        retries=3 if provider.retries is None else provider.retries,
    )
