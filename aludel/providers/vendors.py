"""What each HTTP provider type needs: its wire format, address and environment variables."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import invalid
from ..errors.safe_text import quote
from ..inputs.documents import PDF
from ..records import Request


class Vendor(NamedTuple):
    codec: str
    base_url: str
    base_url_env: str
    key_envs: tuple[str, ...]
    takes_pdf: bool = True
    reports_cost: bool = False


VENDORS = {
    "openai": Vendor("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "anthropic": Vendor(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    ),
    "google": Vendor(
        "google",
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "ollama": Vendor("ollama", "http://127.0.0.1:11434", "OLLAMA_HOST", ("OLLAMA_API_KEY",), takes_pdf=False),
    "xai": Vendor("openai", "https://api.x.ai/v1", "", ("XAI_API_KEY",), takes_pdf=False, reports_cost=True),
    "groq": Vendor("openai", "https://api.groq.com", "GROQ_BASE_URL", ("GROQ_API_KEY",), takes_pdf=False),
    "openrouter": Vendor("openai", "https://openrouter.ai/api/v1", "", ("OPENROUTER_API_KEY",), reports_cost=True),
}


def check_documents(kind: str, request: Request) -> None:
    for document in request.documents:
        if document.media_type == PDF and not VENDORS[kind].takes_pdf:
            raise invalid(f"{kind} cannot take the PDF {quote(document.name)}; give it as text or as images.")
