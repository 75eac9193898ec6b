"""Extraction of the records in a file of news, filings or posts: JSON Lines, a JSON document or a table."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from tradingagents.data_sources.files.file_names import has_suffix
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.limits import MEGABYTE
from tradingagents.infrastructure.tables.table import NOTE_REASON, TABLE_SUFFIXES, normalize_heading, read_table
from tradingagents.infrastructure.tables.text import read_text

MAX_BYTES = 100 * MEGABYTE
MAX_LINES = 5_000_000
MAX_RECORDS = 500_000
JSON_SUFFIXES = (".jsonl", ".json", ".jsonl.gz", ".json.gz")

# Values by normalised key.
type Record = dict[str, Any]

# The keys under which vendors' responses nest their records.
_ENVELOPE_KEYS = ("news", "feed", "articles", "results", "messages", "filings", "recent", "children", "data", "items")
# A byte-order mark can begin any line of joined files.
_SEPARATOR = re.compile("[\\s,\x1a\ufeff]*")
# Python writes NaN for a missing value.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def read_records(path: Path, is_time_key: Callable[[str], bool]) -> list[tuple[str, Record]]:
    """Return each record in `path` with its location, such as "line 3" or "item 3".

    Args:
        path: The file. It is read as JSON unless it has a table's suffix.
        is_time_key: Whether a normalised key holds a publication time, which identifies a header or a record.

    Raises:
        InputError: The file is unreadable, exceeds a limit or is malformed.
    """
    read = _read_table_records if has_suffix(path, TABLE_SUFFIXES) else _read_json_records
    records = list(islice(read(path, is_time_key), MAX_RECORDS + 1))
    if len(records) > MAX_RECORDS:
        raise InputError(f"{path} is over the limit of {MAX_RECORDS:,} items. Keep only the part you need.")
    return records


def _read_table_records(path: Path, is_time_key: Callable[[str], bool]) -> Iterator[tuple[str, Record]]:
    def is_header(cells: list[str]) -> bool:
        has_only_names = not any(re.match(r"\d+\W\d", cell) for cell in cells)  # unlike "Date,2024-02-15" in a title
        return len(cells) > 1 and has_only_names and any(is_time_key(normalize_heading(cell)) for cell in cells)

    table = read_table(path, is_header, "a header with a published_at column", MAX_BYTES, MAX_LINES)
    for line, reason in table.skipped:
        if reason == NOTE_REASON:
            raise InputError(
                f"{path}, line {line}: it has more cells than the header. Put quotation marks around text."
            )
    keys = [normalize_heading(heading) for heading in table.header]
    for line, cells in zip(table.lines, zip(*table.columns, strict=True), strict=True):
        if list(cells) != table.header:  # joined files repeat the header
            yield f"line {line}", dict(zip(keys, cells, strict=True))


def _read_json_records(path: Path, is_time_key: Callable[[str], bool]) -> Iterator[tuple[str, Record]]:
    text = read_text(path, MAX_BYTES, MAX_LINES)
    line, start, end = 1, 0, 0
    while (separator := _SEPARATOR.match(text, end)) and separator.end() < len(text):
        line, start = line + text.count("\n", start, separator.end()), separator.end()
        message = f"{path}, line {line}: this is not a JSON object or array"
        try:
            value, end = _DECODER.raw_decode(text, start)
            records = list(_unwrap_records(value, is_time_key))
        except json.JSONDecodeError as error:
            raise InputError(f"{message} ({error.msg}: line {error.lineno}, column {error.colno}).") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{message}.") from error
        for number, record in enumerate(records, 1):
            yield f"line {line}" if len(records) == 1 else f"item {number} of the array at line {line}", record


def _unwrap_records(value: object, is_time_key: Callable[[str], bool]) -> Iterator[Record]:
    if isinstance(value, list):
        for item in value:
            yield from _unwrap_records(item, is_time_key)
        return
    record = {normalize_heading(key): item for key, item in value.items()} if isinstance(value, dict) else {}
    times = [item for key, item in record.items() if is_time_key(key)]
    nested = next((record[key] for key in _ENVELOPE_KEYS if isinstance(record.get(key), list | dict)), None)
    if times and isinstance(times[0], list):  # EDGAR has one array for each field
        columns = {key: column for key, column in record.items() if isinstance(column, list)}
        yield from (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    # A response may have a timestamp of its own, which does not date the records in it.
    elif nested is not None and not (times and record.keys() & {"publishedat", "title", "headline", "text", "body"}):
        yield from _unwrap_records(nested, is_time_key)
    else:
        yield record
