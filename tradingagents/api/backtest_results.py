"""Saved backtests from Python."""

from pathlib import Path

from tradingagents.domain.backtest import BacktestRecord
from tradingagents.runs.result_files import read_backtest
from tradingagents.settings import Config, load_settings


def load_backtest(source: str | Path, config: Config = None) -> BacktestRecord:
    """Return a saved backtest, as `Backtest.run` returned it.

    Args:
        source: Its directory, its `backtest.json`, or its id.
        config: Settings, or overrides of them, whose results directory holds the id.

    Raises:
        InputError: The record is missing, damaged or in a newer format.
    """
    path = Path(source).expanduser()
    if not path.exists() and str(source) == path.name:
        path = load_settings(config).results_path / path
    return read_backtest(path if path.is_file() else path / "backtest.json")
