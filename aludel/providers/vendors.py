"""What each HTTP provider type needs: its wire format, address and environment variables."""

from __future__ import annotations

from typing import NamedTuple


class Vendor(NamedTuple):
    codec: str
    base_url: str
    base_url_env: str
    key_envs: tuple[str, ...]
    takes_pdf: bool = True
    reports_cost: bool = False


VENDORS = {
    "openai": Vendor("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
}
