"""The measures that have a target, for the current code and for a baseline checkout in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import workloads
from benchmarks.homes import build_memory_home, copy_memory_home
from benchmarks.model import serve_model
from benchmarks.report import print_table, record_failure, try_measurement

_NEWS_TICKERS = ("NFLX", "MSFT", "TSLA")


@dataclass(frozen=True)
class Target:
    """A row. `measure` takes a Checkout and returns a number, and `template` formats the median of those."""

    label: str
    template: str
    measure: Callable
    repeat_count: int = 1
    needs_news: bool = False


def measure_analysis_overhead(checkout):
    """Return the seconds of an `analyze` process beyond the latency of its sequential model calls."""
    inputs = checkout.inputs
    with copy_memory_home(checkout) as home, serve_model(inputs.sizes.model_seconds) as model:
        measurement = workloads.measure_model_analysis(checkout, home, model, inputs.tickers[:1])
        return measurement.seconds - model.get_sequential_seconds()


def count_prompt_characters(checkout):
    """Return the characters that one analysis with news sends to the model."""
    with copy_memory_home(checkout) as home, serve_model() as model:
        config = model.config | {"data_dir": checkout.inputs.news_directory}
        checkout.measure_command(home, "analyze", "NFLX", "--date", "2025-06-10", **config)
        return model.count_prompt_characters()


def measure_decision_rate(checkout):
    """Return the decisions per second of a whole `rules` backtest process on the news data."""
    inputs = checkout.inputs
    flags = ("--start", "2025-01-01", "--end", inputs.sizes.news_backtest_end, "--policy", "rules", "--fresh", "--json")
    with copy_memory_home(checkout) as home:
        measurement = checkout.measure_command(home, "backtest", *_NEWS_TICKERS, *flags, data_dir=inputs.news_directory)
        day_count = len(Path(measurement.parse_json()["equity_csv"]).read_text().splitlines()) - 1
        return day_count * len(_NEWS_TICKERS) / measurement.seconds


def measure_build_rate(checkout):
    """Return the samples per second of the build of the large memory."""
    _, build = build_memory_home(checkout, "large")
    return build.parse_json()["samples"] / build.seconds


def list_targets(inputs):
    """Return the rows that both checkouts have, at the sizes of `inputs`."""
    sizes, tickers = inputs.sizes, tuple(inputs.tickers)
    return [
        Target(
            f"`analyze` at {sizes.model_seconds:g} s a call, beyond the model's time, median of {sizes.repeat_count}",
            "{:.2f} s",
            measure_analysis_overhead,
            sizes.repeat_count,
        ),
        Target("Prompt characters of `analyze NFLX`, with news", "{:,.0f}", count_prompt_characters, needs_news=True),
        Target("`rules` backtest, with news", "{:.1f} decisions/s", measure_decision_rate, needs_news=True),
        Target(
            f"`sma` backtest, {len(tickers)} tickers",
            "{:.2f} s",
            lambda checkout: workloads.measure_sma_backtest(checkout, "large", tickers, sizes.backtest_start).seconds,
        ),
        Target(
            "`memory build`, with nothing to add",
            "{:.2f} s",
            lambda checkout: workloads.measure_repeated_build(checkout, "large").seconds,
        ),
        Target(
            f"First `portfolio journal --like`, {sizes.journal_row_count:,} rows",
            "{:.2f} s",
            lambda checkout: workloads.measure_trade_searches(checkout, sizes.journal_row_count)[0].seconds,
        ),
        Target("`memory build`", "{:,.0f} samples/s", measure_build_rate),
        Target(
            "Recall for five roles, median",
            "{:.1f} ms",
            lambda checkout: 1000 * workloads.measure_recall(checkout, "large")["median"],
        ),
    ]


def measure_row(target, checkouts):
    """Return the cells of `target`: its label, the median for each of `checkouts`, and the ratio if there are two."""
    rounds = [
        [try_measurement(target.label, target.measure, checkout) for checkout in checkouts]
        for _ in range(target.repeat_count)
    ]
    values = [None if None in samples else median(samples) for samples in zip(*rounds, strict=True)]
    cells = [None if value is None else target.template.format(value) for value in values]
    if len(values) == 2:
        cells.append("" if None in values else f"{values[0] / values[1]:.2f}")
    return [target.label, *cells]


def measure_daily_row(checkout):
    """Return the label and the Measurement of the second morning, which has few events."""
    ticker_count = len(checkout.inputs.tickers)
    label = f"`daily`, {ticker_count} stocks"
    with record_failure(label):
        _, measurement = workloads.measure_mornings(checkout, "large", ticker_count)
        record = measurement.parse_json()
        return [f"{label}, {len(record['events'])} events, {len(record['analysed'])} analysed", measurement]
    return [label, None]


def run_suite(checkout, options):
    """Print the targets of `checkout`, beside those of `options.baseline` if there is one."""
    checkouts = [checkout, options.baseline] if options.baseline else [checkout]
    headings = ["Measure", "Current", *(["Baseline", "Current / baseline"] if options.baseline else [])]
    builds = [try_measurement("The large memory", build_memory_home, item, "large") for item in checkouts]
    rows = [["Samples in the memory", *(build and f"{build[1].parse_json()['samples']:,}" for build in builds)]]
    for target in list_targets(checkout.inputs):
        is_skipped = target.needs_news and not checkout.inputs.news_directory
        rows.append([target.label, "needs `--news-data`"] if is_skipped else measure_row(target, checkouts))
    rows.append(measure_daily_row(checkout))
    print_table(headings, [row + [""] * (len(headings) - len(row)) for row in rows])
