"""A price history and its derived tables, computed lazily and read by row."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.earnings import EarningsOutlook
from tradingagents.domain.market import SIGMA_HORIZONS, Bar, Fact, FactKind, Outcome, ReleaseRisk, Situation
from tradingagents.domain.variables import MAX_VALUE, VARIABLE_INDICES
from tradingagents.market_data.condition_values import align_vix, compute_condition_values
from tradingagents.market_data.context import NO_CONTEXT, StockContext
from tradingagents.market_data.earnings_calendar import EarningsCalendar
from tradingagents.market_data.halts import find_halted_bars
from tradingagents.market_data.indicators import (
    PRICE_INDICATORS,
    RETURN_WINDOWS,
    compute_indicators,
    find_window_starts,
)
from tradingagents.market_data.jumps import Jump, find_jumps
from tradingagents.market_data.outcomes import compute_outcomes, find_crossed_jumps
from tradingagents.market_data.prices import PRICE_COLUMNS, PriceHistory
from tradingagents.market_data.situation import describe_situation
from tradingagents.market_data.tone import score_tone

MIN_BARS = 30
VIEW_BAR_COUNT = 130

# From `get_risk_inputs` and the benchmark's closes to a table: `sigma_<days>`, `release_move`, then analog features.
type RiskModel = Callable[[pd.DataFrame, pd.Series | None], pd.DataFrame]

# The longest window of an indicator. Statistics without a window restart at a blocking jump.
_LOOKBACK = timedelta(days=max(RETURN_WINDOWS.values()))


class Stock:
    """A price history with its indicators, risk estimates and outcomes. A `row` is an index into its bars.

    Args:
        history: The ticker's prices.
        benchmark: The benchmark's prices, if available.
        risk_model: Computes the sigmas and analog features.
        tone_scorer: Returns the tone of a text, from -1 to 1.
        context: The earnings releases, the sector and the VIX.
    """

    def __init__(
        self,
        history: PriceHistory,
        benchmark: PriceHistory | None,
        risk_model: RiskModel,
        tone_scorer: Callable[[str], float] = score_tone,
        context: StockContext = NO_CONTEXT,
    ) -> None:
        self.context = context
        self._tone_scorer = tone_scorer
        self.risk_model = risk_model
        self.history = history
        self.benchmark = benchmark
        self._benchmark_prices = benchmark.align_closes(history) if benchmark else None

    @cached_property
    def _indicators(self) -> dict[str, Floats]:
        table = self._compute_by_segment(compute_indicators, self._benchmark_prices)
        if self._benchmark_jumps:
            jump_counts = self._benchmark_jump_counts
            for name, days in RETURN_WINDOWS.items():
                is_valid = jump_counts == jump_counts[find_window_starts(self.history, days)]
                table[f"benchmark_{name}"] = np.where(is_valid, table[f"benchmark_{name}"], np.nan)
        return table

    @cached_property
    def _continuous_benchmark(self) -> Floats | None:
        return self._align_continuous_closes(self.benchmark, self._benchmark_jumps) if self.benchmark else None

    def _align_continuous_closes(self, index: PriceHistory, jumps: Sequence[Jump]) -> Floats:
        """Return the adjusted closes of `index` at each row, with the daily returns of its `jumps` removed."""
        factors = np.cumprod([1, *(1 + jump.change for jump in jumps)])
        return np.asarray(index.align_closes(self.history) / factors[self._count_known_jumps(index, jumps)])

    def _count_known_jumps(self, index: PriceHistory, jumps: Sequence[Jump]) -> Rows:
        return np.searchsorted(index.closes_at[[jump.row for jump in jumps]], self.history.closes_at, side="right")

    @cached_property
    def event_columns(self) -> dict[str, Floats]:
        """The columns of `EarningsCalendar.compute_columns` and of `align_vix`, for the data that the stock has."""
        columns = self._calendar.compute_columns() if self._calendar else {}
        return columns | align_vix(self.context.vix, self.history)

    def get_risk_inputs(self, first_row: int = 0) -> pd.DataFrame:
        """Return the total-return bars from `first_row` on, with the `event_columns`."""
        bars = self.history.get_total_return_bars()
        return bars.join(pd.DataFrame(self.event_columns, index=bars.index)).iloc[first_row:]

    @cached_property
    def _risk_tables(self) -> tuple[Floats, Floats, Floats]:
        """The sigmas, the features and the fields of ReleaseRisk, each with one row per bar."""
        table = self._compute_by_segment(self._compute_risk_columns, self._continuous_benchmark)
        sigmas, moves = [table.pop(f"sigma_{horizon}") for horizon in SIGMA_HORIZONS], table.pop("release_move")
        names = ["days_to_last_close", *(f"releases_{horizon}" for horizon in SIGMA_HORIZONS)]
        schedule = [self.event_columns.get(name, np.full(len(moves), np.nan)) for name in names]
        return np.column_stack(sigmas), np.column_stack(list(table.values())), np.column_stack([moves, *schedule])

    def _compute_risk_columns(self, history: PriceHistory, benchmark: Floats | None) -> dict[str, Floats]:
        bars = self.get_risk_inputs(len(self.history) - len(history))
        table = self.risk_model(bars, None if benchmark is None else pd.Series(benchmark, index=bars.index))
        return {name: table[name].to_numpy() for name in table.columns}

    @cached_property
    def _variables(self) -> tuple[list[str], Floats]:
        """The names of the variables that conditions test, and their values with one row per bar."""
        indices = {} if self._continuous_benchmark is None else {"market": self._continuous_benchmark}
        if sector := self.context.sector_prices:
            indices["sector"] = self._align_continuous_closes(sector, _find_blocking_jumps(sector))
        columns = compute_condition_values(self.history, self._indicators, indices) | self.event_columns
        names = [name for name in VARIABLE_INDICES if name in columns]
        return names, np.column_stack([columns[name] for name in names]).clip(-MAX_VALUE, MAX_VALUE).round(4)

    def _compute_by_segment(
        self, compute: Callable[[PriceHistory, Floats | None], dict[str, Floats]], benchmark: Floats | None
    ) -> dict[str, Floats]:
        """Return the columns of `compute`. Rows past a blocking jump's lookback use no bar from before the jump."""
        table = compute(self.history, benchmark)
        for jump in self.blocking_jumps:
            if (end := self._find_lookback_end(jump)) < len(self.history):
                history = replace(self.history, bars=self.history.bars.iloc[jump.row :])
                segment = compute(history, None if benchmark is None else benchmark[jump.row :])
                table = {name: np.append(table[name][:end], segment[name][end - jump.row :]) for name in table}
        return table

    def _find_lookback_end(self, jump: Jump) -> int:
        """Return the first row whose indicator windows and view bars all start at or after `jump`."""
        return max(bisect_left(self.history.dates, jump.day + _LOOKBACK), jump.row + VIEW_BAR_COUNT - 1)

    @cached_property
    def jumps(self) -> tuple[Jump, ...]:
        """The suspect one-day jumps of the full history, oldest first."""
        return find_jumps(self.history.bars)

    @cached_property
    def blocking_jumps(self) -> tuple[Jump, ...]:
        """The jumps that no result may depend on, oldest first."""
        return tuple(jump for jump in self.jumps if jump.blocks_outcomes)

    @cached_property
    def _benchmark_jumps(self) -> tuple[Jump, ...]:
        return _find_blocking_jumps(self.benchmark) if self.benchmark else ()

    @cached_property
    def _benchmark_jump_counts(self) -> Rows:
        """Per row, the number of the benchmark's blocking jumps that are known at its close."""
        if self.benchmark is None:
            return np.zeros(len(self.history), np.intp)
        return self._count_known_jumps(self.benchmark, self._benchmark_jumps)

    @cached_property
    def is_halted(self) -> NDArray[np.bool_]:
        """Per row, whether the bar stands for a day without trading."""
        return find_halted_bars(self.history.bars)

    def find_lookback_jump(self, row: int, bar_count: int | None = None) -> Jump | None:
        """Return the latest blocking jump that an analysis at `row` looks back across, or None.

        `bar_count` is the number of bars, ending at `row`, that the analysis reads; None means every indicator.
        """
        for jump in reversed(self.blocking_jumps):
            if jump.row <= row:
                end = self._find_lookback_end(jump) if bar_count is None else jump.row + bar_count - 1
                return jump if row < end else None
        return None

    def check_lookback(self, row: int, bar_count: int | None = None) -> None:
        """Raise InputError if `find_lookback_jump` finds a jump for `row` and `bar_count`."""
        if jump := self.find_lookback_jump(row, bar_count):
            raise jump.create_error(self.history.ticker)

    def list_warnings(self, row: int) -> tuple[str, ...]:
        """Return the warnings about the stock's and the benchmark's jumps in the year up to and including `row`."""
        day = self.history.dates[row]
        warnings = [jump.warning_text for jump in self.jumps if day - _LOOKBACK < jump.day <= day]
        if self.benchmark and self._benchmark_jumps:
            warnings += [
                f"Returns of the benchmark, {self.benchmark.ticker}, are omitted where {jump.summary}. {jump.fix_text}"
                for jump in self._benchmark_jumps[: self._benchmark_jump_counts[row]]
                if day - _LOOKBACK < jump.day
            ]
        return tuple(warnings)

    def has_benchmark(self, row: int) -> bool:
        """Return whether a benchmark close is known at `row`."""
        return self._benchmark_prices is not None and not math.isnan(self._benchmark_prices[row])

    def get_quoted_close(self, row: int) -> float:
        """Return the close at `row` as quoted on that day, without adjustment for later splits."""
        return self.history.columns["close"].item(row) * self.history.split_factors.item(row)

    def get_indicators(self, row: int) -> dict[str, float]:
        """Return the finite indicators at `row`, with prices on that day's share basis."""
        split_factor = float(self.history.split_factors[row])
        return {
            name: value * split_factor if name in PRICE_INDICATORS else value
            for name, column in self._indicators.items()
            if math.isfinite(value := column.item(row))
        }

    def get_bars(self, row: int, count: int) -> tuple[Bar, ...]:
        """Return up to `count` bars that end at `row`, adjusted only for the splits known by then."""
        span = slice(max(row + 1 - count, 0), row + 1)
        split_factor, columns = self.history.split_factors[row], self.history.columns
        opens, highs, lows, closes = ((columns[name][span] * split_factor).tolist() for name in PRICE_COLUMNS)
        volumes = (columns["volume"][span] / split_factor).tolist()
        return tuple(
            Bar(
                day,
                _convert_nan_to_none(open_price),
                _convert_nan_to_none(high),
                _convert_nan_to_none(low),
                close,
                _convert_nan_to_none(volume),
            )
            for day, open_price, high, low, close, volume in zip(
                self.history.dates[span], opens, highs, lows, closes, volumes, strict=True
            )
        )

    @cached_property
    def _calendar(self) -> EarningsCalendar | None:
        return EarningsCalendar(self.history, self.context.releases) if self.context.releases else None

    def get_earnings_outlook(self, row: int, as_of: datetime) -> EarningsOutlook | None:
        """Return the releases known at `as_of`, when `row` is the last closed bar, or None if none is known."""
        return self._calendar.get_outlook(row, as_of) if self._calendar else None

    def get_sigmas(self, row: int) -> tuple[float, ...]:
        """Return the forecast scale of the log return at `row` for each of SIGMA_HORIZONS."""
        return tuple(self._risk_tables[0][row].tolist())

    def get_situation(self, row: int, facts: Mapping[FactKind, Sequence[Fact]], as_of: datetime) -> Situation:
        """Return the situation at `row`, given the `facts` visible at `as_of`."""
        sigmas, features, (move, days, *counts) = (tuple(table[row].tolist()) for table in self._risk_tables)
        release_risk = None if math.isnan(days) else ReleaseRisk(move, days, tuple(counts))
        close, indicators, variables = self.get_quoted_close(row), self.get_indicators(row), self.get_variables(row)
        return describe_situation(
            close, indicators, facts, as_of, sigmas, features, release_risk, variables, self._tone_scorer
        )

    def get_variables(self, row: int) -> dict[str, float]:
        """Return the known values at `row` of the variables that conditions test, except the news tone."""
        names, values = self._variables
        return {name: value for name, value in zip(names, values[row].tolist(), strict=True) if not math.isnan(value)}

    def compute_outcomes(self, rows: Rows, horizon: int) -> list[Outcome | None]:
        """Return the outcomes of `rows` over `horizon` calendar days.

        An outcome is None if its window is incomplete or crosses a blocking jump (see `find_crossed_jumps`). A blocking
        jump in the benchmark removes only the excess return.
        """
        outcomes = compute_outcomes(self.history, self._benchmark_prices, rows, horizon)
        benchmark_jumps = find_crossed_jumps(self.history, self._benchmark_jumps, rows, horizon)
        return [
            None if jump or outcome is None else replace(outcome, excess_return=None) if benchmark_jump else outcome
            for outcome, jump, benchmark_jump in zip(
                outcomes, self.find_crossed_jumps(rows, horizon), benchmark_jumps, strict=True
            )
        ]

    def find_crossed_jumps(self, rows: Rows, horizon: int) -> list[Jump | None]:
        """Return, for `rows`, the first blocking jump within `horizon` calendar days, or None."""
        return find_crossed_jumps(self.history, self.jumps, rows, horizon)


def _find_blocking_jumps(history: PriceHistory) -> tuple[Jump, ...]:
    return tuple(jump for jump in find_jumps(history.bars) if jump.blocks_outcomes)


def _convert_nan_to_none(value: float) -> float | None:
    return None if math.isnan(value) else value
