"""The fill stage: advance the account to the step's date, and read its state for each decision."""

from datetime import date, datetime

from tradingagents.market_data.market import MarketCutoff
from tradingagents.portfolio.account import Account, check_currency, check_date
from tradingagents.portfolio.ledger import PendingEntries
from tradingagents.portfolio.state import AccountState


def check_tradable(account: Account, head: AccountState, cutoff: MarketCutoff) -> MarketCutoff:
    """Return `cutoff` if an order at it could be entered, before any model call is paid for.

    A decision that was executed earlier may be run again, and then trades nothing.

    Args:
        account: The account to trade.
        head: Its latest state. It adopts the ticker's currency, so that one step cannot mix currencies.
        cutoff: The ticker and date of the decision.

    Raises:
        InputError: The currency differs, or the account's clock is past the date.
    """
    history = cutoff.stock.history
    check_currency(head, history.exchange.currency, history.ticker)
    head.currency = history.exchange.currency
    if cutoff.date < head.day:
        decisions = account.ledger.list_entries(["decision"], history.ticker)
        if not any(entry.day == cutoff.date for entry in decisions):
            check_date(head, cutoff.date)
    return cutoff


def read_account(
    account: Account, cutoff: MarketCutoff, day: date | None, now: datetime, execute: bool
) -> PendingEntries:
    """Return the state of `account` that a decision at `cutoff` sees, with the entries that are not committed yet.

    Args:
        account: The account to read. Its ledger is not written.
        cutoff: The ticker and instant of the decision.
        day: The requested date, or None for today.
        now: The current time.
        execute: Whether the account was already advanced to `cutoff`.
    """
    if execute or day is None or day >= cutoff.stock.history.exchange.get_local_date(now):
        return account.read_current(cutoff.as_of, cutoff.date, is_advanced=execute)
    return account.project_state(cutoff.as_of)
