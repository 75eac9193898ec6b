"""Seed the memory from history."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from tradingagents.application import Application
from tradingagents.data_sources.files.directory import DirectoryPrices
from tradingagents.data_sources.files.file_names import UnreadFile, format_unread_files
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import DateLike, parse_tickers
from tradingagents.infrastructure.executor import create_executor
from tradingagents.learning import builder
from tradingagents.learning.builder import BuildResult
from tradingagents.learning.sampling import SamplingPlan
from tradingagents.memory.bank import MemoryStats
from tradingagents.run_context import RunContext

type Horizons = int | str | tuple[int, ...] | list[int] | None


@dataclass(frozen=True)
class MemoryBuildResult:
    """The counts of one `build`, and the memory's `stats` afterwards."""

    build: BuildResult
    stats: MemoryStats

    def to_json(self) -> dict[str, Any]:
        """Return the output of `memory build --json`."""
        build = self.build
        return {
            "samples": build.samples,
            "new_samples": build.new_samples,
            "memories": self.stats.memories,
            "skipped": build.skipped,
            "skips": [asdict(skip) for skip in build.skips],
            "corrected": build.corrected,
            "unfinished": build.unfinished,
            "warnings": build.warnings,
        }


def select_tickers(application: Application, tickers: Iterable[str] | None, use_all: bool) -> list[str]:
    """Return `tickers` in canonical form or, with `use_all`, every ticker in the data directory.

    Raises:
        InputError: Both are given, a ticker is invalid, or `use_all` has no data directory.
    """
    if tickers and use_all:
        raise InputError("Name tickers or give --all, not both.")
    if not use_all:
        return parse_tickers(tickers or [])
    try:
        return application.market.list_tickers()
    except InputError as error:
        if unread_files := list_unread_files(application):
            raise InputError(f"{error} Not read: {format_unread_files(unread_files)}") from error
        raise


def select_build_tickers(application: Application, tickers: Iterable[str] | None, use_all: bool) -> list[str]:
    """Return `select_tickers(application, tickers, use_all)`, or DEFAULT_TICKERS if that is empty."""
    return select_tickers(application, tickers, use_all) or list(builder.DEFAULT_TICKERS)


def list_unread_files(application: Application) -> list[UnreadFile]:
    """Return the entries of the data directory of `application` that are not read; none if it uses vendors."""
    prices = application.market.prices
    return prices.list_unread_files() if isinstance(prices, DirectoryPrices) else []


def build_memory(
    application: Application,
    context: RunContext,
    tickers: str | Iterable[str] = builder.DEFAULT_TICKERS,
    start: DateLike | None = None,
    end: DateLike | None = None,
    horizons: Horizons = None,
    interval: int | None = None,
    preset: str | None = None,
) -> MemoryBuildResult:
    """Sample past dates into the memory. No model is called, and a ticker that fails does not stop the others.

    Args:
        application: The market data and the memory.
        context: The job, which receives the progress.
        tickers: The securities to sample.
        start: The first sample date, by default two years before `end`.
        end: The last sample date, by default today.
        horizons: The outcome horizons in calendar days, by default 7, 30 and 90.
        interval: The calendar days between samples, by default 30.
        preset: A named horizon and interval, which `horizons` and `interval` override.

    Raises:
        InputError: An argument is invalid, or no sample could be built.
    """
    plan = SamplingPlan.from_arguments(context.clock().date(), start, end, horizons, interval, preset)
    symbols, _ = parse_tickers(tickers), application.market
    application.memory.check_index()
    check = context.cancellation.raise_if_cancelled
    with create_executor(context.settings, len(symbols), application, Application, check) as executor:
        result = builder.build_memory(executor, application.memory, symbols, plan, context.report_progress)
    return MemoryBuildResult(result, application.memory.get_stats())
