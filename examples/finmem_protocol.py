"""Run FinMem's protocol (Yu et al., arXiv 2311.13743) with the configured model, with and without memory.

Each ticker is traded alone and daily. As in the paper, the metrics are of daily log returns in which a buy is long, a
sell is short and a hold is flat, without costs. The default tickers and test period are the paper's. Its prompts, news
and model are not, so these results are not comparable with its figures.

Usage: python -m examples.finmem_protocol [TICKER...] [--start DATE] [--end DATE] [--training-days N] [--run]
"""

import argparse
import math

import numpy as np
import pandas as pd

from tradingagents import Application, Backtest

TICKERS = ["TSLA", "NFLX", "AMZN", "MSFT", "COIN"]
POLICIES = ["finmem", "finmem-no-memory"]
SIDES = {"BUY": 1.0, "HOLD": 0.0, "SELL": -1.0}
TRADING_DAYS_PER_YEAR = 252


def compute_paper_metrics(log_returns):
    """Return the paper's five metrics of the daily `log_returns`, as fractions, with a risk-free rate of zero."""
    daily_volatility = log_returns.std(ddof=1)
    annual_volatility = daily_volatility * math.sqrt(TRADING_DAYS_PER_YEAR)
    levels = np.append(0.0, np.cumsum(log_returns))
    return {
        "cumulative_return": log_returns.sum(),
        "sharpe": log_returns.mean() * TRADING_DAYS_PER_YEAR / annual_volatility if daily_volatility else math.nan,
        "daily_volatility": daily_volatility,
        "annual_volatility": annual_volatility,
        "max_drawdown": math.expm1((levels - np.maximum.accumulate(levels)).min()),
    }


def run_ticker(backtest):
    """Run the single-ticker `backtest`, and return a row of metrics for each policy and for buy and hold."""
    decisions = backtest.run().to_frame("decisions")
    period = backtest.job.period
    ((ticker, stock),) = period.stocks.items()
    closes = pd.Series(stock.history.columns["adj_close"], pd.to_datetime(stock.history.dates))
    next_returns = np.log(closes[pd.to_datetime(period.days)]).diff().shift(-1).dropna()
    sides = {
        policy: rows.set_index(pd.to_datetime(rows["date"]))["action"].map(SIDES).reindex(next_returns.index).fillna(0)
        for policy, rows in decisions.groupby("policy")
    }
    return [
        {"ticker": ticker, "policy": policy, **compute_paper_metrics((side * next_returns).to_numpy())}
        for policy, side in (sides | {"buy-and-hold": 1.0}).items()
    ]


def main(argv=None):
    """Print the estimate for the command line `argv`. With `--run`, also print and return the table of metrics."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tickers", nargs="*", default=TICKERS)
    parser.add_argument("--start", default="2022-10-06", help="the date of the first decision")
    parser.add_argument("--end", default="2023-04-10", help="the date of the last close")
    parser.add_argument("--training-days", type=int, default=60, help="the trading days to train on before --start")
    parser.add_argument("--run", action="store_true", help="call the model; a spending cap applies to each ticker")
    arguments = parser.parse_args(argv)
    with Application({"allow_short": True, "cost_bps": 0, "horizon_days": 1}) as application:
        options = {"training_days": arguments.training_days, "config": application}
        backtests = [Backtest(name, arguments.start, arguments.end, POLICIES, **options) for name in arguments.tickers]
        for ticker, backtest in zip(arguments.tickers, backtests, strict=True):
            usage = backtest.estimate()
            cost = "an unknown cost" if usage.cost_usd is None else f"${usage.cost_usd:.2f}"
            print(f"{ticker}: about {usage.calls:,} calls, {usage.input_tokens + usage.output_tokens:,} tokens, {cost}")
        if not arguments.run:
            print("Nothing was spent. Add --run to start.")
            return None
        table = pd.DataFrame([row for backtest in backtests for row in run_ticker(backtest)])
    print(table.round(4).to_string(index=False))
    return table


if __name__ == "__main__":
    main()
