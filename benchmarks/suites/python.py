"""The Python API after imports, on a small and a large home, and the baselines of its design."""

from collections import defaultdict

from benchmarks import workloads
from benchmarks.homes import build_journal_home, build_memory_home, copy_home, copy_memory_home
from benchmarks.inputs import ANALYSIS_DAY, PERIOD_END
from benchmarks.model import serve_model
from benchmarks.report import format_milliseconds, print_table, record_failure

_API_GROUPS = ("memory", "analysis", "backtest", "account", "backup")
_BACKTEST_TICKER_COUNT = 10


def measure_api_group(checkout, size, group_name):
    """Return the seconds by label of the calls in the group `group_name` of the `api` probe, at `size`."""
    inputs, is_large = checkout.inputs, size == "large"
    tickers = inputs.tickers[: _BACKTEST_TICKER_COUNT if is_large else 1]
    journal_home = build_journal_home(checkout, inputs.sizes.journal_row_count if is_large else 10)
    with copy_home(checkout, build_memory_home(checkout, size)[0], journal_home) as home:
        arguments = (group_name, inputs.sizes.repeat_count, inputs.sizes.backtest_start, *tickers)
        return checkout.measure_probe(home, "api", *arguments).parse_json()


def print_api_calls(checkout):
    """Print the time of each call of the API, for each home."""
    sizes, rows = checkout.inputs.sizes.homes, defaultdict(dict)
    for size in sizes:
        with record_failure(f"Recall ({size})"):
            recall = workloads.measure_recall(checkout, size)
            rows["The first recall of a process"][size] = recall["first"]
            rows["Recall for five roles, with base rate"][size] = recall["median"]
        for group_name in _API_GROUPS:
            with record_failure(f"The {group_name} API ({size})"):
                for label, seconds in measure_api_group(checkout, size, group_name).items():
                    rows[label][size] = seconds
    print_table(
        ("Call", *map(str.capitalize, sizes)),
        [(label, *(format_milliseconds(seconds.get(size)) for size in sizes)) for label, seconds in rows.items()],
    )


def measure_backtest_rates(checkout):
    """Return the row of a long `rules` backtest's decision rate, overall and in its first and last third."""
    inputs = checkout.inputs
    arguments = (inputs.sizes.long_backtest_start, PERIOD_END, *inputs.tickers[:_BACKTEST_TICKER_COUNT])
    with copy_memory_home(checkout) as home:
        rates = checkout.measure_probe(home, "backtest_rate", *arguments).parse_json()
    label = f"`rules` backtest, {rates['decision_count']:,} decisions; its first third, and its last"
    return label, f"{rates['overall']:.0f}/s; {rates['first']:.0f}/s, {rates['last']:.0f}/s", ""


def compare_sequential_roles(checkout):
    """Return the row of an analysis process against the slow model, beside one whose roles run one at a time."""
    inputs, seconds = checkout.inputs, []
    with serve_model(inputs.sizes.model_seconds) as model:
        for mode in ("parallel", "sequential"):
            with copy_memory_home(checkout) as home:
                arguments = (mode, inputs.tickers[0], ANALYSIS_DAY)
                seconds.append(checkout.measure_probe(home, "role_schedule", *arguments, **model.config).seconds)
    label = f"`propagate` at {model.latency_seconds:g} s a call, whole process; baseline: sequential roles"
    return label, f"{seconds[0]:.1f} s", f"{seconds[1]:.1f} s ({seconds[1] / seconds[0]:.1f}x)"


def compare_chroma_build(checkout):
    """Return the row of the build's rate, beside that of one Chroma add for each role and sample."""
    _, build = build_memory_home(checkout, "large")
    rate = build.parse_json()["samples"] / build.seconds
    with copy_memory_home(checkout, "small") as home:
        baseline_rate = checkout.measure_probe(home, "chroma", "build").parse_json()
    label = "`memory build`; baseline: a Chroma add for each role and sample"
    return label, f"{rate:,.0f} samples/s", f"{baseline_rate:.0f} samples/s ({rate / baseline_rate:.0f}x)"


def compare_chroma_query(checkout):
    """Return the row of a recall for five roles, beside one Chroma query with a date filter."""
    seconds = workloads.measure_recall(checkout, "large")["median"]
    with copy_memory_home(checkout) as home:
        baseline_seconds = checkout.measure_probe(home, "chroma", "query").parse_json()
    baseline = f"{format_milliseconds(baseline_seconds)} ({baseline_seconds / seconds:.1f}x)"
    return "Recall for five roles; baseline: Chroma's date filter for one", format_milliseconds(seconds), baseline


def run_suite(checkout, options):
    """Print the timings of the API of `checkout`, with the Chroma baselines if `options` asks for them."""
    print_api_calls(checkout)
    chroma_comparisons = [compare_chroma_build, compare_chroma_query] if options.chroma_baselines else []
    rows = []
    for measure_row in (measure_backtest_rates, compare_sequential_roles, *chroma_comparisons):
        with record_failure(measure_row.__name__):
            rows.append(measure_row(checkout))
    print_table(("Measure", "Result", "Baseline"), rows)
