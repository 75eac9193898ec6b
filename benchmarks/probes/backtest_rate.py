"""Prints the decisions per second of a `rules` backtest, overall and by third. Arguments: START END TICKER..."""

import json
import sys
import time

import numpy as np

from benchmarks.timing import time_call
from tradingagents import Backtest
from tradingagents.domain.events import ProgressUpdated


def measure_backtest(start, end, *tickers):
    """Return the decision count of a backtest of `tickers` from `start` to `end`, and its rates."""
    step_times = []

    def record_step(event):
        if isinstance(event, ProgressUpdated):
            step_times.append(time.perf_counter())

    with Backtest(tickers, start, end, "rules", every=3, config={"fresh": True}, listener=record_step) as backtest:
        seconds, record = time_call(backtest.run)
    decision_count = len(record.to_frame("decisions"))
    first, _, last = (
        decision_count / len(step_times) / third.mean() for third in np.array_split(np.diff(step_times), 3)
    )
    return {"decision_count": decision_count, "overall": decision_count / seconds, "first": first, "last": last}


if __name__ == "__main__":
    print(json.dumps(measure_backtest(*sys.argv[1:])))
