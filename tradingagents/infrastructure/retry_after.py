"""Parses the delay that a server requests before a retry."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_SECONDS_PER_UNIT = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60, "s": 1}
_COMPONENT = r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|mil|h|m|s)[a-z]*"
_DURATION = rf"(?:{_COMPONENT} ?)+"
_DELAY_IN_TEXT = re.compile(rf"""(?:(?:try again|retry) (?:in|after) |retry_?delay["': ]+)({_DURATION})""")


def parse_retry_delay(headers: Mapping[str, str], text: str = "") -> float | None:
    """Return the delay in seconds that the response `headers` or the error message `text` request, or None."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        retry_at = parsedate_to_datetime(headers["retry-after"])
        return max(0.0, (retry_at.replace(tzinfo=retry_at.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    if match := _DELAY_IN_TEXT.search(text.lower()):
        return _parse_duration(match[1])
    # Every limit has a reset time, but only that of an exhausted limit delays a retry.
    reset_delays = [
        _parse_duration(headers.get(f"x-ratelimit-reset-{unit}", ""))
        for unit in ("requests", "tokens")
        if headers.get(f"x-ratelimit-remaining-{unit}", "0") == "0"
    ]
    return max(reset_delays, default=0) or None


def _parse_duration(text: str) -> float:
    return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in re.findall(_COMPONENT, text))
