"""Times every command, HTTP route and MCP tool, and the Python API. Linux only.

It uses temporary homes, a data directory and loopback servers. Tables go to stdout as Markdown, and progress to stderr.
The exit status is 1 if a measurement failed, or if a command, route or tool is not covered.
"""

import argparse
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks.checkout import Checkout
from benchmarks.inputs import Inputs, write_synthetic_market
from benchmarks.report import failures, record_failure
from benchmarks.sizes import QUICK_SIZES, Sizes

# `targets` runs first, so that its two checkouts alternate. Later suites reuse its measurements.
SUITE_NAMES = ("targets", "commands", "python", "http", "mcp", "scaling")

_ROOT = Path(__file__).parents[1]


def parse_directory(text):
    """Return `text` as an absolute path. Raises ArgumentTypeError unless it is a directory."""
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a directory")
    return Path(text).resolve()


def parse_options():
    """Return the options on the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITE_NAMES, help="the suites to run; all by default")
    for flag, description in {
        "--data": "prices of 100 tickers or more, from 2000 to March 2024; synthetic by default",
        "--news-data": "2025 prices and news of NFLX, MSFT and TSLA; without it, two targets are skipped",
        "--baseline": "another checkout, which `targets` compares with this one",
    }.items():
        parser.add_argument(flag, type=parse_directory, metavar="DIR", help=description)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the synthetic prices")
    parser.add_argument("--quick", action="store_true", help="reduce every size, as a smoke test")
    parser.add_argument("--verbose", action="store_true", help="print every HTTP route, not only the slowest ten")
    parser.add_argument("--chroma-baselines", action="store_true", help="add two slow Chroma baselines to `python`")
    options = parser.parse_args()
    for root in filter(None, (_ROOT, options.baseline)):
        if not (root / "cli" / "main.py").is_file():
            parser.error(f"{root} is not a checkout: it has no cli/main.py")
        if (root / ".env").exists():
            parser.error(f"{root / '.env'} would change the settings of the measured processes; move it first")
    return options


def run_suites(options, output_directory):
    """Run the suites of `options`, with every temporary file below `output_directory`."""
    sizes = QUICK_SIZES if options.quick else Sizes()
    data_directory = options.data or write_synthetic_market(
        output_directory / "market", options.seed, sizes.ticker_count
    )
    inputs = Inputs(data_directory, options.news_data, sizes)
    checkout = Checkout(_ROOT, output_directory, inputs)
    checkout.compile_source()
    if options.baseline:
        options.baseline = Checkout(options.baseline, output_directory, inputs)
        options.baseline.compile_source()
    for name in SUITE_NAMES:
        if name in (options.suites or SUITE_NAMES):
            print(f"## {name}\n", flush=True)
            start_time = time.perf_counter()
            with record_failure(name):
                import_module(f"benchmarks.suites.{name}").run_suite(checkout, options)
            print(f"The suite {name} took {time.perf_counter() - start_time:.0f} s.", file=sys.stderr)


def main():
    """Run the benchmarks, and exit with status 1 and the list of failures if there are any."""
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="benchmarks-") as directory:
        run_suites(options, Path(directory))
    if failures:
        sys.exit("\n".join(["Failures:", *(f"- {failure}" for failure in failures)]))


main()
