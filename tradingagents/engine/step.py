"""One step: fill, settle, brief, decide, size, record. Analyses and backtests both run it."""

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Protocol, runtime_checkable

from tradingagents.application import Application
from tradingagents.domain.decision import Briefing, Draft, DraftingPolicy, Policy, PolicyOutput, Proposal
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.events import TickerFailed
from tradingagents.domain.market import FactKind
from tradingagents.domain.memory import Note
from tradingagents.domain.run import RunRecord
from tradingagents.engine.allocating import AllocationStage, add_allocation_note
from tradingagents.engine.briefing import BriefingBuilder, BriefingResult
from tradingagents.engine.fill import check_tradable, read_account
from tradingagents.engine.portfolio_context import PortfolioRisk, describe_other_proposals, describe_trade_risk
from tradingagents.engine.recording import place_orders, store_decisions
from tradingagents.engine.sizing import size_decision, size_portfolio
from tradingagents.infrastructure.concurrency import run_tasks
from tradingagents.learning.reflection import Reflector, SettlementResult, Settler
from tradingagents.market_data.market import MarketCutoff
from tradingagents.portfolio.allocation import Allocation
from tradingagents.portfolio.ledger import PendingEntries
from tradingagents.portfolio.state import AccountState
from tradingagents.run_context import RunContext
from tradingagents.settings import Settings

type Decide = Callable[[Briefing], PolicyOutput]
type SaveRecords = Callable[[Sequence[RunRecord], Sequence[Note]], None]


@runtime_checkable
class CutoffPolicy(Protocol):
    """A policy that loads its own inputs. It may keep state, so it decides on one ticker at a time, in order."""

    def decide_at(self, cutoff: MarketCutoff, state: AccountState, briefing: Briefing) -> PolicyOutput:
        """Return the decision on `briefing`, which stands at `cutoff` with the account `state`."""


@dataclass
class StepResult:
    """The `records` of the tickers that succeeded, the `failures` of the others, and the decisions that `settled`.

    `allocation` is empty unless the step allocates.
    """

    records: list[RunRecord] = field(default_factory=list)
    failures: dict[str, TradingAgentsError] = field(default_factory=dict)
    settled: SettlementResult = field(default_factory=SettlementResult)
    allocation: Allocation = field(default_factory=Allocation)


@dataclass(frozen=True)
class _TickerDraft:
    inputs: BriefingResult
    state: AccountState
    trade_risk: str
    draft: Draft


class Engine:
    """Runs one policy's steps on the stores of one application.

    Args:
        application: The market data, the memory and the account.
        context: The job's cancellation token, listener and clock.
        settings: The settings of this policy.
        policy: Makes the decisions.
        reflector: Writes the reflections on settled decisions.
        feeds: The kinds of fact that the briefings contain.
        lookback_bars: If set, the briefings have prices only, and depend on that many bars.
    """

    def __init__(
        self,
        application: Application,
        context: RunContext,
        settings: Settings,
        policy: Policy,
        reflector: Reflector,
        feeds: Collection[FactKind],
        lookback_bars: int | None = None,
    ) -> None:
        self._context = context
        self.settings = settings
        self.policy = policy
        self.market = application.market
        self.bank = application.memory
        self.account = application.create_account(policy.is_limited)
        self.settler = Settler(self.market, self.bank, reflector, policy.calls_models, feeds)
        self.briefings = BriefingBuilder(application, settings, self.account, policy, feeds, lookback_bars)
        self._settings_record = settings.to_record()
        self._cutoff_policy = policy if isinstance(policy, CutoffPolicy) else None
        self._drafting_policy: DraftingPolicy | None = policy if isinstance(policy, DraftingPolicy) else None

    def run_step(
        self,
        tickers: Sequence[str],
        day: date | None,
        execute: bool = False,
        save_records: SaveRecords = lambda records, notes: None,
        executor: Decide | None = None,
        allocates: bool = False,
        standing: Sequence[RunRecord] = (),
    ) -> StepResult:
        """Decide on `tickers` as one batch. Apart from fills and settlements, a ticker that fails writes nothing.

        Args:
            tickers: Canonical tickers. One that fails does not stop the others.
            day: The date of the decisions, or None for today.
            execute: Whether to advance the account and place orders. Otherwise the ledger is not written.
            save_records: Called with the records and their new notes, before those and the decisions enter the memory.
            executor: Replaces the policy's `decide`, to run it in another process.
            allocates: Whether one allocation sizes the orders. Otherwise each goes to its decision's target weight.
            standing: Earlier analyses of other tickers, which the allocation also considers.

        Returns:
            The records, the failures, the settlements and the allocation.

        Raises:
            JobCancelledError: The job was cancelled. No decision of this step is recorded.
        """
        with self._context.cancellation.activate():  # so that a wait for a vendor ends with the job
            standing = [record for record in standing if allocates and record.ticker not in tickers]
            return self._run_stages(tickers, day, execute, save_records, executor, allocates, standing)

    def _run_stages(
        self,
        tickers: Sequence[str],
        day: date | None,
        execute: bool,
        save_records: SaveRecords,
        executor: Decide | None,
        allocates: bool,
        standing: Sequence[RunRecord],
    ) -> StepResult:
        self._context.cancellation.raise_if_cancelled()
        result = StepResult()
        cutoffs = self._resolve_cutoffs(tickers, day, execute, result.failures)
        for ticker in result.failures:
            self._context.listener(TickerFailed(ticker))
        all_cutoffs = cutoffs | self._resolve_cutoffs([record.ticker for record in standing], day, execute, {})
        if not all_cutoffs:
            return result
        last_cutoff = max(all_cutoffs.values(), key=lambda cutoff: cutoff.as_of)
        latest, latest_day = last_cutoff.as_of, max(cutoff.date for cutoff in all_cutoffs.values())
        if execute:
            self.account.advance_to(latest, run=f"{self.policy.name}-{latest:%Y-%m-%d}")
        if self.policy.memory_roles:
            result.settled = self.settler.settle_due(latest)

        now = self._context.clock()
        accounts = {
            as_of: read_account(self.account, cutoff, day, now, execute)
            for as_of, cutoff in {cutoff.as_of: cutoff for cutoff in all_cutoffs.values()}.items()
        }
        risks = {
            as_of: PortfolioRisk(self.market, sorted({*account.state.list_tickers(), *all_cutoffs}), as_of)
            for as_of, account in accounts.items()
        }
        stage = AllocationStage(self.market, self.account, self.settings, accounts[latest], latest_day, latest)
        standing = stage.select_standing(standing, all_cutoffs)
        shares_proposals = allocates and len(cutoffs) > 1
        draft = partial(self._draft_ticker, executor, shares_proposals)
        tasks = {
            ticker: partial(draft, cutoff, accounts[cutoff.as_of], risks[cutoff.as_of])
            for ticker, cutoff in cutoffs.items()
        }
        is_io_bound = self.policy.calls_models or self.market.is_remote or executor is not None
        drafts = self._run_tickers(tasks, result.failures, is_io_bound)
        proposals = {record.ticker: Proposal(record.decision.action, record.decision.confidence) for record in standing}
        proposals |= {ticker: item.draft.proposal for ticker, item in drafts.items() if item.draft.proposal}
        finishes = {ticker: partial(self._finish_ticker, item, proposals) for ticker, item in drafts.items()}
        is_parallel = is_io_bound and not self._cutoff_policy
        outputs = self._run_tickers(finishes, result.failures, is_parallel)

        problems = (*result.settled.problems, *self.account.quotes.problems.values())
        records = [replace(record, notes=(*problems, *record.notes)) for record in outputs.values()]
        state, planned = accounts[latest].state, None
        if allocates:
            limits = self.briefings.compute_limits(state, last_cutoff.stock.history.ticker, latest_day)
            result.allocation = stage.allocate_records([*records, *standing], limits, risks[latest].compute_bad_case)
            planned = {order.ticker: order for order in result.allocation.orders}
            records = [add_allocation_note(record, result.allocation) for record in records]
        elif self.policy.is_limited:
            # Orders of the same date are hidden from the prompts, but they count toward the exposure limit.
            if execute and (head := self.account.ledger.get_state()).day <= latest_day:
                state = head
            records = size_portfolio(records, state, self.settings.max_gross_exposure)
        if execute:
            placed = place_orders(self.account, [*records, *standing], not self.policy.is_limited, planned)
            records = placed[: len(records)]
        new_notes = [note for ticker in outputs for note in drafts[ticker].inputs.new_notes]
        save_records(records, new_notes)
        if self.policy.memory_roles:
            store_decisions(self.bank, records, new_notes)
        result.records = records
        return result

    def _resolve_cutoffs(
        self, tickers: Sequence[str], day: date | None, execute: bool, failures: dict[str, TradingAgentsError]
    ) -> dict[str, MarketCutoff]:
        lookups = {ticker: partial(self.market.get_cutoff, ticker, day) for ticker in tickers}
        cutoffs = run_tasks(lookups, failures, parallel=self.market.is_remote)
        if execute and cutoffs:
            head = self.account.get_head()
            checks = {ticker: partial(check_tradable, self.account, head, cutoff) for ticker, cutoff in cutoffs.items()}
            cutoffs = run_tasks(checks, failures, parallel=False)
        return cutoffs

    def _run_tickers[T](
        self, tasks: Mapping[str, Callable[[], T]], failures: dict[str, TradingAgentsError], parallel: bool
    ) -> dict[str, T]:
        def run_task(ticker: str) -> T:
            self._context.cancellation.raise_if_cancelled()
            try:
                return tasks[ticker]()
            except TradingAgentsError:
                self._context.listener(TickerFailed(ticker))
                raise

        results = run_tasks({ticker: partial(run_task, ticker) for ticker in tasks}, failures, parallel)
        self._context.cancellation.raise_if_cancelled()
        return results

    def _draft_ticker(
        self,
        executor: Decide | None,
        shares_proposals: bool,
        cutoff: MarketCutoff,
        account: PendingEntries,
        risk: PortfolioRisk,
    ) -> _TickerDraft:
        state, policy, view = account.state, self._drafting_policy, self.briefings.build_view(cutoff)
        pending_trades = [entry.trade for entry in account.entries if entry.trade]
        build_briefing = partial(self.briefings.build_briefing, cutoff, state, pending_trades, view)
        if policy is None:
            decide = partial(self._cutoff_policy.decide_at, cutoff, state) if self._cutoff_policy else executor
            return _TickerDraft(build_briefing(), state, "", Draft(None, decide or self.policy.decide))
        policy, inputs = (policy, build_briefing()) if executor else policy.run_analysts(view, build_briefing)
        trade_risk = describe_trade_risk(inputs.briefing, state, risk.compute_bad_case)
        draft = policy.draft_decision(inputs.briefing) if shares_proposals else Draft(None, executor or policy.decide)
        return _TickerDraft(inputs, state, trade_risk, draft)

    def _finish_ticker(self, item: _TickerDraft, proposals: Mapping[str, Proposal]) -> RunRecord:
        view = item.inputs.briefing.market
        lines = (item.trade_risk, describe_other_proposals(view.ticker, proposals))
        briefing = replace(item.inputs.briefing, portfolio_context="\n".join(filter(None, lines)))
        output = item.draft.finish(briefing)
        return RunRecord(
            id=f"{view.ticker}-{view.date}-{uuid.uuid4().hex[:8]}",
            created_at=self._context.clock(),
            policy=self.policy.name,
            provider=self.policy.provider,
            settings=self._settings_record,
            briefing=briefing,
            transcript=output.transcript,
            decision=size_decision(output.decision, briefing, item.inputs.limits, item.state),
            notes=self.briefings.list_memory_warnings(briefing),
            samples=output.samples,
        )
