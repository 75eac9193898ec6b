"""Classifies a provider's error by status and text, because the clients share no exception classes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from tradingagents.infrastructure.retry_after import parse_retry_delay

FailureKind = Literal[
    "transient",  # the same request may succeed later
    "rate_limit",  # the same request will succeed at a lower request rate
    "context_length",
    "output_mode",
    "temperature",
    "max_tokens_name",  # max_tokens or max_completion_tokens is unsupported
    "max_tokens_value",
    "authentication",
    "not_found",
    "quota",
    "filtered",
    "rejected",  # a client error with no recognised cause
]


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_PARSING_ERROR_TYPES = ("AttributeError", "IndexError", "JSONDecodeError", "KeyError", "TypeError")
_LOST_RESPONSE_ERROR_TYPES = ("ReadError", "ReadTimeout", "ReadTimeoutError", "RemoteProtocolError")
_CONTEXT_LENGTH = _compile_pattern(
    r"context[ _]?(length|window|size|limit|overflow)|(prompt|input|request|messages?) (is |are )?too (long|large)"
    r"|maximum (prompt|model) length|input tokens? (count )?.{0,20}exceed|too many (input )?tokens(?!, please wait)"
    r"|reduce the length"
)
_NO_CREDIT = _compile_pattern(
    r"insufficient[_ ](quota|balance|credits|funds)|credit balance|billing[_ ]hard|(spend|spending) limit"
)
_QUOTA = _compile_pattern(
    r"usage limit|exceeded your current quota|quota (is |was |has been )?(exceeded|exhausted)|per[ _-]?day"
)
# A quota that resets within this time is waited for, whatever its name.
_MAX_QUOTA_WAIT_SECONDS = 600
_RATE_LIMIT = _compile_pattern(r"per[ _-]?(minute|min\b|second)")
_INVALID_KEY = _compile_pattern(
    r"api[ _-]?key.{0,12}(not valid|invalid|expired)|(invalid|incorrect)[ _](x-)?api[ _-]?key|locate credentials"
    r"|resolve authentication"
)
_UNKNOWN_MODEL = _compile_pattern(
    r"model_not_found|(invalid|unknown) model|not a valid model|model .{0,80}not (exist|found)"
)
_FILTERED = _compile_pattern(r"content[ _](filter|policy|management)|moderation|flagged")
_FAILED_GENERATION = _compile_pattern(r"tool_use_failed|json_validate_failed|failed_generation")
_OUTPUT_MODE = _compile_pattern(r"response[_ ]format|schema|structured output|grammar|\btools?\b|tool_|function.call")
_UNSUPPORTED = _compile_pattern(r"support|requires|unknown|unrecognized|not (permitted|allowed|implemented)|extra[_ ]")
_MAX_TOKENS_PARAMETER = _compile_pattern(r"max_(completion_|output_)?tokens")
_OUT_OF_RANGE = _compile_pattern(r"too large|at most|less than|range|maximum|exceed")
_STATUS_IN_TEXT = _compile_pattern(r"""(?:code|status)["']?: ["']?([45]\d\d)\b""")


@dataclass(frozen=True)
class Failure:
    """A request that produced no reply.

    Attributes:
        kind: The cause, which decides whether and how the request is retried.
        text: The provider's message, not yet redacted.
        retry_after_seconds: The delay that the server requested, if any.
        may_be_billed: Whether the request was sent and then timed out or lost its connection.
    """

    kind: FailureKind
    text: str
    retry_after_seconds: float | None = None
    may_be_billed: bool = False


def classify_error(error: BaseException) -> Failure:
    """Return the failure that `error`, raised by a provider's client, represents."""
    chain = [error]
    while chain[-1].__cause__ is not None and chain[-1].__cause__ not in chain:
        chain.append(chain[-1].__cause__)
    text = str(error) or type(error).__name__
    if type(error).__name__ in _PARSING_ERROR_TYPES:
        text = _extract_body_error(error) or f"the server's response was not a chat completion ({text})"
    # A client's message may omit the error code, which is in the response body.
    details = f"{type(error).__name__} {text} {getattr(error, 'body', None) or ''}"
    status = _find_status(chain, details)
    if status is not None and str(status) not in text:
        text = f"status {status}: {text}"
    delay_seconds = parse_retry_delay(_find_headers(chain), details)
    may_be_billed = any(type(item).__name__ in _LOST_RESPONSE_ERROR_TYPES for item in chain)
    return Failure(_classify_kind(status, details, delay_seconds), text, delay_seconds, may_be_billed)


def _extract_body_error(error: Any) -> str | None:
    # For an error body with status 200, which the client failed to parse as a completion.
    with suppress(AttributeError, KeyError, RuntimeError, TypeError, ValueError):
        return str(error.response.json()["error"])
    return None


def _is_quota_spent(text: str, delay_seconds: float | None) -> bool:
    is_burst_limit = _RATE_LIMIT.search(text) if delay_seconds is None else delay_seconds <= _MAX_QUOTA_WAIT_SECONDS
    return bool(_NO_CREDIT.search(text) or (_QUOTA.search(text) and not is_burst_limit))


def _classify_kind(status: int | None, text: str, delay_seconds: float | None) -> FailureKind:
    if status == 402 or ((status or 0) < 500 and _is_quota_spent(text, delay_seconds)):
        return "quota"
    if status in (401, 403) or _INVALID_KEY.search(text):
        return "authentication"
    # With status 429, "too many tokens" refers to the rate limit, unless this request alone exceeds it.
    if status == 413 or ("request too large" in text.lower() if status == 429 else _CONTEXT_LENGTH.search(text)):
        return "context_length"
    if status == 429:
        return "rate_limit"
    if status in (408, 409, 425) or _FAILED_GENERATION.search(text):
        return "transient"
    is_client_error = status is not None and status < 500
    # Some servers report an unsupported option with status 404, 500 or 200.
    if (is_client_error and status != 404) or _UNSUPPORTED.search(text):
        if "temperature" in text.lower():
            return "temperature"
        if _MAX_TOKENS_PARAMETER.search(text):
            return "max_tokens_value" if _OUT_OF_RANGE.search(text) else "max_tokens_name"
        if _OUTPUT_MODE.search(text):
            return "output_mode"
    if status == 404 or _UNKNOWN_MODEL.search(text):
        return "not_found"
    if is_client_error:
        return "filtered" if _FILTERED.search(text) else "rejected"
    return "transient"


def _find_status(chain: list[BaseException], text: str) -> int | None:
    for error in chain:
        response: Any = getattr(error, "response", None)
        candidates = [getattr(error, "status_code", None), getattr(error, "code", None)]
        candidates.append(getattr(response, "status_code", None))
        if isinstance(response, dict):  # botocore
            candidates.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
        for status in candidates:
            if isinstance(status, int) and 400 <= status < 600:
                return status
    match = _STATUS_IN_TEXT.search(text)  # an error body with status 200
    return int(match[1]) if match else None


def _find_headers(chain: list[BaseException]) -> Any:
    for error in chain:
        response = getattr(error, "response", None)
        if isinstance(response, dict):  # botocore
            return response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        if headers := getattr(response, "headers", None):
            return headers
    return {}
