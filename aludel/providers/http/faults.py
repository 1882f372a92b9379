"""Tell from a vendor's error whether to try again, give up on the call, or stop the run."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from ...errors import NotMeasured

# Kinds that may pass by themselves.
SILENT = frozenset({"unreachable", "connection_error", "timeout", "gateway_error"})
TRANSIENT = SILENT | {"rate_limited", "server_error"}

_BAD_KEY = r"API_KEY_INVALID|invalid_api_key|authentication_error|(?i:incorrect api key|api key not valid)"
_NO_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|_(spend|usage)_limit_(exceeded|reached)"
    r'|"quotaId": "[^"]*PerDay|credit balance is too low|specified (workspace )?API usage limits'
)
_NO_MODEL = r"model_not_found|model_decommissioned|DeploymentNotFound|(?i:not a valid model|model not found)"
_BLOCKED = r'"content_filter"|content_policy_violation|flagged_input|(?i:moderation)'


def embedded_error(body: Any) -> Any:
    """The error inside an HTTP 200, if there is one."""
    with suppress(LookupError, TypeError, AttributeError):
        return body.get("error") or body["choices"][0]["error"]
    return None


def classify(status: int, error: Any, key_source: str) -> NotMeasured:
    """``error`` is the reply's JSON, or its text. The message goes after the provider's name."""
    said, text = f"answered HTTP {status}", error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    if status == 200:
        code = error.get("code") if isinstance(error, dict) else None
        status = code if type(code) is int and code >= 400 else 500
        said = f"reported error {status} inside an HTTP 200"

    def says(pattern: str) -> bool:
        return re.search(pattern, text[:20_000]) is not None

    def fatal(kind: str, cure: str) -> NotMeasured:
        return NotMeasured(kind, f"{said}; {cure}", text, fatal=True)

    if status == 402 or says(_NO_QUOTA):
        return fatal("quota_exhausted", "its quota or credit is spent, so check the account's billing")
    if status in (400, 403) and says(_BLOCKED):
        return NotMeasured("blocked", f"{said}; it blocked the prompt", text)
    if status == 407:
        return fatal("authentication_failed", "check the login in HTTP_PROXY")
    if status in (401, 403) or says(_BAD_KEY):
        return fatal("authentication_failed", f"check the key in {key_source}")
    if status in (404, 405) or says(_NO_MODEL):
        return fatal("model_not_found", "check the model's name and the base_url")
    if 300 <= status < 400:
        return fatal("redirected", "redirects are not followed, so set base_url to the final address")
    if status == 429:
        return NotMeasured("rate_limited", f"{said}; lower concurrency or set requests_per_minute", text)
    if status in (408, 409) or (status >= 500 and status != 501):
        return NotMeasured("gateway_error" if status in (502, 503, 504) else "server_error", said, text)
    return NotMeasured(
        "bad_request", f"{said}; it refused the request, and the error's detail (--include-output) says why", text
    )


def server_delay(headers: Mapping[str, str], detail: str) -> float | None:
    """How many seconds the server asked us to wait."""
    after = headers.get("retry-after", "")
    in_body = re.search(r'"retryDelay": "([\d.]+)s"', detail)
    for value, unit in ((headers.get("retry-after-ms", ""), 0.001), (after, 1), (in_body[1] if in_body else "", 1)):
        with suppress(ValueError):
            if 0 <= float(value) < float("inf"):
                return float(value) * unit
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(after):
            return max(0.0, mktime_tz(date) - time.time())
    return None
