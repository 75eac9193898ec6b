"""Sessions and trading calendars for the paper broker."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from tradingagents.domain.account import RECORDED_CLOSE_COUNT, Revision, Session
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.market_data.calendar import Exchange, get_exchange
from tradingagents.market_data.market import Market
from tradingagents.market_data.revisions import classify_revision
from tradingagents.market_data.stock import Stock

# A smaller yield, as implied by the adjusted and unadjusted closes, is rounding error.
_MIN_DIVIDEND_YIELD = 2e-5
# A share ratio closer to 1 than this is rounding error.
_MIN_SPLIT_DEVIATION = 1e-4


@dataclass
class MarketSnapshot:
    """The prices of some tickers, in memory.

    Attributes:
        until: The last instant at which a session may have closed.
        stocks: For each ticker, its stock or the error that the fetch raised.
        problems: Receives a message for each ticker whose sessions cannot be listed.
    """

    until: datetime
    stocks: dict[str, Stock | InputError | UnavailableError]
    problems: dict[str, str]

    def has_tickers(self, tickers: Iterable[str]) -> bool:
        """Return whether all of `tickers` were fetched, successfully or not."""
        return all(ticker in self.stocks for ticker in tickers)

    def list_sessions(self, ticker: str, after: date) -> list[Session]:
        """Return the sessions of `ticker` later than `after`, oldest first, or none if its prices are unavailable.

        The list ends before the first blocking jump, since a position may be closed by then.

        Raises:
            InputError: The first session after `after` is a blocking jump.
        """
        stock = self.stocks[ticker]
        if isinstance(stock, Exception):
            self.problems[ticker] = f"{ticker} in the account is not up to date. {stock}"
            return []
        self.problems.pop(ticker, None)
        history = stock.history
        first_row = bisect_right(history.dates, after)
        if first_row == 0 or history.dates[first_row - 1] != after:
            # Without that close, a price move is indistinguishable from a change of share basis.
            self.problems[ticker] = f"{ticker} in the account is not up to date: its prices have no {after}."
            return []
        stop_row = history.find_row(self.until) + 1
        if jump := next((jump for jump in stock.blocking_jumps if first_row <= jump.row < stop_row), None):
            if jump.row == first_row:
                raise jump.create_error(ticker)
            stop_row = jump.row
        return [build_session(stock, row) for row in range(first_row, stop_row)]

    def find_revision(self, ticker: str, recorded: Mapping[date, float]) -> Revision | None:
        """Compare the closes of `ticker` with `recorded`.

        Returns:
            None if the last recorded close is unchanged or unavailable; `list_sessions` reports the latter.
        """
        stock = self.stocks[ticker]
        if isinstance(stock, Exception):
            return None
        dates = stock.history.dates
        closes = _get_closes(stock, (row for day in recorded if (row := bisect_left(dates, day)) < len(dates)))
        return classify_revision(recorded, {day: close for day, close in closes.items() if day in recorded})


class MarketQuotes:
    """Quotes from `market`. A ticker without prices keeps its last mark, and `problems` has the error message."""

    def __init__(self, market: Market) -> None:
        self._market = market
        self.problems: dict[str, str] = {}

    def fetch_prices(self, tickers: Iterable[str], until: datetime) -> MarketSnapshot:
        """Return the prices of `tickers` through `until`. A ticker's failure is stored in the result, not raised."""
        snapshot = MarketSnapshot(until, {}, self.problems)
        for ticker in tickers:
            try:
                snapshot.stocks[ticker] = self._market.get_stock(ticker, until)
            except (InputError, UnavailableError) as error:
                snapshot.stocks[ticker] = error
        return snapshot

    def get_next_close(self, ticker: str, day: date) -> datetime:
        """Return the scheduled close of the first trading day of `ticker` after `day`."""
        return self._get_exchange(ticker).get_close_time(self.add_trading_days(ticker, day, 1))

    def add_trading_days(self, ticker: str, day: date, count: int) -> date:
        """Return the date `count` trading days of `ticker` after `day`. `count` may be negative."""
        exchange, step = self._get_exchange(ticker), 1 if count > 0 else -1
        for _ in range(abs(count)):
            day = exchange.find_session(day + timedelta(days=step), step)
        return day

    def _get_exchange(self, ticker: str) -> Exchange:
        # A price file can have its own calendar. No vendor is asked, since callers hold a ledger transaction.
        if not self._market.is_remote:
            with suppress(InputError, UnavailableError):
                return self._market.get_history(ticker, self._market.now()).exchange
        return get_exchange(ticker)


def _get_closes(stock: Stock, rows: Iterable[int]) -> dict[date, float]:
    return {stock.history.dates[row]: stock.get_quoted_close(row) for row in rows}


def build_session(stock: Stock, row: int) -> Session:
    """Return the bar at index `row` of `stock`, in the prices quoted on its day.

    On a day without trading, the open, high and low are NaN, and the close only values positions.
    """
    history = stock.history
    basis, columns = float(history.split_factors[row]), history.columns
    open_price, high, low, close, dividend = (
        columns[name].item(row) * basis for name in ("open", "high", "low", "close", "dividend")
    )
    previous_close = columns["close"].item(row - 1) * basis
    if math.isnan(dividend):
        dividend = columns["adj_close"].item(row) / columns["adj_close"].item(row - 1) * previous_close - close
        dividend = dividend if abs(dividend) > _MIN_DIVIDEND_YIELD * close else 0.0
    open_price = close if math.isnan(open_price) else open_price
    if math.isnan(columns["open"].item(row)):
        high = low = close  # an order fills at the close, so nothing earlier in the day can touch its levels
    extremes = [value for value in (open_price, high, low, close) if not math.isnan(value)]
    high, low, split = max(extremes), min(extremes), columns["split"].item(row)
    if stock.is_halted[row]:
        open_price = high = low = math.nan
    return Session(
        day=history.dates[row],
        known_at=history.get_close_time(row),
        open=open_price,
        high=high,
        low=low,
        close=close,
        split=split if abs(split - 1) > _MIN_SPLIT_DEVIATION else 1.0,
        dividend=dividend,
        closes=_get_closes(stock, range(max(row + 1 - RECORDED_CLOSE_COUNT, 0), row + 1)),
    )
