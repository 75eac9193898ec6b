"""The dates and stocks of a backtest."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import pairwise

import numpy as np

from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.domain.inputs import end_of_day
from tradingagents.infrastructure.concurrency import run_tasks
from tradingagents.market_data.market import Market
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS
from tradingagents.market_data.stock import MIN_BARS, Stock

_DAYS_PER_YEAR = 365.25


def count_years(days: Sequence[date]) -> float:
    """Return the time from the first to the last of `days`, in years."""
    return (days[-1] - days[0]).days / _DAYS_PER_YEAR


@dataclass(frozen=True)
class BacktestPeriod:
    """The dates and stocks that all policies of a backtest share.

    Attributes:
        stocks: The stocks, by ticker.
        days: The dates on which at least one stock traded, in order.
        every: The trading days between decisions.
        notes: Warnings about partial price coverage and price jumps.
    """

    stocks: dict[str, Stock]
    days: tuple[date, ...]
    every: int
    notes: tuple[str, ...]

    @classmethod
    def from_market(cls, market: Market, tickers: Sequence[str], start: date, end: date, every: int) -> BacktestPeriod:
        """Load `tickers` from `market`, and return the period from `start` to `end`, deciding each `every` days.

        Raises:
            InputError: `every` is below 1, the currencies differ, or a ticker has under two tradable days.
        """
        if every < 1:
            raise InputError(f"--every must be at least 1 trading day, not {every}.")
        through, errors = min(end_of_day(end), market.now()), dict[str, TradingAgentsError]()
        tasks = {ticker: lambda ticker=ticker: market.get_stock(ticker, through) for ticker in tickers}
        stocks: dict[str, Stock] = run_tasks(tasks, errors, market.is_remote)
        for error in errors.values():
            raise error
        if len(currencies := {stock.history.exchange.currency for stock in stocks.values()}) != 1:
            raise InputError(f"A backtest needs tickers in one currency, not: {', '.join(sorted(currencies))}.")
        trading_days, notes = {}, []
        for ticker, stock in stocks.items():
            dates = stock.history.dates
            trading_days[ticker] = days = [day for day in dates[MIN_BARS - 1 :] if start <= day <= end]
            if len(days) < 2:
                raise InputError(
                    f"{ticker} has too few prices from {start} to {end}. Its prices span {dates[0]} to {dates[-1]}, "
                    f"and the first {MIN_BARS} bars are the indicators' warm-up."
                )
            exchange = stock.history.exchange
            if days[0] > exchange.find_session(start, 1) or days[-1] < exchange.find_session(end, -1):
                notes.append(f"{ticker} can be traded only from {days[0]} to {days[-1]}.")
            notes += [f"{ticker}: {jump.warning_text}" for jump in stock.jumps if start <= jump.day <= end]
        return cls(stocks, tuple(sorted({day for days in trading_days.values() for day in days})), every, tuple(notes))

    def compute_returns_per_year(self, days: Sequence[date]) -> float:
        """Return the annualisation factor of the returns between consecutive `days`.

        It is the largest `sessions_per_year` of the stocks' exchanges. A return across a suspension that has no
        bars counts as all the sessions that it spans.
        """
        sessions_per_year = max(stock.history.exchange.sessions_per_year for stock in self.stocks.values())
        gaps = [(later - earlier).days for earlier, later in pairwise(days)]
        session_count = sum(gap * sessions_per_year / _DAYS_PER_YEAR if gap > MAX_CLOSURE_DAYS else 1 for gap in gaps)
        return sessions_per_year * len(gaps) / session_count

    def check_jumps(self, training_days: int, lookback_bars: int | None) -> None:
        """Raise InputError if a blocking jump lies in the period, or in what a policy reads before it.

        Args:
            training_days: The number of bars before the period on which the policy trains.
            lookback_bars: The number of bars that a decision reads; None means every indicator.
        """
        for ticker, stock in self.stocks.items():
            dates = stock.history.dates
            first_row = min([bisect_left(dates, self.days[0]), *self.get_training_rows(ticker, training_days)])
            first_row, stop_row = max(first_row, MIN_BARS - 1), bisect_right(dates, self.days[-1])
            stock.check_lookback(first_row, lookback_bars)
            for jump in stock.blocking_jumps:
                if first_row < jump.row < stop_row:
                    raise jump.create_error(ticker)

    @property
    def closes_at(self) -> datetime:
        """The latest close time of the last day, over the stocks' exchanges."""
        return self.get_close_time(self.days[-1])

    def get_close_time(self, day: date) -> datetime:
        """Return the latest close time of `day`, over the stocks' exchanges."""
        return max(stock.history.exchange.get_close_time(day) for stock in self.stocks.values())

    @cached_property
    def decision_days(self) -> list[tuple[date, list[str]]]:
        """Each decision date, with the tickers that have a bar on it and are past their warm-up."""
        tradable_days = {ticker: set(stock.history.dates[MIN_BARS - 1 :]) for ticker, stock in self.stocks.items()}
        return [
            (day, [ticker for ticker in tradable_days if day in tradable_days[ticker]])
            for day in self.days[:: self.every]
        ]

    def get_training_rows(self, ticker: str, row_count: int) -> range:
        """Return up to `row_count` bar indices of `ticker` whose next bar is no later than the period's first day."""
        start_row = (
            int(np.searchsorted(self.stocks[ticker].history.days, np.datetime64(self.days[0]), side="right")) - 1
        )
        return range(max(start_row - row_count, MIN_BARS - 1), start_row)
