"""Computes a policy's metrics from its ledger entries."""

from bisect import bisect_left, bisect_right
from collections import Counter
from datetime import date
from statistics import fmean

import numpy as np
import pandas as pd

from tradingagents.domain.account import DIVIDEND_REINVESTMENT, Entry
from tradingagents.domain.arrays import Floats
from tradingagents.domain.backtest import Baseline, Fill, Performance, PolicyResult, RiskFreeRate, TickerResult
from tradingagents.evaluation.metrics import compute_finmem_return, compute_performance
from tradingagents.evaluation.period import BacktestPeriod, count_years
from tradingagents.evaluation.simulation import SimulationResult
from tradingagents.market_data.jumps import find_jumps
from tradingagents.market_data.prices import PriceHistory
from tradingagents.policies.spec import PolicySpec

_SIDES = {"BUY": 1.0, "HOLD": 0.0, "SELL": -1.0}


def compute_daily_returns(equity: tuple[float, ...]) -> Floats:
    """Return the simple returns of the daily `equity`. Equity <= 0 gives a return of -1, and then returns of 0."""
    clamped_equity = np.array(equity) * (np.minimum.accumulate(equity) > 0)
    return np.asarray(np.diff(clamped_equity) / np.where(clamped_equity[:-1] > 0, clamped_equity[:-1], np.inf))


def compute_excess_returns(equity: tuple[float, ...], risk_free: RiskFreeRate) -> Floats:
    """Return the simple returns of the daily `equity`, less those of cash at `risk_free`."""
    return compute_daily_returns(equity) - _get_cash_returns(risk_free, len(equity))


def _get_cash_returns(risk_free: RiskFreeRate, day_count: int) -> Floats:
    return np.array(risk_free.daily_returns) if risk_free.daily_returns else np.zeros(day_count - 1)


def _align_to_period(values: dict[date, float], period: BacktestPeriod, initial_value: float) -> Floats:
    return np.asarray(
        pd.Series(values, dtype=float).reindex(period.days).ffill().fillna(initial_value), dtype=np.float64
    )


def _align_closes(history: PriceHistory, period: BacktestPeriod) -> Floats:
    rows = slice(bisect_left(history.dates, period.days[0]), bisect_right(history.dates, period.days[-1]))
    closes = dict(zip(history.dates[rows], history.columns["adj_close"][rows].tolist(), strict=True))
    return _align_to_period(closes, period, np.nan)


def get_benchmark(period: BacktestPeriod) -> PriceHistory | None:
    """Return the benchmark of the first stock in `period` that has one, or None."""
    return next((stock.benchmark for stock in period.stocks.values() if stock.benchmark), None)


def _compute_benchmark_returns(period: BacktestPeriod) -> Floats | None:
    benchmark = get_benchmark(period)
    if benchmark is None:
        return None
    closes = np.where(np.array(period.days) <= benchmark.dates[-1], _align_closes(benchmark, period), np.nan)
    returns = np.asarray(closes[1:] / closes[:-1] - 1)
    for jump in find_jumps(benchmark.bars):
        if jump.blocks_outcomes and period.days[0] < jump.day <= period.days[-1]:
            returns[bisect_left(period.days, jump.day) - 1] = np.nan
    return returns


def _compute_span_performance(
    returns: Floats, benchmark: Floats | None, period: BacktestPeriod, risk_free: RiskFreeRate, span: slice
) -> Performance:
    days = period.days[span.start : span.stop + 1]
    return compute_performance(
        returns[span],
        None if benchmark is None else benchmark[span],
        period.compute_returns_per_year(days),
        count_years(days),
        _get_cash_returns(risk_free, len(period.days))[span],
    )


def _build_baseline(
    name: str, returns: Floats, benchmark: Floats | None, period: BacktestPeriod, risk_free: RiskFreeRate, cash: float
) -> Baseline:
    performance = _compute_span_performance(returns, benchmark, period, risk_free, slice(0, len(returns)))
    return Baseline(name, performance, tuple((cash * np.cumprod(np.append(1.0, 1 + returns))).tolist()))


def build_benchmark_baseline(period: BacktestPeriod, risk_free: RiskFreeRate, cash: float) -> Baseline | None:
    """Return `cash` held in the benchmark throughout `period`, with ratios net of `risk_free`.

    It is None if a day has no benchmark return.
    """
    benchmark, returns = get_benchmark(period), _compute_benchmark_returns(period)
    if benchmark is None or returns is None or not np.isfinite(returns).all():
        return None
    return _build_baseline(benchmark.ticker, returns, returns, period, risk_free, cash)


def _compute_same_exposure_returns(exposure: float, period: BacktestPeriod, risk_free: RiskFreeRate) -> Floats:
    closes = np.array([_align_closes(stock.history, period) for stock in period.stocks.values()])
    basket = np.nanmean(closes[:, 1:] / closes[:, :-1] - 1, axis=0)  # a ticker is NaN before its first bar
    return np.asarray(exposure * basket + max(1 - exposure, 0) * _get_cash_returns(risk_free, len(period.days)))


def _compute_finmem_returns(decisions: list[Entry], period: BacktestPeriod) -> dict[str, float]:
    sides: dict[str, dict[date, float]] = {
        ticker: dict.fromkeys(period.days[:: period.every], 0.0) for ticker in period.stocks
    }
    for entry in decisions:
        sides[entry.ticker][entry.day] = _SIDES[entry.text]
    return {
        ticker: compute_finmem_return(
            _align_to_period(sides[ticker], period, 0.0), _align_closes(stock.history, period)
        )
        for ticker, stock in period.stocks.items()
    }


def build_policy_result(spec: PolicySpec, simulation: SimulationResult, period: BacktestPeriod) -> PolicyResult:
    """Return the metrics, equity curve and trades of the policy `spec`, from its `simulation` over `period`."""

    def select_entries(kind: str) -> list[Entry]:
        return [entry for entry in simulation.entries if entry.kind == kind]

    cash, cutoff, snapshots = spec.settings.starting_cash, spec.settings.model_cutoff, select_entries("snapshot")
    # A day's interest precedes its snapshot, and is the only mark on a day without positions.
    marks = [*select_entries("interest"), *snapshots]
    equity = _align_to_period({entry.day: entry.figures["equity"] for entry in marks}, period, cash)
    gross = _align_to_period({entry.day: entry.figures["gross"] for entry in snapshots}, period, 0.0)
    returns, benchmark = compute_daily_returns(tuple(equity)), _compute_benchmark_returns(period)

    def compute_span_performance(start: int, stop: int) -> Performance:
        return _compute_span_performance(returns, benchmark, period, simulation.risk_free, slice(start, stop))

    cutoff_index = bisect_right(period.days[1:], cutoff or date.max)
    performance_before, performance_after = (
        compute_span_performance(start, stop) if cutoff and start < stop else None
        for start, stop in ((0, cutoff_index), (cutoff_index, len(returns)))
    )
    fills = [entry for entry in select_entries("fill") if entry.text != DIVIDEND_REINVESTMENT]
    closed_trades = tuple(entry.trade for entry in select_entries("trade") if entry.trade)
    # Without the open positions, a policy that stops out its losers and keeps its winners would score zero.
    profits = [*(trade.profit for trade in closed_trades), *simulation.open_profits.values()]
    ticker_profits = dict.fromkeys(period.stocks, 0.0) | simulation.open_profits
    for trade in closed_trades:
        ticker_profits[trade.ticker] += trade.profit
    traded_value = sum(abs(fill.cash) for fill in fills if fill.day > fills[0].day or fill.order is None)
    exposure = float(np.mean(gross[1:] / np.where(equity[1:] > 0, equity[1:], np.inf)))
    same_exposure_returns = _compute_same_exposure_returns(exposure, period, simulation.risk_free)
    finmem_returns = _compute_finmem_returns(select_entries("decision"), period)
    fill_counts, years = Counter(fill.ticker for fill in fills), [day.year for day in period.days[1:]]
    return PolicyResult(
        name=spec.policy.name,
        provider=spec.policy.provider,
        performance=compute_span_performance(0, len(returns)),
        before_cutoff=performance_before,
        after_cutoff=performance_after,
        turnover=traded_value / float(equity.mean()) / count_years(period.days),
        exposure=exposure,
        hit_rate=fmean(profit > 0 for profit in profits) if closed_trades else None,
        finmem_return=fmean(finmem_returns.values()),
        decisions=sum(len(tickers) for _, tickers in period.decision_days),
        failures=tuple(simulation.failures),
        costs=0.0 - sum(entry.cash for entry in select_entries("fee")),
        usage=simulation.usage,
        equity=tuple(equity.tolist()),
        fills=tuple(Fill(fill.day, fill.ticker, fill.shares, fill.price, fill.text) for fill in fills),
        closed_trades=closed_trades,
        interest=sum((entry.cash for entry in select_entries("interest")), 0.0),
        same_exposure=_build_baseline(
            "same exposure", same_exposure_returns, benchmark, period, simulation.risk_free, cash
        ),
        by_year={
            year: compute_span_performance(bisect_left(years, year), bisect_right(years, year))
            for year in sorted(set(years))
        },
        by_ticker={
            ticker: TickerResult(profit, profit / cash, fill_counts[ticker], finmem_returns[ticker])
            for ticker, profit in ticker_profits.items()
        },
        decision_results=simulation.decisions,
    )
