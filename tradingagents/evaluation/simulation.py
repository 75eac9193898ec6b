"""Runs one policy over a backtest period, with its own account and memory overlay."""

import shutil
import uuid
from bisect import bisect_right
from collections import Counter
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tradingagents.agents.masking import rebase_prices
from tradingagents.application import Application
from tradingagents.domain.account import Entry
from tradingagents.domain.backtest import DecisionResult, RiskFreeRate
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import ModelError, ModelSetupError
from tradingagents.domain.events import ProgressCallback
from tradingagents.domain.text import compute_digest
from tradingagents.engine.step import Engine
from tradingagents.evaluation.decision_outcomes import add_outcomes, summarize_decision
from tradingagents.evaluation.fingerprint import compute_fingerprint
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.evaluation.risk_free import load_risk_free_rate
from tradingagents.evaluation.step_log import StepLog, StepRecord, open_step_log
from tradingagents.infrastructure.storage import CorruptDatabaseError, lock_file, translate_storage_errors
from tradingagents.market_data.market import MarketCutoff
from tradingagents.policies.finmem import explain_move
from tradingagents.policies.own.policy import OwnPolicy
from tradingagents.policies.spec import PolicySpec
from tradingagents.run_context import RunContext

_LOG_NAME = "steps.sqlite"
_PREFETCH_DAY_COUNT = 3
_MAX_CONSECUTIVE_FAILED_DAYS = 5


@dataclass(frozen=True)
class SimulationResult:
    """A simulation's ledger `entries`, its decisions' `failures`, its model `usage`, and `notes` on missing sources.

    `open_profits` has the profit of each position that is open at the end, by ticker. `risk_free` is the rate that
    cash earned, and `decisions` has those that succeeded.
    """

    entries: list[Entry]
    failures: list[str]
    usage: Usage
    notes: tuple[str, ...] = ()
    open_profits: dict[str, float] = field(default_factory=dict)
    risk_free: RiskFreeRate = field(default_factory=RiskFreeRate)
    decisions: tuple[DecisionResult, ...] = ()


class Simulation:
    """A resumable run of one policy.

    Args:
        application: The market data and the base memory.
        context: The job.
        spec: The policy.
        period: The dates and stocks.

    Attributes:
        fingerprint: The digest of the inputs, which names the state directory.

    Raises:
        InputError: The run depends on a jump that resembles an unadjusted split or spin-off.
    """

    def __init__(self, application: Application, context: RunContext, spec: PolicySpec, period: BacktestPeriod) -> None:
        self._application = application
        self._context = context
        self._spec = spec
        self._period = period
        period.check_jumps(spec.training_days, spec.lookback_bars)
        self._risk_free = load_risk_free_rate(application.market, spec.settings.risk_free_rate, period)
        self.fingerprint = compute_digest(compute_fingerprint(application, spec, period), self._risk_free)
        self._directory = spec.settings.cache_path / "backtests" / self.fingerprint
        self._log_path = self._directory / _LOG_NAME

    def create_result_id(self) -> str:
        """Return `fingerprint`, or a unique id if it does not determine the results, so that no report is replaced."""
        policy = self._spec.policy
        return uuid.uuid4().hex if isinstance(policy, OwnPolicy) and not policy.is_resumable() else self.fingerprint

    def list_completed_steps(self) -> set[str]:
        """Return the names of the steps that a run skips.

        The set is empty with `fresh` or `restart`, if the log is corrupt, or if the previous run ended on a day
        whose decisions all failed, so that the days of an outage are retried.
        """
        settings = self._spec.settings
        if settings.fresh or settings.restart or not self._log_path.exists():
            return set()
        try:
            with open_step_log(self._log_path) as log:
                return log.list_resumable_steps()
        except CorruptDatabaseError:
            return set()

    def list_training_steps(self) -> dict[str, MarketCutoff]:
        """Return the cutoff of each training step by step name, in chronological order."""
        period = self._period
        cutoffs = [
            MarketCutoff(stock, stock.history.dates[row], stock.history.get_close_time(row), row, ())
            for ticker, stock in period.stocks.items()
            for row in period.get_training_rows(ticker, self._spec.training_days)
        ]
        cutoffs.sort(key=lambda cutoff: cutoff.as_of)
        return {f"train {cutoff.stock.history.ticker} {cutoff.date}": cutoff for cutoff in cutoffs}

    @contextmanager
    def open_engine(self, directory: Path) -> Generator[Engine]:
        """Yield an engine for this policy, whose ledger and memory overlay are in `directory`."""
        settings = self._spec.settings.with_changes(
            memory_dir=directory / "memory", account_file=directory / "ledger.sqlite"
        )
        market = self._application.market.with_stocks(self._period.stocks)
        with self._application.create_child(settings, market) as child:
            if self._spec.policy.memory_roles:
                child.memory.overlay_on(self._application.memory)
            yield self._spec.create_engine(child, self._context)

    def run_to_end(self, progress: ProgressCallback) -> SimulationResult:
        """Run the remaining steps, report each to `progress`, and return the result of all steps.

        Raises:
            ModelError: Every decision failed on five consecutive decision days.
            TradingAgentsError: A step failed for any reason but a failed model call.
        """
        if isinstance(policy := self._spec.policy, OwnPolicy) and not policy.is_resumable():
            policy.reset_state()
            # Repeating every step rebuilds the policy's state, and its model replies come from the cache.
            with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
                return self._run_remaining_steps(Path(directory), progress)
        with lock_file(Path(f"{self._directory}.lock")):
            if not self.list_completed_steps():
                self._delete_state()
            try:
                return self._run_remaining_steps(self._directory, progress)
            except CorruptDatabaseError as error:
                if not error.path.is_relative_to(self._directory):
                    raise
            self._delete_state()  # the state is recomputed from the cached replies
            return self._run_remaining_steps(self._directory, progress)

    def _delete_state(self) -> None:
        with translate_storage_errors(self._directory):
            self._log_path.unlink(missing_ok=True)  # first, so that a partly deleted directory is never resumed
            if self._directory.exists():
                shutil.rmtree(self._directory)

    def _run_remaining_steps(self, directory: Path, progress: ProgressCallback) -> SimulationResult:
        with open_step_log(directory / _LOG_NAME) as log, self.open_engine(directory) as engine:
            completed, account = set(log.read_records()), engine.account
            if not account.ledger.get_state().is_open:
                account.deposit(engine.settings.starting_cash)
            self._run_training_steps(engine, log, completed, progress)
            self._run_trading_steps(engine, log, completed, progress)
            self._credit_interest(engine, self._period.days[-1])
            account.advance_to(self._period.closes_at, run="end")
            entries = account.ledger.list_entries(["decision", "fill", "fee", "trade", "snapshot", "interest"])
            open_profits = {
                ticker: position.profit for ticker, position in account.ledger.get_state().positions.items()
            }
            steps = list(log.read_records().values())
            decisions = add_outcomes([decision for step in steps for decision in step.decisions], self._period)
            result = _build_result(entries, steps)
            return replace(result, open_profits=open_profits, risk_free=self._risk_free, decisions=decisions)

    def _credit_interest(self, engine: Engine, through: date) -> None:
        if not any(cash_returns := self._risk_free.daily_returns):
            return
        # Every day gets an entry, even of zero, so the last one tells a resumed run where to continue.
        days, paid = self._period.days, engine.account.ledger.list_entries(["interest"], limit=1)
        for index in range(bisect_right(days, paid[0].day) if paid else 1, bisect_right(days, through)):
            previous_close = self._period.get_close_time(days[index - 1])
            engine.account.credit_interest(previous_close, days[index], cash_returns[index - 1])

    def _run_training_steps(
        self, engine: Engine, log: StepLog, completed: set[str], progress: ProgressCallback
    ) -> None:
        steps, settings = self.list_training_steps(), engine.settings
        for step_number, (name, cutoff) in enumerate(steps.items(), 1):
            (outcome,) = cutoff.stock.compute_outcomes(np.array([cutoff.row]), 1)
            if outcome and name not in completed:
                with log.record_step(name, self._context.budget):
                    briefing, _, fact_notes = engine.briefings.build_briefing(cutoff)
                    visible_briefing = rebase_prices(briefing)[0] if settings.mask else briefing
                    explanation = explain_move(visible_briefing, outcome, self._spec.models, settings)
                    engine.bank.notes.add_notes([*fact_notes, explanation])
            progress(f"Training {engine.policy.name}", step_number, len(steps))

    def _prefetch_days(self, engine: Engine, completed: set[str]) -> Generator[tuple[date, list[str]]]:
        """Yield the decision days. Meanwhile a thread embeds the next days' facts, for which it releases the GIL."""
        decision_days, policy = self._period.decision_days, engine.policy

        def prefetch_day(item: tuple[date, list[str]]) -> tuple[date, list[str]]:
            day, tickers = item
            if day.isoformat() not in completed:
                engine.briefings.prefetch_views([ticker for ticker in tickers if ticker in with_facts], day)
            return item

        with_facts = self._find_tickers_with_facts() if policy.memory_roles and not policy.calls_models else set()
        if not with_facts:
            yield from decision_days
            return
        with ThreadPoolExecutor(1) as executor:
            yield from executor.map(prefetch_day, decision_days, buffersize=_PREFETCH_DAY_COUNT)

    def _find_tickers_with_facts(self) -> set[str]:
        period, market = self._period, self._application.market
        start = period.get_close_time(period.days[0])
        return {
            ticker
            for ticker, stock in period.stocks.items()
            if market.fetch_evidence(stock, start, period.closes_at).has_facts
        }

    def _run_trading_steps(self, engine: Engine, log: StepLog, completed: set[str], progress: ProgressCallback) -> None:
        decision_days, failed_day_count = self._period.decision_days, 0
        with closing(self._prefetch_days(engine, completed)) as days:
            for step_number, (day, tickers) in enumerate(days, 1):
                if day.isoformat() not in completed:
                    self._credit_interest(engine, day)
                    with log.record_step(day.isoformat(), self._context.budget) as step:
                        _run_trading_step(step, engine, tickers, day)
                    failed_day_count = failed_day_count + 1 if step.has_failed else 0
                    if failed_day_count == _MAX_CONSECUTIVE_FAILED_DAYS:
                        raise ModelError(
                            f"Stopped after {failed_day_count} days of failures; a rerun retries them. "
                            f"{step.failures[-1]}"
                        )
                progress(engine.policy.name, step_number, len(decision_days))


def _run_trading_step(step: StepRecord, engine: Engine, tickers: list[str], day: date) -> None:
    result = engine.run_step(tickers, day, execute=True, allocates=engine.policy.is_limited)
    # A failed model call is counted and places no order. Any other error would invalidate every later step.
    for error in result.failures.values():
        if not isinstance(error, ModelError) or isinstance(error, ModelSetupError):
            raise error
    step.decided = len(result.records)
    step.decisions = list(map(summarize_decision, result.records))
    step.failures = [f"{ticker} on {day}: {error}" for ticker, error in result.failures.items()]
    step.missing = [
        (f"{kind} evidence from {source.name}", source.detail)
        for record in result.records
        for kind, feed in record.briefing.market.feeds.items()
        for source in feed.sources
        if not source.available
    ]


def _build_result(entries: list[Entry], steps: list[StepRecord]) -> SimulationResult:
    missing_sources = [pair for step in steps for pair in step.missing]
    last_reasons, decision_count = dict(missing_sources), sum(step.decided for step in steps)
    return SimulationResult(
        entries,
        [failure for step in steps for failure in step.failures],
        sum((step.usage for step in steps), Usage()),
        tuple(
            f"{count:,} of {decision_count:,} decisions had no {source} (last: {last_reasons[source]})."
            for source, count in Counter(source for source, _ in missing_sources).items()
        ),
    )
