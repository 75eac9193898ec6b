"""The reader of news, filings and posts, under the field names of common vendors."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from pathlib import Path

from tradingagents.data_sources.files.fact_records import Record, read_records
from tradingagents.domain.errors import InputError
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.text import collapse_whitespace
from tradingagents.infrastructure.tables.dates import format_date_error, read_timestamps
from tradingagents.infrastructure.tables.table import quote_cell
from tradingagents.market_data.calendar import Exchange, get_exchange

# Normalised keys, by priority. EDGAR's reportDate is the end of the period, and is never a publication time.
_EDGAR_TIME_KEYS = (
    *("acceptancedatetime", "accepteddate", "acceptedat", "filedat"),
    *("filingdate", "fileddate", "datefiled", "filed"),
)
_TIME_KEYS = (
    "publishedat",
    *_EDGAR_TIME_KEYS,
    *("publishedutc", "publisheddate", "timepublished", "published", "publishdate", "publicationdate", "pubdate"),
    *("providerpublishtime", "createdutc", "createdat", "created", "datetime", "timestamp", "date", "time"),
)
_REVISION_KEYS = ("updatedat", "updated", "edited")
_TITLE_KEYS = ("title", "headline", "primarydocdescription")
_TEXT_KEYS = ("summary", "text", "description", "teaser", "selftext", "body", "content", "snippet", "message")
_SOURCE_KEYS = ("source", "sourcename", "publisher", "publishername", "site", "subreddit")
_FORM_KEYS = ("form", "formtype")
_URL_KEYS = ("url", "articleurl", "link", "permalink", "reporturl", "filingurl")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")


def resolve_known_at(published: date | datetime, exchange: Exchange) -> datetime:
    """Return the latest UTC instant that `published` can denote on `exchange`.

    A date resolves to the next local midnight. A naive time resolves to the later of UTC and local time.
    """
    if not isinstance(published, datetime):
        return exchange.get_next_midnight(published)
    zones = [published.tzinfo] if published.tzinfo else [UTC, exchange.zone]
    # Local times are ambiguous in the hour when daylight saving time ends.
    instant = max(published.replace(tzinfo=zone, fold=fold).astimezone(UTC) for zone in zones for fold in (0, 1))
    # Exactly midnight is how spreadsheets and pandas write a date that never had a time.
    return max(instant, exchange.get_next_midnight(published.date())) if published.time() == time() else instant


def read_facts(path: Path, kind: FactKind, exchange: Exchange) -> list[Fact]:
    """Return the facts of `kind` in `path`, in file order. `exchange` resolves times that have no zone.

    Raises:
        InputError: The file is unreadable, exceeds a limit, or has a record without a valid time.
    """
    located_records = read_records(path, frozenset(_TIME_KEYS).__contains__)
    locations = [f"{path}, {location}" for location, _ in located_records]
    records = [record for _, record in located_records]
    time_keys = [_find_key(record, _TIME_KEYS) for record in records]
    if "" in time_keys:
        raise InputError(f"{locations[time_keys.index('')]}: each item must be an object with a published_at.")
    published_texts = {row: _get_time_text(records[row], key) for row, key in enumerate(time_keys)}
    published = _parse_times(published_texts, "published_at", locations)
    # A vendor serves the latest revision of a text. published_at is the user's own statement, and is final.
    revision_texts = {
        row: text
        for row, record in enumerate(records)
        if time_keys[row] != "publishedat" and re.search("[1-9].", text := _get_text(record, _REVISION_KEYS))
    }
    revised = _parse_times(revision_texts, "updated_at", locations)
    facts = []
    for row, record in enumerate(records):
        instants = [resolve_known_at(times[row], exchange) for times in (published, revised) if row in times]
        if time_keys[row] in _EDGAR_TIME_KEYS:
            instants.append(_resolve_edgar_time(published[row], time_keys[row]))
        facts.append(_create_fact(record, kind, max(instants)))
    has_unknown_keys = any(record.keys() - _TIME_KEYS for record in records)
    if has_unknown_keys and not any(record.keys() & {*_TITLE_KEYS, *_TEXT_KEYS, *_FORM_KEYS} for record in records):
        raise InputError(f"{path} has no title, summary, text or form field. Rename the field that holds the text.")
    return facts


def _create_fact(record: Record, kind: FactKind, known_at: datetime) -> Fact:
    return Fact(
        kind=kind,
        known_at=known_at,
        title=_get_text(record, _TITLE_KEYS),
        text=_get_text(record, _TEXT_KEYS),
        source=_get_text(record, _SOURCE_KEYS),
        form=_get_text(record, _FORM_KEYS).upper(),
        url=_get_text(record, _URL_KEYS),
    )


def _resolve_edgar_time(timestamp: date | datetime, key: str) -> datetime:
    # EDGAR appends Z to acceptance times, some of which are New York time.
    if key == "acceptancedatetime" and isinstance(timestamp, datetime) and not timestamp.utcoffset():
        timestamp = timestamp.replace(tzinfo=None)
    return resolve_known_at(timestamp, get_exchange("SPY"))


def _get_time_text(record: Record, key: str) -> str:
    """Return the value at `key`, completed by the record's separate time of day and time zone, if it has them."""
    text = _get_text(record, [key])
    if key == "date" and ":" not in text and _TIME_OF_DAY.match(time_of_day := _get_text(record, ["time"])):
        text = f"{text} {time_of_day}"
    if re.search(r"(?<![-+\d:])\d\d?:\d\d(:[\d.]+)?( ?[AP]M)?$", text, re.IGNORECASE):
        text = f"{text} {_get_text(record, ['timezone', 'tz'])}".rstrip()
    return text


def _parse_times(texts: Mapping[int, str], field: str, locations: list[str]) -> dict[int, date | datetime]:
    rows = list(texts)

    def make_error(index: int, problem: str) -> InputError:
        return InputError(f"{locations[rows[index]]}: {field} {quote_cell(texts[rows[index]], 60)} {problem}")

    order, timestamps = read_timestamps(list(texts.values()), make_error)
    if None in timestamps:
        hint = "A time may follow, as in 2024-02-15T16:30:00-05:00."
        raise make_error(timestamps.index(None), f"{format_date_error(order)} {hint}")
    return {row: timestamp for row, timestamp in zip(rows, timestamps, strict=True) if timestamp}


def _find_key(record: Record, keys: Iterable[str]) -> str:
    return next((key for key in keys if record.get(key) and str(record[key]).strip()), "")


def _get_text(record: Record, keys: Iterable[str]) -> str:
    value = record[key] if (key := _find_key(record, keys)) else ""
    if isinstance(value, dict):  # a publisher, as NewsAPI, Polygon and StockTwits write it
        value = value.get("name") or value.get("title") or ""
    return collapse_whitespace(unicodedata.normalize("NFC", str(value)))
