"""Prints the seconds of the first recall for five roles, and the median of the later ones. Argument: TICKER

No public interface times a recall alone, so each supported layout of the source has an adapter.
"""

import json
import sys
import time
from contextlib import contextmanager
from datetime import date, timedelta
from importlib.util import find_spec
from statistics import median

from tradingagents.domain.memory import MEMORY_ROLES

DAYS = [date(2023, 1, 4) + timedelta(7 * week) for week in range(40)]


@contextmanager
def open_current_recall(ticker):
    """Yield the recall function, and a view of `ticker` on each of DAYS."""
    from tradingagents import Application
    from tradingagents.learning.recall import MemoryRetriever

    with Application() as application:
        market, retriever = application.market, MemoryRetriever(application, application.settings)
        application.memory.check_index()
        yield retriever.recall_memories, [market.build_view(market.get_cutoff(ticker, day), ()) for day in DAYS]


@contextmanager
def open_released_recall(ticker):
    """Yield the same as `open_current_recall`, in release 0.1.0."""
    from tradingagents.market.market import Market

    from tradingagents.learning.recall import Recall
    from tradingagents.memory.bank import MemoryBank
    from tradingagents.settings import load_settings

    settings = load_settings()
    market, retriever = Market.open(settings), Recall(MemoryBank.open(settings), settings)
    yield retriever.recall, [market.view(market.moment(ticker, day), ()) for day in DAYS]


def measure_recall(ticker):
    """Return the `first` and the `median` seconds of a recall for `ticker`."""
    open_recall = open_current_recall if find_spec("tradingagents.application") else open_released_recall
    seconds = []
    with open_recall(ticker) as (recall_memories, views):
        for view in views:
            start_time = time.perf_counter()
            recall_memories(view, MEMORY_ROLES)
            seconds.append(time.perf_counter() - start_time)
    return {"first": seconds[0], "median": median(seconds[1:])}


if __name__ == "__main__":
    print(json.dumps(measure_recall(sys.argv[1])))
