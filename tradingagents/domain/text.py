"""Formatting of numbers, sanitising of untrusted text, and content digests."""

import hashlib
import math
import re

CHARS_PER_TOKEN = 4

# Terminals execute control codes, bidirectional overrides reorder text, and lone surrogates cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def strip_control_chars(text: str) -> str:
    """Return `text` without control codes (except tab and line feed), bidirectional overrides and lone surrogates."""
    return _UNPRINTABLE.sub("", text)


def collapse_whitespace(text: str) -> str:
    """Return `text` on one line, with single spaces and no control characters."""
    return strip_control_chars(" ".join(text.split()))


def truncate_text(text: str, limit: int) -> str:
    """Return at most `limit` characters of `text`, ending in an ellipsis, at a word boundary if one is near."""
    if len(text) <= limit:
        return text
    prefix = text[: limit - 1]
    space_index = prefix.rfind(" ")
    return (prefix[:space_index] if space_index > 0.8 * limit else prefix) + "…"


def quote_input(value: object, max_length: int = 40) -> str:
    """Format untrusted input for an error message: quoted, with control characters escaped, and truncated.

    Args:
        value: The input. Anything but a string is shown by its `repr`.
        max_length: The number of input characters to keep.
    """
    text = value if isinstance(value, str) else repr(value)
    quoted = repr(text[:max_length]) if isinstance(value, str) else strip_control_chars(text[:max_length])
    return quoted + ("…" if len(text) > max_length else "")


def format_price(value: float | None) -> str:
    """Format `value` with two decimals or, below 10, up to five significant digits. None gives "none"."""
    if value is None:
        return "none"
    if value == 0 or abs(value) >= 10:
        return f"{value:.2f}"
    integer_part, fraction = f"{value:.{4 - math.floor(math.log10(abs(value)))}f}".split(".")
    return f"{integer_part}.{fraction.rstrip('0').ljust(2, '0')}"


def format_change(fraction: float | None) -> str:
    """Format `fraction` as a signed percentage with one decimal. None gives "unavailable"."""
    return "unavailable" if fraction is None else f"{fraction:+z.1%}"


def compute_digest(*parts: object) -> str:
    """Return a 20-character hexadecimal digest of the string forms of `parts`, for use as a content-based ID."""
    joined = "\x1f".join(map(str, parts))
    return hashlib.sha256(joined.encode(errors="surrogatepass")).hexdigest()[:20]
