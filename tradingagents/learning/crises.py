"""What past market crises did to each stock, for a stress test of today's holdings."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from tradingagents.domain.inputs import end_of_day
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS
from tradingagents.market_data.stock import Stock

# From the closing peak of the S&P 500 to its closing trough.
CRISES = {
    "Dot-com crash": (date(2000, 3, 24), date(2002, 10, 9)),
    "Financial crisis": (date(2007, 10, 9), date(2009, 3, 9)),
    "Debt crises of 2011": (date(2011, 4, 29), date(2011, 10, 3)),
    "Sell-off of late 2018": (date(2018, 9, 20), date(2018, 12, 24)),
    "Covid crash": (date(2020, 2, 19), date(2020, 3, 23)),
    "Rate rises of 2022": (date(2022, 1, 3), date(2022, 10, 12)),
    "Tariff shock of 2025": (date(2025, 2, 19), date(2025, 4, 8)),
}
_BETA_BARS, _MIN_BETA_BARS = 504, 60


@dataclass(frozen=True)
class CrisisReplay:
    """The result of holding today's weights, without trading, through the crisis `name` from `start` to `end`.

    Attributes:
        portfolio_return: A fraction of equity.
        returns: The total return of each holding.
        estimated: The holdings without prices then. Each gets its benchmark's log return times its recent beta.
    """

    name: str
    start: date
    end: date
    portfolio_return: float
    returns: dict[str, float]
    estimated: tuple[str, ...]


def replay_crises(stocks: Mapping[str, Stock], weights: Mapping[str, float], as_of: datetime) -> list[CrisisReplay]:
    """Return the crises that ended before the date of `as_of`, oldest first, for `stocks` held at `weights`.

    A crisis is omitted if there is a holding for which neither it nor its benchmark has prices.
    """
    replays = []
    for name, (start, end) in CRISES.items():
        if end_of_day(end) >= as_of or not stocks:
            continue
        returns, estimated = {}, []
        for ticker, stock in stocks.items():
            if (log_return := _measure_log_return(stock, start, end)) is None:
                benchmark = Stock(stock.benchmark, None, stock.risk_model) if stock.benchmark else None
                if not benchmark or (log_return := _measure_log_return(benchmark, start, end)) is None:
                    break
                log_return *= _estimate_beta(stock, benchmark, as_of)
                estimated.append(ticker)
            returns[ticker] = float(np.expm1(log_return))
        else:
            total = sum(weights[ticker] * value for ticker, value in returns.items())
            replays.append(CrisisReplay(name, start, end, total, returns, tuple(estimated)))
    return replays


def _measure_log_return(stock: Stock, start: date, end: date) -> float | None:
    history = stock.history
    first, last = (history.find_row(end_of_day(day)) for day in (start, end))
    if first < 0 or max(start - history.dates[first], end - history.dates[last]).days > MAX_CLOSURE_DAYS:
        return None
    if any(first < jump.row <= last for jump in stock.blocking_jumps):
        return None
    return float(np.log(history.columns["adj_close"][last] / history.columns["adj_close"][first]))


def _estimate_beta(stock: Stock, benchmark: Stock, as_of: datetime) -> float:
    history, row = stock.history, stock.history.find_row(as_of)
    prices = np.stack([history.columns["adj_close"], benchmark.history.align_closes(history)])
    changes = np.diff(np.log(prices), prepend=np.nan)
    changes[0, [jump.row for jump in stock.blocking_jumps]] = np.nan
    changes[1, np.isin(history.days, np.array([jump.day for jump in benchmark.blocking_jumps], "M8[D]"))] = np.nan
    changes = changes[:, : row + 1][:, -_BETA_BARS:]
    changes = changes[:, np.isfinite(changes).all(axis=0)]
    if changes.shape[1] < _MIN_BETA_BARS or not changes[1].any():
        return 1.0
    covariance = np.cov(changes)
    return float(covariance[0, 1] / covariance[1, 1])
