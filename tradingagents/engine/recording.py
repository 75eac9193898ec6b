"""The recording stage: enter a step's decisions in the ledger and the memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tradingagents.domain.memory import Note
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.domain.run import RunRecord
from tradingagents.domain.settlement import to_recorded_decision
from tradingagents.memory.bank import MemoryBank
from tradingagents.portfolio.account import Account


def place_orders(
    account: Account, records: Sequence[RunRecord], reinvests: bool, planned: Mapping[str, PlannedOrder] | None = None
) -> list[RunRecord]:
    """Enter the orders of `records` in `account`, and return the records with a note on each order's status.

    `reinvests` is whether the positions reinvest their dividends. `planned` has an allocation's orders by ticker.
    """
    statuses = account.place_orders(records, reinvests, planned)
    return [replace(record, notes=(*record.notes, statuses[record.ticker])) for record in records]


def store_decisions(bank: MemoryBank, records: Sequence[RunRecord], new_notes: Sequence[Note]) -> None:
    """Store the decisions of `records` and `new_notes` in `bank`, in one transaction, and index the notes."""
    with bank.database.transaction():
        bank.notes.add_notes(new_notes)
        for record in records:
            bank.decisions.add_decision(to_recorded_decision(record))
    bank.index_notes(new_notes)
