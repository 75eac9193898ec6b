"""The ledger's record of orders sent to a broker.

These entries move no shares and no cash. The broker's statement does, and it is absolute, so no fill counts twice.
"""

from dataclasses import replace

from tradingagents.domain.account import Entry
from tradingagents.domain.broker import BrokerOrder
from tradingagents.portfolio.account import USER_RUN
from tradingagents.portfolio.ledger import Ledger


def list_broker_orders(ledger: Ledger, account: str, ticker: str | None = None) -> dict[str, BrokerOrder]:
    """Return the latest state in `ledger` of each order of `account`, optionally of one `ticker`, by its client id."""
    orders = (entry.broker_order for entry in ledger.list_entries(["broker_order"], ticker))
    return {order.client_order_id: order for order in orders if order and order.account == account}


def record_broker_order(ledger: Ledger, order: BrokerOrder) -> BrokerOrder:
    """Append `order` to `ledger` if it is newer than the recorded state, and cancel the paper order that it replaces.

    The account's clock does not move.

    Returns:
        The latest state, which another process may have recorded.
    """
    with ledger.append_entries() as pending:
        recorded = list_broker_orders(ledger, order.account, order.ticker).get(order.client_order_id)
        if recorded and not _supersedes(order, recorded):
            return recorded
        state = pending.state
        entry = Entry("broker_order", state.at, state.day, USER_RUN, order.ticker)
        if (paper_order := state.orders.get(order.ticker)) and paper_order.day <= order.day:
            pending.add_entry(replace(entry, kind="cancelled", text=f"sent to {order.account}"))
        pending.add_entry(replace(entry, text=order.description, broker_order=order))
    return order


def _supersedes(order: BrokerOrder, recorded: BrokerOrder) -> bool:
    if order == recorded or order.filled_shares < recorded.filled_shares:
        return False
    if recorded.status in ("pending", "not_found"):
        return True
    return not recorded.is_final and order.status != "pending"
