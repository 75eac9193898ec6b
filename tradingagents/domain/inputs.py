"""Parsing and validation of user input: tickers, dates, amounts and choices."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from difflib import get_close_matches

from tradingagents.domain.errors import InputError
from tradingagents.domain.text import quote_input

DateLike = date | str

SECONDS_PER_DAY = 86_400

_TICKER = re.compile(r"\^?[A-Z0-9]+(?:[.\-=&_][A-Z0-9]+)*")
_SHARE_CLASS = re.compile(r"([A-Z]+)[.-]([ABC])")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d{1,2})\2(\d{1,2})|(\d{4})(\d\d)(\d\d)")
_AMOUNT = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d{1,2})?")
_MAX_TICKER_LENGTH = 24
_MIN_YEAR, _MAX_YEAR = 1900, 2200


def normalize_ticker(ticker: str) -> str:
    """Return the canonical spelling of an upper-case ticker: a US share class has a dot, as in `BRK.B`."""
    return list_ticker_spellings(ticker)[-1]


def list_ticker_spellings(ticker: str) -> list[str]:
    """Return the spellings of `ticker`: `BRK-B`, as Yahoo and the SEC write a share class, then `BRK.B`."""
    match = _SHARE_CLASS.fullmatch(ticker)
    return [f"{match[1]}-{match[2]}", f"{match[1]}.{match[2]}"] if match else [ticker]


def parse_ticker(text: str) -> str:
    """Return the canonical ticker for `text`. Tickers are used in paths, so any other text raises InputError."""
    ticker = str(text).strip().removeprefix("$").upper()
    if len(ticker) > _MAX_TICKER_LENGTH or not _TICKER.fullmatch(ticker):
        raise InputError(f"{quote_input(text)} is not a ticker. Examples: NVDA, BRK.B, 0700.HK, BTC-USD.")
    return normalize_ticker(ticker)


def parse_tickers(texts: str | Iterable[str]) -> list[str]:
    """Return the distinct tickers in `texts`, split at commas and spaces. Raises InputError for an invalid one."""
    arguments = [texts] if isinstance(texts, str) else texts
    parts = (part for text in arguments for part in re.split(r"\s*,\s*|\s+", text.strip().strip(",")))
    return list(dict.fromkeys(parse_ticker(part) for part in parts))


def parse_date(value: DateLike) -> date:
    """Return `value`, a date or year-first text, as a date. Raises InputError if it is invalid or out of range."""
    if isinstance(value, date):
        value = value.isoformat()[:10]
    match = _YEAR_FIRST.fullmatch(str(value).strip())
    if not match:
        raise InputError(f"{quote_input(value)} is not a date. Write it as YYYY-MM-DD, such as 2024-02-15.")
    year, month, day = (int(part) for part in match.groups() if part and part.isdigit())
    if not _MIN_YEAR <= year <= _MAX_YEAR:
        raise InputError(f"{quote_input(value)} is not a date between {_MIN_YEAR} and {_MAX_YEAR}.")
    try:
        return date(year, month, day)
    except ValueError as error:
        raise InputError(f"{quote_input(value)} is not a date: {error}.") from None


def end_of_day(day: date) -> datetime:
    """Return the last UTC instant of `day`: after every exchange's close of `day`, and before any next close."""
    return datetime.combine(day, time.max, UTC)


def parse_period(start: DateLike, end: DateLike) -> tuple[date, date]:
    """Return `start` and `end` as dates. Raises InputError if either is invalid or `start` is after `end`."""
    start_date, end_date = parse_date(start), parse_date(end)
    if start_date > end_date:
        raise InputError(f"The start, {start_date}, is after the end, {end_date}.")
    return start_date, end_date


def parse_amount(text: str) -> float:
    """Return the unsigned money amount in `text`, such as `$10,000.50`. Raises InputError for other text."""
    digits = text.strip().lstrip("$€£")
    if not _AMOUNT.fullmatch(digits):
        raise InputError(f"{quote_input(text)} is not an amount. Write it as 2500 or 10,000.50, with no sign.")
    return float(digits.replace(",", ""))


def find_closest_name(name: str, candidates: Iterable[str]) -> str:
    """Return the item of `candidates`, which must not be empty, that is most similar to `name`."""
    return get_close_matches(name, list(candidates), n=1, cutoff=0)[0]


def parse_choice(value: str, options: Iterable[str], label: str) -> str:
    """Return `value` in lower case. Raises InputError, naming the parameter `label`, unless it is in `options`."""
    choices = list(options)
    name = str(value).strip().lower()
    if name not in choices:
        raise InputError(f"Unknown {label} {quote_input(value)}. Choose from: {', '.join(choices)}.")
    return name
