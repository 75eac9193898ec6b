"""The slow workloads that several suites report. Each is measured once for a checkout and a size."""

from functools import cache

from benchmarks.homes import build_journal_home, copy_home, copy_memory_home, get_build_arguments
from benchmarks.inputs import ANALYSIS_DAY, PERIOD_END

# Consecutive trading days between two earnings seasons, so the second has few events.
DAILY_DAYS = ("2023-12-27", "2023-12-28")


@cache
def measure_repeated_build(checkout, size):
    """Return the Measurement of `memory build` on the memory of `size`, with nothing to add."""
    with copy_memory_home(checkout, size) as home:
        return checkout.measure_command(home, *get_build_arguments(checkout.inputs, size))


@cache
def measure_sma_backtest(checkout, size, tickers, start):
    """Return the Measurement of an `sma` backtest of the tuple `tickers` from `start`, on the memory of `size`."""
    with copy_memory_home(checkout, size) as home:
        period = ("--start", start, "--end", PERIOD_END)
        return checkout.measure_command(home, "backtest", *tickers, *period, "--policy", "sma")


@cache
def measure_trade_searches(checkout, row_count):
    """Return the Measurements of the first and the second `portfolio journal --like` on `row_count` entries."""
    with copy_home(checkout, build_journal_home(checkout, row_count)) as home:
        return [
            checkout.measure_command(home, "portfolio", "journal", "--like", text) for text in ("sell-off", "rally")
        ]


@cache
def measure_mornings(checkout, size, ticker_count):
    """Return the Measurements of `daily` on each of DAILY_DAYS, for `ticker_count` watched stocks."""
    with copy_memory_home(checkout, size) as home:
        checkout.measure_command(home, "watchlist", "add", *checkout.inputs.tickers[:ticker_count])
        return [checkout.measure_command(home, "daily", "--date", day, "--json") for day in DAILY_DAYS]


def measure_model_analysis(checkout, home, model, tickers):
    """Return the Measurement of `analyze` for `tickers` on `home`, with uncached replies from `model`."""
    model.reset_calls()
    return checkout.measure_command(
        home, "analyze", *tickers, "--date", ANALYSIS_DAY, "--fresh", "--json", **model.config
    )


@cache
def measure_recall(checkout, size):
    """Return the `first` and the `median` seconds of a recall for five roles, on the memory of `size`."""
    with copy_memory_home(checkout, size) as home:
        return checkout.measure_probe(home, "recall", checkout.inputs.tickers[0]).parse_json()
