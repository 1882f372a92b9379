"""The types of provider, and what sets each apart."""

from dataclasses import dataclass

from ..core.errors import invalid
from ..core.safe_text import quote
from .client import Request
from .documents import PDF

_HTTP_KEYS = ("base_url", "api_key_env", "headers_env", "config", "timeout", "retries")


@dataclass(frozen=True)
class ProviderType:
    """What a type of provider can do. Other folders read these fields, and never the type's name."""

    keys: tuple[str, ...] = ()  # The fields of ``Provider`` that it takes, beside those that every type does.
    runs_user_code: bool = False  # Its answers may change with the code, and depend on the case's variables.
    may_know_cost: bool = False  # Even with no ``pricing``.
    answers_from_case: bool = False  # It makes no call, so each case has one answer and that costs nothing.
    embeds: bool = False
    takes_pdf: bool = True
    required: tuple[str, ...] = ("model",)

    @property
    def may_omit_tool_calls(self) -> bool:
        """Whether a reply without tool calls leaves open that there were some."""
        return self.runs_user_code or self.answers_from_case


@dataclass(frozen=True, kw_only=True)
class Vendor(ProviderType):
    """A type that is called over HTTP. ``codec`` names the module of its wire format in ``codecs/``."""

    keys: tuple[str, ...] = _HTTP_KEYS
    codec: str
    base_url: str
    base_url_env: str = ""
    headers_env: str = ""  # Where its SDK finds more headers, as lines of ``Name: value``.
    key_envs: tuple[str, ...]
    needs_key: bool = True  # At the vendor's own address.


TYPES: dict[str, ProviderType] = {
    "callback": ProviderType(
        keys=("output", "context", "tool_calls", "timeout", "retries", "version"),
        runs_user_code=True,
        may_know_cost=True,
        embeds=True,
    ),
    "recorded": ProviderType(answers_from_case=True, may_know_cost=True, required=()),
    "http": Vendor(
        codec="endpoint",
        base_url="",
        key_envs=(),
        needs_key=False,
        keys=("url", "body", "output", "context", "tool_calls", "headers_env", "timeout", "retries", "version"),
        required=("url", "body", "output"),
        runs_user_code=True,
    ),
    "openai": Vendor(
        codec="openai",
        embeds=True,
        base_url="https://api.openai.com/v1",
        base_url_env="OPENAI_BASE_URL",
        headers_env="OPENAI_CUSTOM_HEADERS",
        key_envs=("OPENAI_API_KEY",),
    ),
    "openai-responses": Vendor(
        codec="openai_responses",
        base_url="https://api.openai.com/v1",
        base_url_env="OPENAI_BASE_URL",
        headers_env="OPENAI_CUSTOM_HEADERS",
        key_envs=("OPENAI_API_KEY",),
    ),
    "anthropic": Vendor(
        codec="anthropic",
        base_url="https://api.anthropic.com",
        base_url_env="ANTHROPIC_BASE_URL",
        headers_env="ANTHROPIC_CUSTOM_HEADERS",
        key_envs=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "google": Vendor(
        codec="google",
        embeds=True,
        base_url="https://generativelanguage.googleapis.com",
        base_url_env="GOOGLE_GEMINI_BASE_URL",
        key_envs=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "ollama": Vendor(
        codec="ollama",
        embeds=True,
        base_url="http://127.0.0.1:11434",
        base_url_env="OLLAMA_HOST",
        key_envs=("OLLAMA_API_KEY",),
        needs_key=False,
        takes_pdf=False,
        may_know_cost=True,
    ),
    "xai": Vendor(
        codec="openai", base_url="https://api.x.ai/v1", key_envs=("XAI_API_KEY",), takes_pdf=False, may_know_cost=True
    ),
    "groq": Vendor(
        codec="openai",
        base_url="https://api.groq.com",
        base_url_env="GROQ_BASE_URL",
        key_envs=("GROQ_API_KEY",),
        takes_pdf=False,
    ),
    "openrouter": Vendor(
        codec="openai", base_url="https://openrouter.ai/api/v1", key_envs=("OPENROUTER_API_KEY",), may_know_cost=True
    ),
}
VENDORS = {name: kind for name, kind in TYPES.items() if isinstance(kind, Vendor)}


def check_documents(kind: str, request: Request) -> None:
    for document in request.documents:
        if document.media_type == PDF and not TYPES[kind].takes_pdf:
            raise invalid(f"{kind} cannot take the PDF {quote(document.name)}; give it as text or as images.")
