"""Tell from a vendor's error whether to try again, give up on the call, or stop the run."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import urllib3

from ...core.errors import NotMeasured

# The kinds of failure that may pass by themselves. In the silent ones, the server itself said nothing.
SILENT = frozenset({"unreachable", "connection_error", "timeout", "gateway_error"})
TRANSIENT = SILENT | {"rate_limited", "server_error"}
_FATAL = frozenset({"quota_exhausted", "authentication_failed", "model_not_found", "redirected"})  # These stop the run.

_BAD_KEY = r"API_KEY_INVALID|invalid_api_key|authentication_error|(?i:incorrect api key|api key not valid)"
_NO_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|_(spend|usage)_limit_(exceeded|reached)"
    r'|"quotaId": "[^"]*PerDay|credit balance is too low|specified (workspace )?API usage limits'
)
_NO_MODEL = r"model_not_found|model_decommissioned|DeploymentNotFound|(?i:not a valid model|model not found)"
_BLOCKED = r'"content_filter"|_policy_violation|"bio_policy"|"flagged_input"|(?i:moderation)'
_GUARDRAIL = r'"error_type": "refusal"|"message": "Request blocked|(?i:guardrail)'
_QUOTED = ("failed_generation", "flagged_input", "input")  # Keys under which an error repeats a model's or user's text.
_LASTING_CODE = r"^invalid_|image|_policy|_mismatch|context_length"  # See the OpenAI SDK's ``response_error.py``.


def embedded_error(body: Any) -> Any:
    """The error inside an HTTP 200, if there is one."""
    try:
        return body.get("error") or body["choices"][0].get("error")
    except (LookupError, TypeError, AttributeError):
        return None


def _strip_quoted_text(error: Any) -> Any:
    """An error without the text that it only repeats, by which a model could otherwise end the run."""
    if isinstance(error, dict):
        return {key: None if key in _QUOTED else _strip_quoted_text(item) for key, item in error.items()}
    if isinstance(error, list):
        return [_strip_quoted_text(item) for item in error]
    if isinstance(error, str):  # Such as an upstream error, passed on as text.
        return re.split("failed_generation|flagged_input", error, maxsplit=1)[0]
    return error


def _as_text(error: Any) -> str:
    return error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)


def classify(status: int, error: Any, key_source: str, is_vendor: bool) -> NotMeasured:
    """Make a failure of an error reply's JSON or text. The message goes after the provider's name.

    Only a vendor's words are searched. Those of a user's own service could be anything.
    """
    said, text = f"answered HTTP {status}", _as_text(error)
    words = _as_text(_strip_quoted_text(error))[:20_000] if is_vendor else ""
    if status == 200:
        code = error.get("code") if isinstance(error, dict) else None
        if type(code) is int and code >= 400:
            status = code
        elif re.search(_LASTING_CODE, str(code)):
            status = 400
        else:
            status = 429 if code == "rate_limit_exceeded" else 500
        said = f"reported error {status} inside an HTTP 200"

    def says(pattern: str) -> bool:
        return re.search(pattern, words) is not None

    def failure(kind: str, hint: str) -> NotMeasured:
        return NotMeasured(kind, f"{said}; {hint}", text, fatal=kind in _FATAL)

    if status == 402 and says("openrouter_in_flight_budget"):  # OpenRouter's docs, "Errors and Debugging".
        return failure("rate_limited", "the calls in flight hold all its credit, so lower concurrency")
    if status == 402 or says(_NO_QUOTA) or (status == 403 and says('"limit_source": "')):
        return failure("quota_exhausted", "its quota or credit is spent, so check the account's billing")
    if (status in (400, 403) and says(_BLOCKED)) or (status == 403 and says(_GUARDRAIL)):
        return failure("blocked", "it blocked the prompt")
    if status == 407:
        return failure("authentication_failed", "check the login in HTTP_PROXY")
    if status in (401, 403) or says(_BAD_KEY):
        return failure("authentication_failed", f"check the key in {key_source}")
    if status in (404, 405) or says(_NO_MODEL):
        return failure("model_not_found", "check the model's name and the base_url" if is_vendor else "check the url")
    if 300 <= status < 400:
        return failure("redirected", "redirects are not followed, so give the final address")
    if status in (429, 498):  # The latter is Groq's lack of capacity (its docs, "Flex Processing").
        return failure("rate_limited", "lower concurrency or set requests_per_minute")
    if status in (408, 409) or (status >= 500 and status != 501):
        return NotMeasured("gateway_error" if status in (502, 503, 504) else "server_error", said, text)
    return failure("bad_request", "it refused the request, and the error's detail (--include-output) says why")


def server_delay(headers: Mapping[str, str], detail: str) -> float | None:
    """How many seconds the server asked us to wait."""
    with suppress(KeyError, ValueError):
        if 0 <= (milliseconds := float(headers["retry-after-ms"])) < float("inf"):
            return milliseconds / 1000
    with suppress(KeyError, ValueError, urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(headers["retry-after"])
    in_body = re.search(r'"retryDelay": "(\d+(?:\.\d+)?)s"', detail)  # Google's ``google.rpc.RetryInfo``.
    return float(in_body[1]) if in_body else None
