"""Template homes. Each is built once for a checkout, and measurements run on copies."""

import shutil
from contextlib import contextmanager
from datetime import date, timedelta
from functools import cache

from benchmarks.inputs import ANALYSIS_DAY, PERIOD_END, write_holdings

POSITION_COUNT = 20


def get_build_arguments(inputs, size):
    """Return the command that builds the memory of `size`, which is "small" or "large"."""
    if size == "small":
        return "memory", "build", *inputs.tickers[:15], "--start", "2022-01-05", "--end", "2023-12-01", "--json"
    period = ("--start", inputs.sizes.memory_start, "--end", PERIOD_END)
    return "memory", "build", "--all", *period, "--interval", 7, "--json"


@cache
def build_memory_home(checkout, size):
    """Return a home with the memory of `size` and its parsed prices, and the Measurement of the build."""
    home = checkout.create_directory()
    return home, checkout.measure_command(home, *get_build_arguments(checkout.inputs, size))


@cache
def build_journal_home(checkout, row_count):
    """Return a home that has only a ledger of `row_count` entries."""
    home = checkout.create_directory()
    tickers = checkout.inputs.list_tickers("2020")
    checkout.measure_probe(home, "journal", home / "account" / "ledger.sqlite", row_count, *tickers)
    return home


@cache
def build_history_home(checkout, run_count):
    """Return a home with the large memory and `run_count` settled analyses, of the weeks before ANALYSIS_DAY."""
    home, tickers = checkout.create_directory(), checkout.inputs.tickers
    shutil.copytree(build_memory_home(checkout, "large")[0], home, dirs_exist_ok=True)
    offsets = range(0, run_count, len(tickers))
    for index, offset in enumerate(offsets):
        day = date.fromisoformat(ANALYSIS_DAY) - timedelta(weeks=len(offsets) - index + 1)
        checkout.measure_command(home, "analyze", *tickers[: run_count - offset], "--date", day, "--json")
    checkout.measure_command(home, "reflect")
    return home


@cache
def build_account_home(checkout):
    """Return a home whose ledger has a hundredth of the large one's entries, and POSITION_COUNT positions."""
    home, inputs = checkout.create_directory(), checkout.inputs
    journal_home = build_journal_home(checkout, max(inputs.sizes.journal_row_count // 100, 10))
    shutil.copytree(journal_home, home, dirs_exist_ok=True)
    holdings_path = write_holdings(home, inputs.tickers[:POSITION_COUNT])
    checkout.measure_command(home, "portfolio", "import", holdings_path, "--date", "2023-01-03", "--yes")
    return home


@contextmanager
def copy_home(checkout, *templates):
    """Yield a temporary home with the files of `templates`. Modification times are kept, so the index stays valid."""
    home = checkout.create_directory()
    try:
        for template in templates:
            shutil.copytree(template, home, dirs_exist_ok=True)
        yield home
    finally:
        shutil.rmtree(home)


def copy_memory_home(checkout, size="large"):
    """Return the context manager of `copy_home` for the memory of `size`."""
    return copy_home(checkout, build_memory_home(checkout, size)[0])


def copy_server_home(checkout):
    """Return the context manager of `copy_home` for the large history and an account with positions."""
    history_home = build_history_home(checkout, checkout.inputs.sizes.run_count)
    return copy_home(checkout, history_home, build_account_home(checkout))
