"""Run the study of `examples/memory_study.py` on synthetic prices, with a planted effect and in pure noise.

Usage: python -m benchmarks.memory_study DIRECTORY {planted,noise}
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.lessons import RULES, WEEKLY_EFFECT, generate_market
from examples.memory_study import print_result, run_study
from tradingagents.api.memory_builder import HistoricalMemoryBuilder

# The seed and the weekly effect of each market.
MARKETS = {"planted": (0, WEEKLY_EFFECT), "noise": (100, 0.0)}
_RULE = RULES["Down 7% in 20 sessions"]
_WEEK_BARS = 5


def create_market(directory, seed, effect, stock_count=30, years=12):
    """Write prices and their weekly memory to `directory`, and return the config, the tickers and each week's date."""
    closes, _ = generate_market(seed, stock_count, years, _RULE, effect)
    tickers = closes.columns = [f"S{index:02}" for index in range(stock_count)]
    closes["SPY"] = np.exp(np.log(closes).mean(axis=1))
    (directory / "data" / "prices").mkdir(parents=True, exist_ok=True)
    for ticker, close in closes.items():
        bars = pd.DataFrame({"Open": close.shift().bfill(), "Close": close})
        bars = bars.assign(High=bars.max(axis=1), Low=bars.min(axis=1))
        bars.to_csv(directory / "data" / "prices" / f"{ticker}.csv", index_label="Date")
    config = {"home": directory / "home", "data_dir": directory / "data", "llm_provider": "rules"}
    weeks = [day.date() for day in closes.index[::_WEEK_BARS]]
    with HistoricalMemoryBuilder(config) as builder:
        builder.build(tickers, weeks[26], weeks[-1], horizons=[7], interval=7)
    return config, tickers, weeks


def main():
    """Print the study's results for the market on the command line: 8 stocks over the last two years."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory_study", description=__doc__)
    parser.add_argument("directory", type=Path, help="receives the prices, the memory and the backtests")
    parser.add_argument("market", choices=MARKETS)
    arguments = parser.parse_args()
    config, tickers, weeks = create_market(arguments.directory / arguments.market, *MARKETS[arguments.market])
    print_result(run_study(tickers[:8], weeks[-101], weeks[-1], config))


if __name__ == "__main__":
    main()
