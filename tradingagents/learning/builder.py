"""Builds episodes from history, without a language model."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from hashlib import sha256

import numpy as np

from tradingagents import __version__
from tradingagents.application import Application
from tradingagents.domain.arrays import Rows
from tradingagents.domain.errors import InputError, TradingAgentsError, UnavailableError
from tradingagents.domain.events import ProgressCallback, ignore_progress
from tradingagents.domain.inputs import end_of_day
from tradingagents.domain.market import Outcome
from tradingagents.domain.memory import Coverage, Episode
from tradingagents.domain.text import compute_digest
from tradingagents.domain.variables import VARIABLES
from tradingagents.infrastructure.executor import Executor, map_in_order
from tradingagents.learning.coverage import CoverageMeter
from tradingagents.learning.episode_merge import merge_episode
from tradingagents.learning.sampling import SamplingPlan
from tradingagents.market_data.evidence import Evidence
from tradingagents.market_data.evidence_digest import compute_evidence_digest
from tradingagents.market_data.jumps import Jump
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS, PriceHistory
from tradingagents.market_data.stock import Stock
from tradingagents.memory.bank import MemoryBank
from tradingagents.memory.index import EPISODES

DEFAULT_TICKERS = (
    *("AAPL", "MSFT", "NVDA", "AMZN", "GOOGL", "META", "TSLA", "JPM"),
    *("V", "UNH", "JNJ", "XOM", "WMT", "PG", "HD"),
)


@dataclass(frozen=True)
class Skip:
    """A number of `samples` of `ticker` that were not built, or lack an outcome, and the `reason`."""

    ticker: str
    samples: int
    reason: str


@dataclass
class BuildResult:
    """The result of a memory build.

    Attributes:
        samples: The number of samples in the period, including those already stored.
        new_samples: The number that this build added.
        corrected: The number of stored samples that were replaced with better data.
        unfinished: The number of outcomes whose horizon has not passed. A later build adds them.
        skips: The skipped samples, by ticker and reason.
        warnings: Messages about price jumps and unavailable sources.
        failures: The error of each ticker that failed.
    """

    samples: int = 0
    new_samples: int = 0
    corrected: int = 0
    unfinished: int = 0
    skips: list[Skip] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: dict[str, TradingAgentsError] = field(default_factory=dict)

    @property
    def skipped(self) -> int:
        """The total number of samples in `skips`."""
        return sum(skip.samples for skip in self.skips)


@dataclass(frozen=True)
class _StoredTicker:
    """The stored state of one ticker."""

    horizons: dict[date, frozenset[int]]
    input_digest: str | None
    episodes_without_coverage: dict[date, Episode]


@dataclass
class _TickerSamples:
    """The samples of one ticker. `input_digest` is None if there is nothing to store.

    `coverage` is that of `episodes`, and `inferred_coverage` that of the stored episodes that have none recorded.
    """

    result: BuildResult
    episodes: list[Episode] = field(default_factory=list)
    input_digest: str | None = None
    coverage: dict[date, Coverage] = field(default_factory=dict)
    inferred_coverage: dict[date, Coverage] = field(default_factory=dict)


def build_memory(
    executor: Executor,
    bank: MemoryBank,
    tickers: Sequence[str],
    plan: SamplingPlan,
    progress: ProgressCallback = ignore_progress,
) -> BuildResult:
    """Sample and store episodes, and return the counts. Each ticker is one transaction, so a build can resume.

    Args:
        executor: Runs the sampling tasks. Its resources are an Application.
        bank: Stores the episodes. Only this process writes to it, in the order of `tickers`.
        tickers: Canonical tickers. One that fails does not stop the others.
        plan: The dates and horizons.
        progress: Receives the progress of sampling and indexing.

    Raises:
        InputError: `tickers` is empty, or no sample could be built.
        UnavailableError: No sample could be built, and the first ticker's data was unavailable.
    """
    if not tickers:
        raise InputError("tickers must contain at least one ticker.")
    result = BuildResult()
    task_arguments = ((ticker, plan, _read_stored_ticker(bank, ticker)) for ticker in tickers)
    tasks = zip(tickers, map_in_order(executor, _sample_ticker, task_arguments), strict=True)
    with bank.index.prefetch_vectors(EPISODES) as queue_texts:
        for index, (ticker, get_samples) in enumerate(tasks):
            progress("Sampling", index, len(tickers))
            try:
                samples = get_samples()
                queue_texts(episode.situation.description for episode in samples.episodes)
                _store_samples(bank, ticker, samples, result)
            except (InputError, UnavailableError) as error:
                result.failures[ticker] = error
                result.skips.append(Skip(ticker, (plan.end - plan.start).days // plan.interval + 1, str(error)))
    progress("Sampling", len(tickers), len(tickers))
    if not result.samples:
        first_skip = result.skips[0]
        error_type = type(result.failures.get(first_skip.ticker, InputError()))
        raise error_type(f"No sample could be built. {first_skip.ticker}: {first_skip.reason}")
    bank.complete_index(partial(progress, "Indexing"))
    return result


def _read_stored_ticker(bank: MemoryBank, ticker: str) -> _StoredTicker:
    store = bank.episodes
    return _StoredTicker(
        store.get_stored_horizons(ticker), store.get_input_digest(ticker), store.list_without_coverage(ticker)
    )


def _sample_ticker(application: Application, ticker: str, plan: SamplingPlan, stored: _StoredTicker) -> _TickerSamples:
    market = application.market
    result = BuildResult()
    horizons = set(plan.horizons)
    # Default dates move with today, so stored samples are completed even outside the period.
    incomplete_dates = [day for day, stored_horizons in stored.horizons.items() if not horizons <= stored_horizons]
    last_outcome_date = max([plan.end, *incomplete_dates]) + timedelta(days=max(horizons) + MAX_CLOSURE_DAYS)
    stock = market.get_stock(ticker, min(end_of_day(last_outcome_date), market.now()))
    history = stock.history
    new_rows, skip_counts = plan.select_rows(history, stored.horizons)
    result.skips += [Skip(ticker, count, reason) for reason, count in skip_counts.items()]
    dates = {history.dates[row] for row in new_rows} | _select_stored_dates(history, plan, stored.horizons)
    if not dates and not skip_counts:  # the period is within one interval of a stored sample, which represents it
        dates = {min(stored.horizons, key=lambda day: abs(day - plan.start))}
    result.samples = len(dates)
    rows = np.flatnonzero(np.isin(history.days, np.array([*dates, *incomplete_dates], dtype="datetime64[D]")))
    if not len(rows):
        return _TickerSamples(result)
    instants = [history.get_close_time(row) for row in rows.tolist()]
    evidence = market.fetch_evidence(stock, instants[0], instants[-1])
    statuses = [status for feed_statuses in evidence.statuses.values() for status in feed_statuses]
    price_digests = [
        (prices.ticker, prices.compute_digest(last_outcome_date))
        for prices in (history, stock.benchmark, stock.context.sector_prices)
        if prices
    ]
    jump_days = [jump.day for jump in stock.blocking_jumps if jump.day <= last_outcome_date]
    event_digests = {name: sha256(column[rows].tobytes()).hexdigest() for name, column in stock.event_columns.items()}
    input_digest = compute_digest(
        __version__,
        len(VARIABLES),
        price_digests,
        event_digests,
        jump_days,
        compute_evidence_digest(evidence, instants),
        plan.horizons,
        history.closes_at[rows].tolist(),
    )
    # Unchanged inputs give the stored episodes again, so the incomplete ones are only counted.
    if is_unchanged := input_digest == stored.input_digest:
        rows = rows[[not horizons <= stored.horizons.get(history.dates[row], set()) for row in rows.tolist()]]
    outcomes, dropped_rows = _measure_outcomes(stock, rows, plan, result)
    result.samples -= len(dates.intersection(history.dates[row] for row in dropped_rows) - stored.horizons.keys())
    ticker_samples = _TickerSamples(result)
    if not is_unchanged:
        ticker_samples.input_digest = input_digest
        _add_episodes(ticker_samples, stock, evidence, outcomes, stored.episodes_without_coverage)

    # Report jumps from the first sample's one-year lookback to the last outcome.
    first_input_date = plan.start - timedelta(days=366)
    result.warnings = [
        f"{ticker}: {jump.warning_text}" for jump in stock.jumps if first_input_date <= jump.day <= last_outcome_date
    ]
    if market.is_remote:
        result.warnings += [
            f"Built without {status.name}: {status.detail}." for status in statuses if not status.available
        ]
    return ticker_samples


def _select_stored_dates(history: PriceHistory, plan: SamplingPlan, stored: Collection[date]) -> set[date]:
    """The stored dates in the period. A `start` on which the market is closed uses the bar before it."""
    row = int(np.searchsorted(history.days, np.datetime64(plan.start), side="right")) - 1
    is_recent = row >= 0 and (plan.start - history.dates[row]).days <= MAX_CLOSURE_DAYS
    start = history.dates[row] if is_recent else plan.start
    return {day for day in stored if start <= day <= plan.end}


def _store_episodes(bank: MemoryBank, ticker: str, ticker_samples: _TickerSamples, result: BuildResult) -> None:
    stored = bank.episodes.list_by_ticker(ticker) if ticker_samples.episodes else {}
    stored_coverage = ticker_samples.inferred_coverage | bank.episodes.get_coverage(ticker)
    additions, corrections, coverage = list[Episode](), list[Episode](), {}
    for new in ticker_samples.episodes:
        day, old = new.date, stored.get(new.date)
        if old is None:
            additions.append(new)
            coverage[day] = ticker_samples.coverage[day]
        elif day in stored_coverage:  # otherwise it was imported during this build, and the next build merges it
            merged, coverage[day] = merge_episode(old, stored_coverage[day], new, ticker_samples.coverage[day])
            is_corrected = merged.situation != old.situation or not set(old.outcomes) <= set(merged.outcomes)
            (corrections if is_corrected else additions).append(merged)
    result.new_samples += bank.episodes.add_episodes(additions)
    bank.episodes.replace_episodes(corrections)
    bank.episodes.set_coverage(ticker, coverage)
    result.corrected += len(corrections)


def _store_samples(bank: MemoryBank, ticker: str, ticker_samples: _TickerSamples, result: BuildResult) -> None:
    if ticker_samples.input_digest:
        with bank.database.transaction():
            _store_episodes(bank, ticker, ticker_samples, result)
            bank.episodes.set_input_digest(ticker, ticker_samples.input_digest)
    result.samples += ticker_samples.result.samples
    result.unfinished += ticker_samples.result.unfinished
    result.skips += ticker_samples.result.skips
    result.warnings = list(dict.fromkeys([*result.warnings, *ticker_samples.result.warnings]))


def _add_episodes(
    samples: _TickerSamples,
    stock: Stock,
    evidence: Evidence,
    outcomes_by_row: Mapping[int, tuple[Outcome, ...]],
    episodes_without_coverage: Mapping[date, Episode],
) -> None:
    history, meter = stock.history, CoverageMeter(stock)
    for row, outcomes in outcomes_by_row.items():
        day, as_of = history.dates[row], history.get_close_time(row)
        facts = evidence.get_facts_at(as_of)
        samples.episodes.append(Episode(history.ticker, day, stock.get_situation(row, facts, as_of), outcomes))
        samples.coverage[day] = meter.measure_coverage(row, facts)
        if day in episodes_without_coverage:
            samples.inferred_coverage[day] = meter.infer_coverage(episodes_without_coverage[day], row)


def _measure_outcomes(
    stock: Stock, rows: Rows, plan: SamplingPlan, result: BuildResult
) -> tuple[dict[int, tuple[Outcome, ...]], list[int]]:
    """Return the known outcomes by row, and the `rows` whose lookback or every horizon crosses a blocking jump."""
    history, outcomes_by_row, dropped_rows = stock.history, {}, []
    blocked_counts: Counter[Jump] = Counter()
    outcomes_by_horizon = [stock.compute_outcomes(rows, horizon) for horizon in plan.horizons]
    crossings = zip(*(stock.find_crossed_jumps(rows, horizon) for horizon in plan.horizons), strict=True)
    for row, crossed_jumps, *outcomes in zip(rows.tolist(), crossings, *outcomes_by_horizon, strict=True):
        if lookback_jump := stock.find_lookback_jump(row):
            blocked_counts[lookback_jump] += 1
            dropped_rows.append(row)
            continue
        jumps = [jump for jump in crossed_jumps if jump]
        blocked_counts.update(jumps[:1])
        if len(jumps) == len(outcomes):
            dropped_rows.append(row)
            continue
        known_outcomes = outcomes_by_row[row] = tuple(filter(None, outcomes))
        result.unfinished += len(outcomes) - len(known_outcomes) - len(jumps)
    result.skips += [
        Skip(
            history.ticker, count, f"{jump.summary}, so no indicator or outcome is measured across it. {jump.fix_text}"
        )
        for jump, count in blocked_counts.items()
    ]
    return outcomes_by_row, dropped_rows
