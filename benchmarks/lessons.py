"""Measure how much of a planted effect the forecast learns, and how often pure noise gives a lesson about direction.

Usage: python -m benchmarks.lessons [--stocks 30] [--years 12] [--seeds 20]
"""

import argparse

import numpy as np
import pandas as pd

from tradingagents.domain.base_rate import STANDARD_HORIZONS
from tradingagents.domain.episode_pool import EpisodePool
from tradingagents.domain.state import States, encode_state
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.forecasting.volatility import compute_risk_table
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.prices import PriceHistory, complete_bars
from tradingagents.market_data.stock import Stock

WEEKLY_EFFECT = 0.017
_WEEK_BARS, _WARM_UP_BARS = 5, 130
# From log closes up to today, by day and stock, to whether the effect applies next week. None is a tested condition.
RULES = {
    "Down 7% in 20 sessions": lambda logs: logs[-1] - logs[-21] < -0.07,
    "Up 4% in 8 sessions": lambda logs: logs[-1] - logs[-9] > 0.04,
    "Below the 100-day average": lambda logs: logs[-1] < logs[-100:].mean(axis=0),
    "Within 3% of the 6-month high": lambda logs: logs[-1] > logs[-126:].max(axis=0) - 0.03,
    "Up in a quarter and down in a week": lambda logs: (logs[-1] > logs[-64]) & (logs[-1] < logs[-6]),
}


def generate_market(seed, stock_count, years, rule=None, effect=0.0):
    """Return closes by date and stock, and whether `rule` held, which adds the log return `effect` to the next week.

    Returns have fat tails, a drift, a common factor, clustered volatility and a different scale for each stock.
    """
    random, exchange = np.random.default_rng(seed), get_exchange("ACME")
    days = [day for day in pd.bdate_range("2001-01-01", periods=261 * years) if exchange.is_open(day.date())]
    shape = len(days), stock_count
    regime = pd.Series(random.normal(0, 3, len(days))).ewm(alpha=0.015, min_periods=60).mean().fillna(0).to_numpy()
    shocks = 0.43 * random.standard_t(5, (len(days), 1)) + 0.65 * random.standard_t(5, shape)
    returns = 0.0003 + shocks * random.uniform(0.01, 0.025, stock_count) * np.exp(regime)[:, None]
    logs, holds = np.cumsum(returns, axis=0), np.zeros(shape, bool)
    for row in range(_WARM_UP_BARS, len(days), _WEEK_BARS) if rule else ():
        holds[row] = rule(logs[: row + 1])
        week = slice(row + 1, row + 1 + _WEEK_BARS)
        logs[week] = logs[row] + np.cumsum(returns[week] + holds[row] * effect / _WEEK_BARS, axis=0)
    return pd.DataFrame(100 * np.exp(logs), index=days), holds


def build_model(closes, horizons):
    """Return the model of weekly episodes of `closes`, their states ordered by stock and date, and their rows."""
    rows = np.arange(_WARM_UP_BARS, len(closes), _WEEK_BARS)
    histories = [
        PriceHistory(f"S{index}", complete_bars(close.to_frame("close")), get_exchange("ACME"), "synthetic")
        for index, close in enumerate([*(closes[name] for name in closes), np.exp(np.log(closes).mean(axis=1))])
    ]
    episodes, outcomes = [], []
    for history in histories[:-1]:
        stock, first_id = Stock(history, histories[-1], compute_risk_table), len(episodes)
        for row in rows.tolist():
            state = encode_state(stock.get_situation(row, {}, history.get_close_time(row)))
            episodes.append((len(episodes), history.ticker, str(history.dates[row]), state))
        outcomes += [
            (episode_id, horizon, to_seconds(outcome.known_at), outcome.total_return, outcome.drawdown)
            for horizon in horizons
            for episode_id, outcome in enumerate(stock.compute_outcomes(rows, horizon), first_id)
            if outcome
        ]
    return BaseRateModel(EpisodePool.from_rows(episodes, outcomes)), [episode[3] for episode in episodes], rows


def measure_learned_share(seed, stock_count, years, rule, effect):
    """Return the fraction of `effect` by which the 7-day median differs under `rule`, in the last third of `years`."""
    closes, holds = generate_market(seed, stock_count, years, rule, effect)
    model, states, rows = build_model(closes, [7])
    start, medians = 2 * len(rows) // 3, []
    for index in range(start, len(rows)):
        now = int(closes.index[rows[index]].timestamp())
        cases = States.from_bytes(states[index :: len(rows)])
        medians.append(model.forecast_states([""] * stock_count, cases, now, [7])[7].quantiles[:, 3])
    medians, is_planted = np.array(medians), holds[rows[start:]]
    return (medians[is_planted].mean() - medians[~is_planted].mean()) / effect


def list_direction_lessons(seed, stock_count, years):
    """Return the lessons about return, at any standard horizon, that `years` of pure noise give."""
    closes, _ = generate_market(seed, stock_count, years)
    lessons = build_model(closes, STANDARD_HORIZONS)[0].list_lessons(int(closes.index[-1].timestamp()))
    return [lesson for lesson in lessons if lesson.measure == "return"]


def main():
    """Print the measurements for the options on the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lessons", description=__doc__)
    parser.add_argument("--stocks", type=int, default=30, help="the number of stocks")
    parser.add_argument("--years", type=int, default=12, help="the years of prices")
    parser.add_argument("--seeds", type=int, default=20, help="the number of markets of pure noise")
    arguments = parser.parse_args()
    size = arguments.stocks, arguments.years
    for seed, (name, rule) in enumerate(RULES.items()):
        shares = [measure_learned_share(seed, *size, rule, effect) for effect in (WEEKLY_EFFECT, -WEEKLY_EFFECT)]
        print(f"| {name} | {shares[0]:.0%} | {shares[1]:.0%} |", flush=True)
    false_count = sum(bool(list_direction_lessons(100 + seed, *size)) for seed in range(arguments.seeds))
    print(f"Noise gave a lesson about direction in {false_count} of {arguments.seeds} seeds.")


if __name__ == "__main__":
    main()
