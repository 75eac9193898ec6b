"""List, load and compare saved backtests."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from tradingagents.application import Application
from tradingagents.domain.backtest import BacktestRecord, Comparison, PolicyResult
from tradingagents.domain.errors import InputError
from tradingagents.domain.text import quote_input
from tradingagents.evaluation.comparison import compare_returns
from tradingagents.evaluation.results import compute_excess_returns
from tradingagents.market_data.calendar import get_exchange
from tradingagents.runs.result_files import read_backtest

_BACKTEST_ID = re.compile(r"backtest(-\d{4}-\d\d-\d\d){2}-[0-9a-f]{8}")


@dataclass
class BacktestListing:
    """Some `records` of `total_count` saved backtests. `problems` has the error of each unreadable one."""

    total_count: int
    records: list[BacktestRecord] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BacktestComparison:
    """Two backtests.

    Attributes:
        records: Both, with `A: ` or `B: ` before each policy's name, and without the benchmark's result.
        differences: The first policy of A minus that of B. It is empty unless they ran on the same days.
    """

    records: tuple[BacktestRecord, BacktestRecord]
    differences: list[Comparison]

    @property
    def policies(self) -> tuple[PolicyResult, ...]:
        """The policies of A, then those of B."""
        return self.records[0].policies + self.records[1].policies


def list_backtests(application: Application, count: int, offset: int = 0) -> BacktestListing:
    """Return up to `count` saved backtests, newest first, after skipping `offset` of them."""
    paths = application.settings.results_path.glob("backtest-*/backtest.json")
    newest_paths = sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)
    listing = BacktestListing(len(newest_paths))
    for path in newest_paths[offset : offset + count]:
        try:
            listing.records.append(load_backtest(application, path.parent.name))
        except InputError as error:
            listing.problems.append(str(error))
    return listing


def find_backtest_directory(application: Application, backtest_id: str) -> Path | None:
    """Return the result directory of `backtest_id`, or None if there is no such backtest."""
    directory = application.settings.results_path / backtest_id
    return directory if _BACKTEST_ID.fullmatch(backtest_id) and (directory / "backtest.json").is_file() else None


def load_backtest(application: Application, backtest_id: str) -> BacktestRecord:
    """Return the record of `backtest_id`. Raises InputError if it is missing, damaged or in a newer format."""
    if not (directory := find_backtest_directory(application, backtest_id)):
        raise InputError(f"There is no backtest {quote_input(backtest_id, 60)}.")
    return replace(read_backtest(directory / "backtest.json"), id=backtest_id)


def compare_backtests(application: Application, first_id: str, second_id: str) -> BacktestComparison:
    """Return the backtests `first_id` as A and `second_id` as B. Raises InputError if one cannot be loaded."""
    first, second = (
        _prefix_policy_names(load_backtest(application, backtest_id), prefix)
        for backtest_id, prefix in ((first_id, "A: "), (second_id, "B: "))
    )
    if first.days != second.days:
        return BacktestComparison((first, second), [])
    policy, other = first.policies[0], second.policies[0]
    returns = compute_excess_returns(policy.equity, first.risk_free)
    other_returns = compute_excess_returns(other.equity, second.risk_free)
    returns_per_year = max(get_exchange(ticker).sessions_per_year for ticker in first.tickers + second.tickers)
    differences = compare_returns(policy.name, returns, other.name, other_returns, returns_per_year)
    return BacktestComparison((first, second), differences)


def _prefix_policy_names(record: BacktestRecord, prefix: str) -> BacktestRecord:
    policies = tuple(replace(policy, name=prefix + policy.name) for policy in record.policies)
    return replace(record, policies=policies, benchmark_result=None)
