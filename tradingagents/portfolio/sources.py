"""Replacing source accounts with their statements. docs/holdings.md has the rules."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import count
from typing import Literal

from tradingagents.domain.account import Entry, EntryKind, Session
from tradingagents.domain.errors import InputError
from tradingagents.domain.statement import Holding, SourceAccount, normalize_account_name
from tradingagents.domain.text import quote_input
from tradingagents.portfolio.ledger import PendingEntries
from tradingagents.portfolio.position import EPSILON
from tradingagents.portfolio.state import FIRST_DAY, AccountState

# The source account of the positions in a version 1 ledger, which does not record where they came from.
VERSION_1_SOURCE = "earlier import"

_MIN_MATCHING_TRAITS = 2


@dataclass(frozen=True)
class StatementUpdate:
    """The `accounts` of one file, to be entered on `day` at the instant `at`, in `currency`.

    `sessions` has the bar of each of their tickers. An account with an empty name is matched with an existing one.
    `replaced_names` are further source accounts to remove.
    """

    accounts: tuple[SourceAccount, ...]
    sessions: Mapping[str, Session]
    currency: str
    day: date
    at: datetime
    replaced_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Change:
    """A difference that an import makes to `name`: a position's shares or cost, cash, or an other asset's value.

    `before` and `after` are None where the item is absent.
    """

    kind: Literal["shares", "cost", "cash", "other asset"]
    name: str
    before: float | None
    after: float | None

    @property
    def is_removal(self) -> bool:
        """Whether shares, cash or an other asset are removed, wholly or in part."""
        if self.kind == "cost" or self.before is None:
            return False
        if self.kind == "other asset":
            return self.after is None
        return bool(self.before) and (self.after or 0) / self.before < 1


@dataclass(frozen=True)
class ImportEffect:
    """The names of the source accounts that an import adds, replaces and keeps, and its `changes` to the account."""

    added: tuple[str, ...]
    replaced: tuple[str, ...]
    kept: tuple[str, ...]
    changes: tuple[Change, ...]
    equity_before: float
    equity_after: float


def apply_update(pending: PendingEntries, update: StatementUpdate, run: str) -> ImportEffect:
    """Add to `pending` the entries of `update`, under the run id `run`, and return their effect.

    Raises:
        InputError: A statement is older than the one that it would replace, matches several accounts equally, or a
            name in `replaced_names` is unknown.
    """
    state = pending.state
    values_before, equity_before = _list_values(state), state.equity
    previous = dict(state.sources) or _build_version_1_source(state)
    accounts = {account.name: account for account in (_name_account(item, previous) for item in update.accounts)}
    for name in update.replaced_names:
        if name not in previous:
            raise InputError(f"There is no source account {quote_input(name)}. There are: {', '.join(previous)}.")
    for name, account in accounts.items():
        is_checked = name in previous and previous[name].is_dated and name not in update.replaced_names
        if is_checked and account.day < previous[name].day:
            raise InputError(
                f"The statement is of {account.day}, and {quote_input(name)} already has one of {previous[name].day}. "
                "If it is for another account, name that with --account. To use it anyway, add --replace NAME."
            )
    replaced_names = {*update.replaced_names, *(accounts.keys() & previous.keys())}
    kept = {name: source for name, source in previous.items() if name not in replaced_names}
    listed_tickers = {ticker for account in accounts.values() for ticker in account.holdings}
    if (earlier := kept.get(VERSION_1_SOURCE)) and accounts.keys() - previous.keys():
        remaining = {ticker: lot for ticker, lot in earlier.holdings.items() if ticker not in listed_tickers}
        kept[VERSION_1_SOURCE] = replace(earlier, holdings=remaining)
        if 2 * len(remaining) <= len(earlier.holdings):
            replaced_names.add(kept.pop(VERSION_1_SOURCE).name)
    for name, account in accounts.items():
        holdings = {
            ticker: _fill_cost(holding, _get_previous_holding(state, previous, name, ticker), update.sessions[ticker])
            for ticker, holding in account.holdings.items()
        }
        cash = account.cash
        if cash is None and name in previous and (previous_cash := previous[name].cash) is not None:
            cash = previous_cash - _sum_proceeds(state, previous[name], account)
        accounts[name] = replace(account, holdings=holdings, cash=cash)
    # The order is kept, because the first account with cash also owns the paper account's own.
    sources = {name: source for name in previous if (source := accounts.get(name) or kept.get(name))} | accounts

    entry = Entry("transfer", update.at, update.day, run, text=update.currency)
    tickers = listed_tickers.union(*(previous[name].holdings for name in replaced_names))
    cash = _compute_cash(state, previous, kept, sources, tickers, update)
    if not math.isclose(cash, state.cash, abs_tol=1e-7):
        kind: EntryKind = "deposit" if cash > state.cash else "withdrawal"
        pending.add_entry(replace(entry, kind=kind, text="", cash=cash - state.cash))
    for ticker in sorted(tickers, key=lambda ticker: (ticker not in listed_tickers, ticker)):
        lots = [source.holdings[ticker] for source in sources.values() if ticker in source.holdings]
        _transfer_shares(pending, replace(entry, ticker=ticker), lots, update.sessions.get(ticker))
    entry = replace(entry, kind="statement", ticker=min(listed_tickers, default=""))
    for name, source in sources.items():
        if source != state.sources.get(name) or (name in accounts and name in state.paper_sales):
            pending.add_entry(replace(entry, source=source))
    for name in sorted(state.sources.keys() - sources.keys()):
        pending.add_entry(replace(entry, source=SourceAccount(name, update.day)))
    return ImportEffect(
        added=tuple(name for name in accounts if name not in previous),
        replaced=tuple(sorted(replaced_names)),
        kept=tuple(kept),
        changes=_list_changes(values_before, _list_values(state)),
        equity_before=equity_before,
        equity_after=state.equity,
    )


def _build_version_1_source(state: AccountState) -> dict[str, SourceAccount]:
    holdings = {
        ticker: Holding(position.shares, position.entry_price)
        for ticker, position in state.positions.items()
        if position.thesis.strategy == "imported"
    }
    return {VERSION_1_SOURCE: SourceAccount(VERSION_1_SOURCE, FIRST_DAY, holdings, state.cash)} if holdings else {}


def _name_account(account: SourceAccount, sources: Mapping[str, SourceAccount]) -> SourceAccount:
    """Return `account` with the name of the source that it is a re-export of, or else with an unused name."""
    spellings = {normalize_account_name(name): name for name in sources}
    if account.name:
        return replace(account, name=spellings.get(normalize_account_name(account.name), account.name))
    scores = {name: _count_matching_traits(account, source) for name, source in sources.items() if source.layout}
    best_score = max([_MIN_MATCHING_TRAITS, *scores.values()])
    matches = [name for name, score in scores.items() if score == best_score]
    if len(matches) > 1:
        raise InputError(f"The file may be a statement of any of: {', '.join(matches)}. Name one with --account.")
    names = (account.file_key if number == 1 else f"{account.file_key} {number}" for number in count(1))
    unused_name = next(name for name in names if normalize_account_name(name) not in spellings)
    return replace(account, name=matches[0] if matches else unused_name)


def _count_matching_traits(account: SourceAccount, source: SourceAccount) -> int:
    new_names, old_names = (
        {*item.holdings, *(asset.name for asset in item.other_assets)} for item in (account, source)
    )
    has_same_holdings = 2 * len(new_names & old_names) >= len(old_names) > 0
    return (account.file_key == source.file_key) + (account.layout == source.layout) + has_same_holdings


def _get_previous_holding(
    state: AccountState, sources: Mapping[str, SourceAccount], name: str, ticker: str
) -> Holding | None:
    owners = {source.name: source.holdings[ticker] for source in sources.values() if ticker in source.holdings}
    position = state.positions.get(ticker)
    if position and owners.keys() <= {name, VERSION_1_SOURCE}:
        return Holding(position.shares, position.entry_price)
    return owners.get(name)


def _fill_cost(holding: Holding, previous: Holding | None, session: Session) -> Holding:
    """Return `holding` with a cost. Without a stated one, old shares keep theirs, and new shares cost the close."""
    if holding.cost:
        return holding
    if not previous or not previous.cost or previous.shares * holding.shares < 0:
        return replace(holding, cost=session.close)
    added_fraction = max(1 - previous.shares / holding.shares, 0)
    return replace(holding, cost=previous.cost + added_fraction * (session.close - previous.cost))


def _compute_cash(
    state: AccountState,
    previous: Mapping[str, SourceAccount],
    kept: Mapping[str, SourceAccount],
    sources: Mapping[str, SourceAccount],
    replaced_tickers: Collection[str],
    update: StatementUpdate,
) -> float:
    """Return the account's cash after `update`. A paper fill's cash stays if and only if its shares do.

    Cash that no source has stated belongs to the first source with cash.
    """
    states_cash = any(account.cash is not None for account in update.accounts)
    stated_cash = sum(source.cash or 0 for source in sources.values())
    owner = next((name for name, source in previous.items() if source.cash is not None), None)
    if states_cash and owner not in kept:
        kept_costs = sum(cost for ticker, cost in state.paper_costs.items() if ticker not in replaced_tickers)
        kept_proceeds = sum(_sum_proceeds(state, source) for source in kept.values() if source.cash is None)
        return stated_cash - kept_costs + kept_proceeds
    cash = state.cash + (stated_cash - sum(source.cash or 0 for source in previous.values()))
    for name, source in previous.items():
        if name in sources and name not in kept and source.cash is None:
            cash -= _sum_proceeds(state, source, sources[name] if sources[name].cash is None else None)
    for ticker, cost in state.paper_costs.items():
        if ticker in replaced_tickers:
            # Without stated cash, the shares that a statement confirms remain paid for.
            shares = sum(source.holdings[ticker].shares for source in sources.values() if ticker in source.holdings)
            removed_fraction = _clamp_ratio(state.positions[ticker].shares - shares, state.get_paper_shares(ticker))
            cash += cost if states_cash else cost * removed_fraction
    return cash


def _sum_proceeds(state: AccountState, source: SourceAccount, statement: SourceAccount | None = None) -> float:
    """Return the proceeds of the paper sales from `source`, or of only the shares that `statement` restores."""
    proceeds = 0.0
    for ticker, sale in state.paper_sales.get(source.name, {}).items():
        fraction = 1.0
        if statement:
            before, after = (item.holdings.get(ticker, Holding(0.0, None)).shares for item in (source, statement))
            fraction = _clamp_ratio(after - before, sale.shares)
        proceeds += fraction * sale.shares * (sale.cost or 0)
    return proceeds


def _clamp_ratio(part: float, whole: float) -> float:
    return min(max(part / whole, 0.0), 1.0) if whole else 0.0


def _transfer_shares(pending: PendingEntries, entry: Entry, lots: Sequence[Holding], session: Session | None) -> None:
    """Add the transfer, if any, that makes the position in `entry.ticker` the sum of `lots`."""
    position, shares = pending.state.positions.get(entry.ticker), math.fsum(lot.shares for lot in lots)
    same_side_lots = [lot for lot in lots if lot.shares * shares > 0]
    cost = sum(lot.shares * (lot.cost or 0) for lot in same_side_lots) / (
        sum(lot.shares for lot in same_side_lots) or 1
    )
    change = shares - (position.shares if position else 0.0)
    if abs(change) <= EPSILON * abs(shares):
        change = 0.0
        if position is None or math.isclose(cost, position.entry_price):
            return
    entry = replace(entry, shares=change, figures={"cost": cost} if cost else {})
    if session:
        pending.add_entry(replace(entry, price=session.close, until=session.day, closes=session.closes))
    elif position:
        pending.add_entry(replace(entry, price=position.price, until=position.day))
    else:
        raise InputError(f"Another source account holds {entry.ticker}, which has no prices on {entry.day}.")


type _Values = dict[tuple[Literal["shares", "cost", "cash", "other asset"], str], float]


def _list_values(state: AccountState) -> _Values:
    values: _Values = defaultdict(float, {("cash", "cash"): state.cash})
    for ticker, position in state.positions.items():
        values["shares", ticker], values["cost", ticker] = position.shares, position.entry_price
    for source in state.sources.values():
        for asset in source.other_assets:
            values["other asset", asset.name] += asset.value or 0
    return dict(values)


def _list_changes(before: _Values, after: _Values) -> tuple[Change, ...]:
    return tuple(
        Change(*key, before.get(key), after.get(key))
        for key in before | after
        if (not math.isclose(before[key], after[key]) if key in before and key in after else key[0] != "cost")
    )
