"""Measuring how complete the inputs of an episode are."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.memory import Coverage, Episode
from tradingagents.market_data.prices import DAY, PriceHistory
from tradingagents.market_data.situation import SHORT_HISTORY, get_evidence_kind
from tradingagents.market_data.stock import Stock

# The volatility model looks back twelve quarters, and no horizon exceeds a year.
_LOOKBACK_DAYS, _LOOKAHEAD_DAYS = 1092 * DAY, 376 * DAY
_FULL_BAR_COUNT, _SHORT_BAR_COUNT = 750, 199
_MIN_DIVIDEND_YIELD = 5e-5


class CoverageMeter:
    """Measures the coverage of episodes computed from `stock`."""

    def __init__(self, stock: Stock) -> None:
        self._stock = stock
        history, days = stock.history, stock.history.days
        first_rows = np.searchsorted(days, days - _LOOKBACK_DAYS)
        range_counts = np.append(0, np.cumsum(history.columns["high"] > history.columns["low"]))
        dividend_days, benchmark_dividend_days = _find_dividend_days(history), _find_dividend_days(stock.benchmark)
        jump_days = np.array([jump.day for jump in stock.blocking_jumps], dtype="datetime64[D]")
        self._columns = (
            np.arange(len(days)) + 1 - first_rows,
            range_counts[1:] - range_counts[first_rows],
            _has_event(dividend_days, days - _LOOKBACK_DAYS, days),
            ~_has_event(jump_days, days - _LOOKBACK_DAYS, days),
            _has_event(dividend_days, days, days + _LOOKAHEAD_DAYS),
            _has_event(benchmark_dividend_days, days - _LOOKAHEAD_DAYS, days + _LOOKAHEAD_DAYS),
        )

    def measure_coverage(self, row: int, facts: Mapping[FactKind, Sequence[Fact]]) -> Coverage:
        """Return the coverage of an episode at the bar `row` that was described with `facts`."""
        counts = len(facts.get("news", ())), len(facts.get("post", ()))
        return Coverage._make([*(column.item(row) for column in self._columns), *counts])

    def infer_coverage(self, episode: Episode, row: int) -> Coverage:
        """Return an upper bound on the coverage of `episode`, at the bar `row`, which was stored without one.

        If the current prices reproduce its sigmas exactly, with or without earnings dates, ranges and an adjusted
        close, it was computed from those. Otherwise it is assumed to have had complete prices.
        """
        situation = episode.situation
        bar_count = _SHORT_BAR_COUNT if SHORT_HISTORY in situation.description else _FULL_BAR_COUNT
        coverage = Coverage(bar_count, bar_count, True, True, True, True, 0, 0)
        for meter in self._iterate_variants():
            if meter._stock.get_sigmas(row) == situation.sigmas:
                coverage = meter.measure_coverage(row, {})
                break
        kinds = {get_evidence_kind(phrase) for phrase in situation.description.split(", ")}
        return coverage._replace(
            has_benchmark_dividends=self._may_have_benchmark_dividends(episode, row),
            news_count=sys.maxsize if "news" in kinds else 0,
            post_count=sys.maxsize if "post" in kinds else 0,
        )

    def _may_have_benchmark_dividends(self, episode: Episode, row: int) -> bool:
        """False if `episode` had no benchmark, or the benchmark's unadjusted closes reproduce its trend exactly."""
        stock, trend = self._unadjusted_benchmark_stock, episode.situation.features[-1]
        if not trend:
            return any(outcome.excess_return is not None for outcome in episode.outcomes)
        return stock.get_situation(row, {}, stock.history.get_close_time(row)).features[-1] != trend

    @cached_property
    def _unadjusted_benchmark_stock(self) -> Stock:
        benchmark = self._stock.benchmark
        if benchmark:
            benchmark = replace(benchmark, bars=benchmark.bars.assign(adj_close=benchmark.bars["close"]))
        return Stock(self._stock.history, benchmark, self._stock.risk_model)

    def _iterate_variants(self) -> Iterator[CoverageMeter]:
        yield self
        yield from self._reduced_variants

    @cached_property
    def _reduced_variants(self) -> list[CoverageMeter]:
        history = self._stock.history
        unadjusted_bars = history.bars.assign(adj_close=history.bars["close"])
        close_only_variants = [
            bars.assign(open=np.nan, high=np.nan, low=np.nan) for bars in (history.bars, unadjusted_bars)
        ]
        return [
            CoverageMeter(Stock(replace(history, bars=bars), None, self._stock.risk_model))
            for bars in (history.bars, unadjusted_bars, *close_only_variants)
        ]


def _find_dividend_days(history: PriceHistory | None) -> NDArray[np.datetime64]:
    if history is None:
        return np.array([], dtype="datetime64[D]")
    log_ratio_changes = np.diff(np.log(history.columns["adj_close"] / history.columns["close"]))
    days: NDArray[np.datetime64] = history.days[1:][np.abs(log_ratio_changes) > _MIN_DIVIDEND_YIELD]
    return days


def _has_event(
    events: NDArray[np.datetime64], after: NDArray[np.datetime64], until: NDArray[np.datetime64]
) -> NDArray[np.bool_]:
    return np.searchsorted(events, until, side="right") > np.searchsorted(events, after, side="right")
