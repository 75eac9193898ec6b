"""Prints the median seconds of each call in one group of the Python API.

Arguments: GROUP REPEAT_COUNT START TICKER...
"""

import json
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from benchmarks.inputs import ANALYSIS_DAY, PERIOD_END, write_holdings
from benchmarks.timing import CallTimer
from tradingagents import (
    Application,
    Backtest,
    Experiment,
    FinancialSituationMemory,
    HistoricalMemoryBuilder,
    PaperAccount,
    TradingAgentsGraph,
    audit,
    load_backtest,
    register_analyst,
    register_data_source,
)
from tradingagents.backup import create_backup, restore_backup
from tradingagents.settings import load_settings


@dataclass
class Workload:
    """The `tickers`, the `start` of a backtest, and the `days` of a repeated call."""

    tickers: list[str]
    start: str
    days: list[date]


def follow_trend(context):
    """Return a weight of 5% while the close in `context` is above its 50-day mean, or else 0."""
    close = context.prices["close"]
    return 0.05 if close.iloc[-1] > close.tail(50).mean() else 0.0


def measure_memory_calls(measure, workload):
    """Time the memory classes with `measure`."""
    with Application() as application:
        measure(
            "Opening the memory", lambda: (application.memory.check_index(), application.memory.episodes.get_pool())
        )
        memory = FinancialSituationMemory("bull", application)
        memory.get_memories("warm-up")  # loads the embedding model
        for day in workload.days:
            measure("`get_memories`", memory.get_memories, f"sell-off {day}", 5, day)
            advice_ids = measure("`add_situations`", memory.add_situations, [(f"case {day}", "advice")])
            measure("`remove_advice`", memory.remove_advice, *advice_ids)
            measure("`count`", memory.count)
        measure("`FinancialSituationMemory.to_frame`", memory.to_frame, "episodes")
    with HistoricalMemoryBuilder({"memory_dir": load_settings().home / "new-memory"}) as builder:
        arguments = (workload.tickers, "2022-01-05", "2023-12-01")
        measure("`populate_agent_memories`, a new memory", builder.populate_agent_memories, *arguments)


def measure_analysis_calls(measure, workload):
    """Time analyses with the `rules` provider, the audit and the extensions with `measure`."""
    ticker = workload.tickers[0]
    with TradingAgentsGraph() as graph:
        measure("The first `propagate` of a process", graph.propagate, ticker, "2023-01-03")
        for day in workload.days:
            measure("`propagate`", graph.propagate, ticker, day)
        measure("`reflect_and_remember`", graph.reflect_and_remember, 0.01)
        measure("`analyze`", graph.analyze, workload.tickers, ANALYSIS_DAY)
        measure("`reflect`", graph.reflect)
    measure("`audit`", audit, ticker, ANALYSIS_DAY)
    measure("`audit`, an own policy", audit, ticker, ANALYSIS_DAY, policy=follow_trend)
    measure("`register_data_source`", register_data_source, "empty", lambda *_: [])
    measure("`register_analyst`", register_analyst, "supply", "You are the supply analyst.", feeds=["custom"])


def measure_backtest_calls(measure, workload):
    """Time a backtest and an experiment of an own policy, and their results, with `measure`."""
    tickers, period = workload.tickers, (workload.start, PERIOD_END)
    with measure("`Backtest()`", Backtest, tickers, *period, follow_trend) as backtest:
        measure("`Backtest.estimate`", backtest.estimate)
        record = measure("`Backtest.run`, an own policy", backtest.run)
    measure("`load_backtest`", load_backtest, record.id)
    for table in ("decisions", "equity", "trades", "forecasts"):
        measure(f'`to_frame("{table}")`', record.to_frame, table)
    with Experiment(tickers, [period], follow_trend, grid={"cost_bps": [0, 10]}, every=5) as experiment:
        result = measure("`Experiment.run`, two variants, weekly", experiment.run)
    measure('`to_frame("comparisons")` of an experiment', result.to_frame, "comparisons")


def measure_account_calls(measure, workload):
    """Time the methods of PaperAccount with `measure`."""
    holdings_path = write_holdings(load_settings().home, workload.tickers)
    with PaperAccount() as account:
        for _ in workload.days:
            for name, *arguments in (["show"], ["summary"], ["journal"], ["deposit", 9], ["withdraw", 5]):
                measure(f"`PaperAccount.{name}`", getattr(account, name), *arguments)
        measure("`PaperAccount.set_goal`", account.set_goal, "grow")
        measure("The first `PaperAccount.trades_like`", account.trades_like, "sell-off")
        for day in workload.days:
            measure("`PaperAccount.trades_like`", account.trades_like, f"rally {day}")
        measure("`PaperAccount.preview_holdings`", account.preview_holdings, holdings_path)
        measure("`PaperAccount.import_holdings`", account.import_holdings, holdings_path)


def measure_backup_calls(measure, workload):
    """Time a backup and its restore with `measure`."""
    home = load_settings().home
    backup = measure("`create_backup`", create_backup, home / "backup.zip")
    measure("`restore_backup`", restore_backup, backup.path, {"home": home / "restored"})


def main(group_name, repeat_count, start, *tickers):
    """Print the median seconds by label of the group `group_name`."""
    timer, days = CallTimer(), [date(2023, 1, 4) + timedelta(weeks=week) for week in range(int(repeat_count))]
    globals()[f"measure_{group_name}_calls"](timer.measure_call, Workload(list(tickers), start, days))
    print(json.dumps({label: median(seconds) for label, seconds in timer.samples.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
