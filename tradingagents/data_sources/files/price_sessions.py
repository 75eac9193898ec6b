"""The trading calendar and the session dates that a price file's dates and timestamps show."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats, Rows
from tradingagents.infrastructure.tables.dates import Dates
from tradingagents.market_data.calendar import Exchange, create_continuous_exchange, find_exchange_by_locale
from tradingagents.market_data.prices import DAY

_EVENING_OPEN = time(17)
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6
_EPOCH_WEEKDAY = 3
# Each weekend day is a seventh of a continuous market's rows.
_MIN_WEEKEND_DAY_SHARE, _MIN_WEEKEND_COUNT = 0.08, 2
_MIN_WEEKDAY_ONLY_ROWS = 20


@dataclass(frozen=True)
class Sessions:
    """Each row's session date, on `exchange`. `zone` is set only if it was used to convert timestamps to dates.

    `padding_rows` indexes the weekend rows that only repeat the previous close.
    """

    days: NDArray[np.datetime64]
    exchange: Exchange
    zone: str | None
    padding_rows: Rows


def resolve_sessions(dates: Dates, closes: Floats, ticker: str, exchange: Exchange, is_close_time: bool) -> Sessions:
    """Return the session of each row, and the exchange whose calendar the rows follow.

    Args:
        dates: The parsed date column.
        closes: The close of each row.
        ticker: The ticker, whose spelling may give a quote currency.
        exchange: The exchange that the ticker implies, with the currency that the file states.
        is_close_time: The column's heading says that timestamps mark the end of a bar.
    """
    days, weekdays = dates.days, (dates.days.astype(int) + _EPOCH_WEEKDAY) % 7
    order = np.argsort(days, kind="stable")
    is_repeat = np.zeros(len(days), dtype=bool)
    is_repeat[order[1:]] = np.diff(closes[order]) == 0
    is_repeat[order[:1]] = True
    is_weekend, padding_rows = weekdays >= _SATURDAY, np.flatnonzero([])
    min_count = max(_MIN_WEEKEND_DAY_SHARE * len(days), _MIN_WEEKEND_COUNT)
    has_weekends = all((weekdays == weekday).sum() >= min_count for weekday in (_SATURDAY, _SUNDAY))
    if has_weekends and not exchange.trades_weekends:
        if all(is_repeat[weekdays == weekday].mean() < 0.5 for weekday in (_SATURDAY, _SUNDAY)):
            exchange = create_continuous_exchange(ticker, exchange)
        else:
            padding_rows = np.flatnonzero(is_weekend & is_repeat)
    elif exchange.trades_weekends and len(days) >= _MIN_WEEKDAY_ONLY_ROWS and not is_weekend.any():
        exchange = replace(exchange, trades_weekends=False)
    if exchange.trades_weekends and (sessions := _resolve_candles(dates, exchange, is_close_time)):
        return sessions
    aware_times = {row: timestamp for row, timestamp in dates.times.items() if timestamp.tzinfo}
    exchange = find_exchange_by_locale(ticker, exchange, next(iter(aware_times.values()), None))
    if instants := {row: timestamp for row, timestamp in aware_times.items() if timestamp.time() != time()}:
        return Sessions(_resolve_session_dates(days, instants, exchange), exchange, str(exchange.zone), padding_rows)
    return Sessions(days, exchange, None, padding_rows)


def _resolve_candles(dates: Dates, exchange: Exchange, is_close_time: bool) -> Sessions | None:
    """Date 24-hour candles by their end. Return None if the timestamps are missing or are irregular snapshots."""
    ends = {}
    for row, timestamp in dates.times.items():
        instant = (timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)).astimezone(UTC)
        if instant.minute == 59:
            instant = instant.replace(second=0, microsecond=0) + timedelta(minutes=1)
        elif not is_close_time:
            instant += timedelta(days=1)
        # A candle that ends at midnight belongs to the day before.
        ends[row] = instant if instant.time() != time() else instant - timedelta(seconds=1)
    close_times = {end.time() for end in ends.values()}
    # Daylight saving time gives one local time two UTC times.
    if not 1 <= len(close_times) <= 2:
        return None
    days = dates.days.copy()
    days[list(ends)] = np.array([end.date() for end in ends.values()], dtype="datetime64[D]")
    if all(timestamp.tzinfo for timestamp in dates.times.values()):
        exchange = replace(exchange, zone=ZoneInfo("UTC"), regular_close=max(close_times))
    is_converted = bool((days != dates.days).any())
    return Sessions(days, exchange, "UTC" if is_converted else None, np.flatnonzero([]))


def _resolve_session_dates(
    parsed_days: NDArray[np.datetime64], instants: Mapping[int, datetime], exchange: Exchange
) -> NDArray[np.datetime64]:
    """Return `parsed_days` with the rows in `instants` replaced by their session dates on `exchange`."""
    local_times = [instant.astimezone(exchange.zone) for instant in instants.values()]
    weekdays = {instant.weekday() for instant in local_times}
    # Currency and futures bars are stamped when they open, the evening before the day on which they close.
    is_overnight = (
        _SUNDAY in weekdays
        and _FRIDAY not in weekdays
        and all(timestamp.time() >= _EVENING_OPEN for timestamp in local_times)
    )
    days = parsed_days.copy()
    days[list(instants)] = (
        np.array([instant.date() for instant in local_times], dtype="datetime64[D]") + int(is_overnight) * DAY
    )
    return days
