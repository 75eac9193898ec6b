"""The joint distribution of several stocks' returns, from the prices and the memory known at an instant."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.domain.episode_pool import EMPTY_POOL, NEVER
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.inputs import end_of_day
from tradingagents.domain.market import SIGMA_HORIZONS
from tradingagents.domain.state import States, encode_state
from tradingagents.forecasting import joint_replay
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.forecasting.joint_replay import PortfolioRiskModel
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.market_data.market import Market
from tradingagents.market_data.outcomes import find_window_ends
from tradingagents.market_data.prices import DAY, MAX_CLOSURE_DAYS
from tradingagents.market_data.stock import MIN_BARS, Stock

__all__ = ["JointReplay", "PortfolioRiskModel", "build_risk_model", "compute_window_returns", "load_stocks"]

_PRIOR_MODEL = BaseRateModel(EMPTY_POOL)
# By stock and horizon. An entry lives as long as the market caches its stock.
_WINDOWS: WeakKeyDictionary[Stock, dict[int, tuple[Floats, Ints]]] = WeakKeyDictionary()
_FIRST_WEEKDAY = np.datetime64("1970-01-01")


def build_risk_model(
    market: Market,
    tickers: Iterable[str],
    as_of: datetime | date,
    horizon: int,
    base_rates: BaseRateModel | None = None,
) -> PortfolioRiskModel:
    """Return the scenarios of `tickers` over `horizon` calendar days. A ticker without recent prices is left out.

    Args:
        market: The prices and the earnings dates.
        tickers: Canonical tickers.
        as_of: Only data known at this instant, or by the end of this date, is used.
        horizon: In calendar days.
        base_rates: Forecasts each stock; by default, the model of an empty memory.
    """
    instant = as_of if isinstance(as_of, datetime) else end_of_day(as_of)
    instant = min(instant, market.now())
    return JointReplay(load_stocks(market, tickers, instant), instant).build_model(horizon, base_rates)


def load_stocks(market: Market, tickers: Iterable[str], through: datetime) -> dict[str, Stock]:
    """Return the stocks of those `tickers` that `market` can load up to `through`, sorted by ticker."""
    stocks = {}
    for ticker in sorted(set(tickers)):
        with suppress(InputError, UnavailableError):
            stocks[ticker] = market.get_stock(ticker, through)
    return stocks


class JointReplay:
    """Builds risk models at the instant `as_of` for those `stocks`, by ticker, that have MIN_BARS recent bars.

    Attributes:
        rows: The last closed bar of each included stock, by ticker.
    """

    def __init__(self, stocks: Mapping[str, Stock], as_of: datetime) -> None:
        self._stocks, self._as_of, self._now = stocks, as_of, to_seconds(as_of)
        self._day = as_of.astimezone(UTC).date()
        self._scenarios: dict[int, Floats] = {}
        self.rows = {
            ticker: row
            for ticker, stock in stocks.items()
            if (row := stock.history.find_row(as_of)) + 1 >= MIN_BARS
            and (self._day - stock.history.dates[row]).days <= MAX_CLOSURE_DAYS
        }

    def build_model(self, horizon: int, base_rates: BaseRateModel | None = None) -> PortfolioRiskModel:
        """Return the model for `horizon` calendar days, scaled to the forecasts of `base_rates` or of the prior."""
        if not (tickers := list(self.rows)):
            return joint_replay.EMPTY_RISK_MODEL
        window_days = min(SIGMA_HORIZONS, key=lambda days: abs(math.log(days / horizon)))
        if window_days not in self._scenarios:
            self._scenarios[window_days] = joint_replay.normalize_windows(tickers, self._select_windows(window_days))
        forecasts = (base_rates or _PRIOR_MODEL).forecast_states(tickers, self._states, self._now, [horizon])
        return joint_replay.create_risk_model(tickers, self._scenarios[window_days], forecasts[horizon].quantiles)

    @cached_property
    def _states(self) -> States:
        situations = (self._stocks[ticker].get_situation(row, {}, self._as_of) for ticker, row in self.rows.items())
        return States.from_bytes(list(map(encode_state, situations)))

    def _select_windows(self, horizon: int) -> Floats:
        last_start = np.busday_count(_FIRST_WEEKDAY, np.datetime64(self._day) - (horizon - 1) * DAY) - 1
        weekdays = last_start - np.arange(joint_replay.MAX_WINDOWS)
        windows = []
        for ticker in self.rows:
            stock = self._stocks[ticker]
            cache = _WINDOWS.setdefault(stock, {})
            if horizon not in cache:
                cache[horizon] = _compute_weekday_windows(stock, horizon)
            values, known_at = cache[horizon]
            indices = (weekdays - np.busday_count(_FIRST_WEEKDAY, stock.history.days[0])).clip(0, len(values) - 1)
            windows.append(np.where(known_at[indices] <= self._now, values[indices], np.nan))
        return np.stack(windows)


def compute_window_returns(stock: Stock, horizon: int) -> tuple[Floats, Ints]:
    """Return for each bar of `stock` the log return over `horizon` calendar days, and when it is known.

    The time is in Unix seconds. A window that is incomplete or crosses a blocking jump has NaN and NEVER.
    """
    history = stock.history
    rows, prices = np.arange(len(history)), history.columns["adj_close"]
    ends = find_window_ends(history, rows, horizon)
    jump_counts = np.searchsorted([jump.row for jump in stock.blocking_jumps], rows, side="right")
    is_valid = (ends >= 0) & (jump_counts[ends] == jump_counts)
    return np.where(is_valid, np.log(prices[ends] / prices), np.nan), np.where(is_valid, history.closes_at[ends], NEVER)


def _compute_weekday_windows(stock: Stock, horizon: int) -> tuple[Floats, Ints]:
    """Return the standardised window of each weekday from the first bar on. The first and the last are unknown."""
    days, column = stock.history.days, SIGMA_HORIZONS.index(horizon)
    returns, known_at = compute_window_returns(stock, horizon)
    sigmas = np.array([stock.get_sigmas(row)[column] for row in range(len(days))])
    weekdays = np.arange(days[0], days[-1] + 4 * DAY)
    weekdays = weekdays[np.is_busday(weekdays)]
    rows = np.searchsorted(days, weekdays, side="right") - 1
    is_usable = (rows + 1 >= MIN_BARS) & (weekdays - days[rows] <= MAX_CLOSURE_DAYS * DAY)
    return (returns / sigmas)[rows], np.where(is_usable, known_at[rows], NEVER)
