"""The results of an experiment, and the comparisons between its variants."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tradingagents.domain.arrays import Floats
from tradingagents.domain.backtest import BacktestRecord, Comparison
from tradingagents.domain.inputs import parse_choice
from tradingagents.evaluation.comparison import compare_returns
from tradingagents.evaluation.multiple_testing import correct_comparisons
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.evaluation.results import compute_excess_returns

_POLICY_COLUMNS = ("turnover", "exposure", "hit_rate", "finmem_return", "decisions", "costs")
_COMPARISON_COLUMNS = (
    *("start", "end", "variant", "policy", "against_variant", "against", "metric"),
    *("difference", "low", "high", "p_value", "adjusted_p_value", "verdict"),
)


@dataclass(frozen=True)
class ExperimentRun:
    """One backtest of an experiment.

    Attributes:
        variant: The variant's label.
        settings: The settings that differ between variants, as JSON values.
        window: The index of the window.
        repeat: The index of the repeat.
        record: The backtest's results.
        directory: Holds its record and reports.
    """

    variant: str
    settings: dict[str, Any]
    window: int
    repeat: int
    record: BacktestRecord
    directory: Path


@dataclass(frozen=True)
class VariantComparison:
    """A `comparison`, from `start` to `end`, of a policy in `variant` with one in `against_variant`."""

    start: date
    end: date
    variant: str
    against_variant: str
    comparison: Comparison


@dataclass(frozen=True)
class ExperimentResult:
    """The `runs` of an experiment, and the `comparisons` of its first policy and variant with every other pair."""

    runs: tuple[ExperimentRun, ...]
    comparisons: tuple[VariantComparison, ...]

    def to_frame(self, table: str = "metrics") -> pd.DataFrame:
        """Return `table` as a DataFrame. docs/experiments.md lists the columns.

        Args:
            table: "metrics", "comparisons", "equity", "decisions", "trades" or "forecasts".

        Raises:
            InputError: `table` is unknown.
        """
        builders: dict[str, Callable[[ExperimentRun], pd.DataFrame]] = {
            "metrics": _build_metrics,
            "equity": _build_equity,
            **{name: partial(_build_table, name) for name in ("decisions", "trades", "forecasts")},
        }
        table = parse_choice(table, ["comparisons", *builders], "table")
        if table == "comparisons":
            return pd.DataFrame(map(_build_comparison_row, self.comparisons), columns=list(_COMPARISON_COLUMNS))
        return pd.concat([_add_run_columns(builders[table](run), run) for run in self.runs], ignore_index=True)


def compare_runs(runs: Sequence[ExperimentRun], periods: Mapping[int, BacktestPeriod]) -> tuple[VariantComparison, ...]:
    """Return the comparisons of the first policy and variant of `runs` with the others, in each of `periods`.

    Daily excess returns are averaged over the repeats. The verdicts are corrected for all variants and windows at once.
    """
    keys, comparisons = [], []
    for window, period in periods.items():
        samples: dict[tuple[str, str], list[Floats]] = defaultdict(list)
        for run in runs:
            for policy in run.record.policies if run.window == window else ():
                samples[run.variant, policy.name].append(compute_excess_returns(policy.equity, run.record.risk_free))
        ((variant, name), returns), *others = ((key, np.mean(series, axis=0)) for key, series in samples.items())
        returns_per_year = period.compute_returns_per_year(period.days)
        for (other_variant, other_name), other_returns in others:
            for comparison in compare_returns(name, returns, other_name, other_returns, returns_per_year):
                keys.append((period.days[0], period.days[-1], variant, other_variant))
                comparisons.append(comparison)
    return tuple(
        VariantComparison(*key, item) for key, item in zip(keys, correct_comparisons(comparisons), strict=True)
    )


def _add_run_columns(frame: pd.DataFrame, run: ExperimentRun) -> pd.DataFrame:
    start, end = pd.Timestamp(run.record.days[0]), pd.Timestamp(run.record.days[-1])
    columns = {"variant": run.variant, **run.settings, "start": start, "end": end, "repeat": run.repeat}
    return pd.DataFrame([columns]).merge(frame, how="cross")


def _build_table(table: str, run: ExperimentRun) -> pd.DataFrame:
    return run.record.to_frame(table)


def _build_equity(run: ExperimentRun) -> pd.DataFrame:
    return run.record.to_frame("equity").reset_index().melt("date", var_name="policy", value_name="equity")


def _build_metrics(run: ExperimentRun) -> pd.DataFrame:
    return pd.DataFrame(
        {"policy": policy.name, **asdict(policy.performance)}
        | {name: getattr(policy, name) for name in _POLICY_COLUMNS}
        | {"failed": len(policy.failures), **asdict(policy.usage), "directory": str(run.directory)}
        for policy in run.record.policies
    )


def _build_comparison_row(item: VariantComparison) -> dict[str, Any]:
    interval = item.comparison.difference
    return (
        vars(item)
        | vars(item.comparison)
        | {"start": pd.Timestamp(item.start), "end": pd.Timestamp(item.end)}
        | {"difference": interval.estimate, "low": interval.low, "high": interval.high}
    )
