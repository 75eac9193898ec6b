"""The readers of earnings releases, macroeconomic series and the list of securities."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import pandas as pd

from tradingagents.data_sources.files.fact_file import resolve_known_at
from tradingagents.data_sources.files.fact_records import MAX_BYTES, MAX_RECORDS
from tradingagents.data_sources.files.file_names import get_stem, try_parse_ticker
from tradingagents.data_sources.sectors import create_profile
from tradingagents.domain.context import SecurityProfile
from tradingagents.domain.earnings import EarningsRelease, Timing
from tradingagents.domain.errors import InputError
from tradingagents.domain.text import collapse_whitespace
from tradingagents.infrastructure.tables.dates import format_date_error, read_timestamps
from tradingagents.infrastructure.tables.numbers import detect_decimal_mark, read_numbers
from tradingagents.infrastructure.tables.table import (
    NOTE_REASON,
    Table,
    is_blank,
    normalize_heading,
    read_table,
    strip_cell,
)
from tradingagents.infrastructure.tables.timestamps import to_date
from tradingagents.market_data.calendar import Exchange
from tradingagents.market_data.releases import ReleaseRecord, resolve_release_time
from tradingagents.market_data.series import MacroSeries

# Field -> its normalised headings, in which "%" is "pct". The first field is required.
type _Headings = Mapping[str, tuple[str, ...]]

_EARNINGS_HEADINGS: _Headings = {
    "date": ("date", "earningsdate", "reporteddate", "reportdate"),
    "timing": ("timing", "reporttime", "time", "hour"),
    "eps_estimate": ("epsestimate", "estimatedeps", "epsestimated"),
    "eps_actual": ("epsactual", "reportedeps", "actualeps"),
    "surprise_pct": ("surprisepct", "surprisepercent", "surprisepercentage"),
    "announced_at": ("announcedat",),
}
_SECURITY_HEADINGS: _Headings = {
    "ticker": ("ticker", "symbol"),
    "name": ("name", "security"),
    "sector": ("sector", "gicssector"),
    "industry": ("industry", "gicsindustry", "gicssubindustry"),
}
_TIMINGS: dict[str, Timing | None] = {
    **dict.fromkeys(("bmo", "premarket", "beforemarketopen", "beforeopen"), "bmo"),
    **dict.fromkeys(("amc", "postmarket", "aftermarketclose", "afterclose", "afterhours"), "amc"),
    **dict.fromkeys(("dmh", "tas", "tns", "unknown"), None),
}


def read_releases(path: Path, exchange: Exchange) -> tuple[EarningsRelease, ...]:
    """Return the releases in `path`, oldest first, timed on `exchange`. Raises InputError for an invalid file."""
    table, columns = _read_columns(path, _EARNINGS_HEADINGS)
    timestamps = _read_required_times(table, columns["date"])
    announcements = _read_times(table, columns["announced_at"]) if "announced_at" in columns else [None] * len(table)
    estimates, actuals, percentages = _read_number_fields(
        table, [columns.get(field) for field in ("eps_estimate", "eps_actual", "surprise_pct")]
    )
    releases: dict[date, EarningsRelease] = {}
    for row, timestamp in enumerate(timestamps):
        day, timing = (
            resolve_release_time(timestamp, exchange) if isinstance(timestamp, datetime) else (timestamp, None)
        )
        if "timing" in columns:
            timing = _read_timing(table, row, columns["timing"]) or timing
        estimate, actual, percentage, announced = estimates[row], actuals[row], percentages[row], announcements[row]
        surprise = None if percentage is None else percentage / 100
        if "surprise_pct" not in columns and estimate and actual is not None:
            surprise = (actual - estimate) / abs(estimate)
        announced_at = resolve_known_at(announced, exchange) if announced else None
        release = ReleaseRecord(day, timing, estimate, actual, surprise, announced_at).to_release(exchange)
        if releases.setdefault(day, release) != release:
            raise _create_conflict_error(table, row, columns["date"])
    return tuple(releases[day] for day in sorted(releases))


def read_series(path: Path) -> MacroSeries:
    """Return the series in `path`, named after the file. Raises InputError for an invalid file."""
    name = get_stem(path).upper()
    table, columns = _read_columns(
        path, {"date": ("observationdate", "date"), "value": (normalize_heading(name), "value", "close")}
    )
    other_columns = [column for column, heading in enumerate(table.header) if heading and column != columns["date"]]
    if "value" not in columns and len(other_columns) != 1:
        raise InputError(f"{path} needs one column of values, with the heading {name}.")
    (values,) = _read_number_fields(table, [columns.get("value", other_columns[0])])
    observations: dict[date, float | None] = {}
    for row, timestamp in enumerate(_read_required_times(table, columns["date"])):
        if observations.setdefault(to_date(timestamp), values[row]) != values[row]:
            raise _create_conflict_error(table, row, columns["date"])
    series = pd.Series(list(observations.values()), index=pd.DatetimeIndex(list(observations)), dtype=float)
    return MacroSeries.from_observations(name, series.sort_index())


def read_profiles(path: Path) -> dict[str, SecurityProfile]:
    """Return the profile of each ticker in `path` that has a sector. Raises InputError for an invalid file."""
    table, columns = _read_columns(path, _SECURITY_HEADINGS)

    def get_text(row: int, field: str) -> str:
        cell = table.columns[columns[field]][row] if field in columns else ""
        return "" if is_blank(cell) else collapse_whitespace(strip_cell(cell))

    profiles: dict[str, SecurityProfile] = {}
    for row in range(len(table)):
        if not (sector := get_text(row, "sector")):
            continue
        if not (ticker := try_parse_ticker(strip_cell(table.columns[columns["ticker"]][row]))):
            raise table.make_error(row, columns["ticker"], "is not a ticker. Correct it, or delete the row.")
        profile = create_profile(ticker, sector, get_text(row, "industry"))
        if profiles.setdefault(ticker, profile) != profile:
            raise _create_conflict_error(table, row, columns["ticker"])
    return profiles


def _read_columns(path: Path, headings: _Headings) -> tuple[Table, dict[str, int]]:
    """Return the table in `path` without repeated headers and footnotes, and the column of each field that it has."""
    required_field = next(iter(headings))

    def map_columns(cells: Sequence[str]) -> dict[str, int]:
        keys = [normalize_heading(re.sub(r"\(?%\)?", "pct", cell)) for cell in cells]
        return {field: keys.index(name) for field, names in headings.items() for name in names[::-1] if name in keys}

    def is_header(cells: list[str]) -> bool:
        columns = map_columns(cells)
        is_title = len(columns) == 1 and (columns.get(required_field) != 0 or any(cell[:1].isdigit() for cell in cells))
        return required_field in columns and not is_title

    table = read_table(path, is_header, f"a header with a {required_field} column", MAX_BYTES, MAX_RECORDS)
    for line, reason in table.skipped:
        if reason == NOTE_REASON:
            raise InputError(
                f"{path}, line {line}: it has more cells than the header. Put quotation marks around text."
            )
    ignored_rows = [
        row
        for row, cells in enumerate(zip(*table.columns, strict=True))
        if cells[0].lstrip("\ufeff#")[:1].isalpha()
        and (list(map(strip_cell, cells)) == table.header or _is_footnote(cells))
    ]
    return table.drop_rows(ignored_rows, "not data"), map_columns(table.header)


def _is_footnote(cells: Sequence[str]) -> bool:
    # A date with a month's name has at most one word before its first number.
    return not "".join(cells[1:]).strip() and not re.match(r"(\w+,? )?\w{3,9}\.?[- ]\d", cells[0])


def _read_times(table: Table, column: int) -> list[date | datetime | None]:
    cells = table.columns[column]
    order, timestamps = read_timestamps(cells, lambda row, problem: table.make_error(row, column, problem))
    for row, timestamp in enumerate(timestamps):
        if timestamp is None and not is_blank(cells[row]):
            raise table.make_error(row, column, format_date_error(order))
    return timestamps


def _read_required_times(table: Table, column: int) -> list[date | datetime]:
    timestamps = _read_times(table, column)
    if None in timestamps:
        raise table.make_error(timestamps.index(None), column, "is missing. Add the date, or delete the row.")
    return [timestamp for timestamp in timestamps if timestamp]


def _read_number_fields(table: Table, columns: Sequence[int | None]) -> list[list[float | None]]:
    """Return the numbers in each of `columns`, without percent signs. A blank cell or a missing column gives None."""
    table = replace(table, columns=[[cell.rstrip("% \xa0") for cell in cells] for cells in table.columns])
    mark = detect_decimal_mark(table, [column for column in columns if column is not None])
    return [
        [None] * len(table)
        if column is None
        else [None if math.isnan(value) else value for value in read_numbers(table, column, mark).tolist()]
        for column in columns
    ]


def _read_timing(table: Table, row: int, column: int) -> Timing | None:
    if is_blank(cell := table.columns[column][row]):
        return None
    if (key := normalize_heading(cell)) not in _TIMINGS:
        raise table.make_error(row, column, "is not a timing. Write bmo or amc, or leave the cell empty.")
    return _TIMINGS[key]


def _create_conflict_error(table: Table, row: int, column: int) -> InputError:
    return table.make_error(row, column, "is also in an earlier row, with other values. Delete the wrong row.")
