"""Measure what memory is worth: one policy with its memory, with a placebo memory, and without lessons.

The policy calls no model, so the study is free. Build a memory first, with `tradingagents memory build`.

Usage: python -m examples.memory_study TICKER... --start DATE --end DATE
"""

import argparse
from functools import partial

import numpy as np

from tradingagents import Experiment

VARIANTS = [{}, {"placebo_seed": 0}, {"use_lessons": False}]
HORIZON_DAYS = 7
WEEK_TRADING_DAYS = 5


def follow_lessons(context, max_weight):
    """Return half of `max_weight`, doubled or dropped by lessons on return, and scaled by those on volatility."""
    effects = {"return": 0.0, "volatility": 0.0}
    for lesson in context.forecast.lessons:
        if lesson.horizon == HORIZON_DAYS:
            effects[lesson.measure] += lesson.effect
    fraction = 0.5 * (1 + np.sign(effects["return"])) / max(1 + effects["volatility"], 0.5)
    return float(min(fraction, 1.0) * max_weight)


def run_study(tickers, start, end, config=None):
    """Return the ExperimentResult of weekly decisions on `tickers` from `start` to `end`, under the dict `config`."""
    policy = partial(follow_lessons, max_weight=1 / len(tickers))
    with Experiment(
        tickers, [(start, end)], [policy], grid=VARIANTS, every=WEEK_TRADING_DAYS, config=config
    ) as experiment:
        return experiment.run()


def print_result(result):
    """Print each variant's metrics in `result`, and the memory's difference from each ablation."""
    metric_columns = ["variant", "total_return", "volatility", "sharpe", "exposure", "decisions"]
    print(result.to_frame("metrics")[metric_columns].round(4).to_string(index=False))
    comparison_columns = ["against_variant", "metric", "difference", "low", "high", "adjusted_p_value", "verdict"]
    print(result.to_frame("comparisons")[comparison_columns].round(4).to_string(index=False))


def main(argv=None):
    """Run the study for the command line `argv`, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tickers", nargs="+")
    parser.add_argument("--start", required=True, help="the date of the first decision")
    parser.add_argument("--end", required=True, help="the date of the last close")
    arguments = parser.parse_args(argv)
    print_result(run_study(arguments.tickers, arguments.start, arguments.end))


if __name__ == "__main__":
    main()
