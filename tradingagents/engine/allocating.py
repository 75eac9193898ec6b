"""The allocation stage: gather the inputs of `allocate_orders` from the ledger and the market."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime

from tradingagents.domain.account import Entry
from tradingagents.domain.orders import reconcile_decision
from tradingagents.domain.run import RunRecord
from tradingagents.market_data.market import Market, MarketCutoff
from tradingagents.portfolio.account import Account
from tradingagents.portfolio.allocation import Allocation, BadCase, LastTrade, View, allocate_orders
from tradingagents.portfolio.ledger import PendingEntries
from tradingagents.portfolio.limits import Limits
from tradingagents.settings import Settings

# More than one ticker has within a decision's horizon.
_RECENT_ENTRY_COUNT = 200


class AllocationStage:
    """The allocation of one step.

    Args:
        market: The prices and sectors.
        account: The account, which is only read.
        settings: The limits and the user's constraints.
        pending: The account as the step's decisions see it.
        day: The step's date.
        as_of: The step's instant.
    """

    def __init__(
        self, market: Market, account: Account, settings: Settings, pending: PendingEntries, day: date, as_of: datetime
    ) -> None:
        self._market = market
        self._account = account
        self._settings = settings
        self._pending = pending
        self._day = day
        self._as_of = max(as_of, pending.state.at)

    def select_standing(self, standing: Sequence[RunRecord], cutoffs: Mapping[str, MarketCutoff]) -> list[RunRecord]:
        """Return those of `standing` that may still trade, with the prices at their `cutoffs`.

        A view of an earlier date may trade if the ledger has its decision and no trade since, its horizon has not
        ended, and the close has not passed its stop or its target.
        """
        records = []
        for record in standing:
            cutoff, decision = cutoffs.get(record.ticker), record.decision
            if cutoff is None or decision.action == "HOLD":
                continue
            if record.briefing.market.date == cutoff.date:
                records.append(record)
            elif self._is_deferred(record):
                view, briefing = self._market.build_view(cutoff, ()), record.briefing
                current = reconcile_decision(decision, view.close, briefing.held_weight, briefing.allow_short)
                if (current.stop_loss, current.take_profit) == (decision.stop_loss, decision.take_profit):
                    records.append(replace(record, briefing=replace(briefing, market=view)))
        return records

    def allocate_records(self, records: Sequence[RunRecord], limits: Limits, compute_bad_case: BadCase) -> Allocation:
        """Return the orders for the decisions of `records`, within `limits` and the risk `compute_bad_case`."""
        state = self._pending.state
        # Orders of the same date are hidden from the prompts, but they need cash too.
        if (head := self._account.ledger.get_state()).day == self._day:
            state = replace(state, orders=head.orders)
        views = [
            View(record.ticker, record.briefing.market.close, record.decision, self._find_last_trade(record.ticker))
            for record in records
        ]
        tickers = {*state.list_tickers(), *(view.ticker for view in views)}
        sectors = {ticker: profile.sector for ticker in tickers if (profile := self._market.get_profile(ticker))}
        return allocate_orders(views, state, self._day, limits, self._settings, sectors, compute_bad_case)

    def _list_entries(self, ticker: str, kinds: Sequence[str], limit: int) -> list[Entry]:
        committed = self._account.ledger.list_entries(kinds, ticker, limit, until=self._as_of)
        return committed + [entry for entry in self._pending.entries if entry.ticker == ticker and entry.kind in kinds]

    def _find_last_trade(self, ticker: str) -> LastTrade | None:
        if not (fills := self._list_entries(ticker, ["fill"], 1)):
            return None
        fill = fills[-1]
        return LastTrade(fill.order.day if fill.order else fill.day, fill.shares > 0)

    def _is_deferred(self, record: RunRecord) -> bool:
        view_day = record.briefing.market.date
        if not 0 < (self._day - view_day).days < record.briefing.horizon_days:
            return False
        entries = self._list_entries(record.ticker, ["decision", "order", "fill", "transfer"], _RECENT_ENTRY_COUNT)
        index = next((i for i, entry in enumerate(entries) if entry.kind == "decision" and entry.day == view_day), None)
        return index is not None and not any(
            entry.shares or (entry.kind == "order" and entry.day < self._day) for entry in entries[index:]
        )


def add_allocation_note(record: RunRecord, allocation: Allocation) -> RunRecord:
    """Return `record` with a note on its order in `allocation`, or on why it has none."""
    notes = [
        f"The allocation {order.side}s {order.shares:,} shares, to {order.target_weight:.1%}: {order.reason}"
        for order in allocation.orders
        if order.ticker == record.ticker
    ]
    if note := allocation.notes.get(record.ticker):
        notes.append(note)
    return replace(record, notes=(*record.notes, *notes))
