"""The time and peak RSS of workloads at a usual size and at ten times that size."""

from datetime import date, timedelta
from functools import cache
from statistics import median

from benchmarks import workloads
from benchmarks.checkout import Measurement
from benchmarks.homes import build_history_home, build_journal_home, copy_home, copy_memory_home
from benchmarks.inputs import ANALYSIS_DAY, PERIOD_END, SCREEN_CONDITION
from benchmarks.report import print_table, try_measurement
from benchmarks.server import start_server
from benchmarks.timing import time_call

_USUAL_PERIOD_DAYS = 730
_PERIOD_TICKER_COUNT = 3


def get_period_start(day_count):
    """Return the ISO date that is `day_count` days before PERIOD_END."""
    return str(date.fromisoformat(PERIOD_END) - timedelta(day_count))


@cache
def list_period_tickers(inputs):
    """Return a few tickers of `inputs` whose prices cover the longest period and a year before it."""
    return tuple(inputs.list_tickers(get_period_start(inputs.sizes.long_period_days + 365))[:_PERIOD_TICKER_COUNT])


def measure_build(checkout, tickers, day_count):
    """Return the Measurement of a weekly `memory build` of `tickers` over `day_count` days, in an empty home."""
    with copy_home(checkout) as home:
        flags = ("--start", get_period_start(day_count), "--end", PERIOD_END, "--interval", 7)
        return checkout.measure_command(home, "memory", "build", *tickers, *flags)


def measure_screen(checkout, tickers):
    """Return the Measurement of `screen` for `tickers`."""
    with copy_memory_home(checkout) as home:
        return checkout.measure_command(home, "screen", *tickers, "--date", ANALYSIS_DAY, "--where", SCREEN_CONDITION)


def measure_on_copy(checkout, template, *arguments):
    """Return the Measurement of the command `arguments` on a copy of the home `template`."""
    with copy_home(checkout, template) as home:
        return checkout.measure_command(home, *arguments)


def measure_runs_page(checkout, run_count):
    """Return the median seconds of a warm `GET /runs` with `run_count` runs, and the server's peak RSS."""
    with copy_home(checkout, build_history_home(checkout, run_count)) as home, start_server(checkout, home) as server:
        _, *seconds = (
            time_call(lambda: server.client.get("/runs").raise_for_status())[0]
            for _ in range(1 + checkout.inputs.sizes.repeat_count)
        )
        return Measurement(median(seconds), server.read_peak_megabytes())


def list_dimensions(checkout):
    """Return each dimension's unit, its larger size, and its workloads: functions from a size to a Measurement."""
    inputs, sizes, tickers = checkout.inputs, checkout.inputs.sizes, tuple(checkout.inputs.tickers)

    def measure_backtest(symbols, start):
        return workloads.measure_sma_backtest(checkout, "large", symbols, start)

    def bind_command(build_home, *arguments):
        return lambda count: measure_on_copy(checkout, build_home(checkout, count), *arguments)

    by_tickers = {
        "`memory build`, two years": lambda count: measure_build(checkout, tickers[:count], _USUAL_PERIOD_DAYS),
        "`backtest`, `sma`": lambda count: measure_backtest(tickers[:count], sizes.backtest_start),
        "`daily`, the first morning": lambda count: workloads.measure_mornings(checkout, "large", count)[0],
        "`daily`, the next morning": lambda count: workloads.measure_mornings(checkout, "large", count)[1],
        "`screen`": lambda count: measure_screen(checkout, tickers[:count]),
    }
    by_days = {
        "`memory build`": lambda count: measure_build(checkout, list_period_tickers(inputs), count),
        "`backtest`, `sma`": lambda count: measure_backtest(list_period_tickers(inputs), get_period_start(count)),
    }
    by_runs = {
        "`runs list`": bind_command(build_history_home, "runs", "list"),
        "`scorecard`": bind_command(build_history_home, "scorecard"),
        "`GET /runs`": lambda count: measure_runs_page(checkout, count),
    }
    by_rows = {
        "`portfolio show`": bind_command(build_journal_home, "portfolio", "show"),
        "`portfolio journal`": bind_command(build_journal_home, "portfolio", "journal"),
        "`portfolio journal --like`": lambda count: workloads.measure_trade_searches(checkout, count)[0],
    }
    return [
        ("tickers", len(tickers), by_tickers),
        (f"days, {_PERIOD_TICKER_COUNT} tickers", sizes.long_period_days, by_days),
        ("runs", sizes.run_count, by_runs),
        ("journal rows", sizes.journal_row_count, by_rows),
    ]


def run_suite(checkout, options):
    """Print each workload of `checkout` at both sizes, with the ratios of time and of peak RSS."""
    rows = []
    for unit, large_count, workloads_by_label in list_dimensions(checkout):
        counts = (max(large_count // 10, 1), large_count)
        for label, measure_workload in workloads_by_label.items():
            usual, large = (try_measurement(f"{label}, {count} {unit}", measure_workload, count) for count in counts)
            ratios = ["", ""]
            if usual and large:
                ratios = [f"{large.seconds / usual.seconds:.1f}x", f"{large.megabytes / usual.megabytes:.1f}x"]
            rows.append((label, f"{counts[0]:,} / {counts[1]:,} {unit}", usual, large, *ratios))
    print_table(("Workload", "Sizes", "Usual", "Larger", "Time", "RSS"), rows)
