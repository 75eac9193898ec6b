"""Pricing a statement: which rows become positions, on which date, and on which share basis."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Literal

import numpy as np

from tradingagents.brokers.exchange_rates import find_exchange_rate, get_pair_ticker
from tradingagents.brokers.rows import MIN_MAGNITUDE, RANGE_HINT, is_out_of_range
from tradingagents.brokers.share_basis import find_split_ratio, infer_statement_date
from tradingagents.domain.account import MAX_AMOUNT, Session
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.statement import Holding, OtherAsset, SourceAccount, Statement, StatementRow
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.market import Market
from tradingagents.market_data.quotes import build_session
from tradingagents.market_data.stock import Stock

_DEFAULT_TICKER = "SPY"
_PENCE = "GBp"
_MAX_PRICE_AGE_DAYS = 7
_MAX_PRICE_DIFFERENCE = 0.2


@dataclass(frozen=True)
class ValuedRow:
    """A statement's `row`, what it is imported as, its `value` in the account's currency if any, and a `note`."""

    row: StatementRow
    imported_as: Literal["position", "cash", "other asset"]
    value: float | None
    note: str = ""
    holding: Holding | None = None


@dataclass(frozen=True)
class Valuation:
    """A statement of `statement_day`, valued at the close of `day`, the instant `at`, in `currency`.

    `sessions` has the bar of each position. An account that the file does not name has an empty name.
    """

    statement_day: date
    day: date
    at: datetime
    currency: str
    rows: tuple[ValuedRow, ...]
    accounts: tuple[SourceAccount, ...]
    sessions: dict[str, Session]


def value_statement(
    statement: Statement, market: Market, day: date | None, min_day: date, currency: str | None
) -> Valuation:
    """Return `statement` valued with the prices of `market`.

    Args:
        statement: The file's contents.
        market: The source of prices.
        day: The date that the user gave. Without it, the statement's date is used, or else the latest close.
        min_day: The earliest valuation date; a value after the latest close selects that close.
        currency: The paper account's currency, or None if it has none yet.

    Raises:
        InputError: `day` is in the future or has no prices, or an amount is out of range.
        UnavailableError: The price source failed.
    """
    stocks, problems = dict[str, Stock](), dict[str, str]()
    for ticker in dict.fromkeys(row.ticker for row in statement.rows if row.ticker):
        try:
            stocks[ticker] = market.get_stock(ticker, market.now())
        except InputError as error:
            problems[ticker] = str(error)
    currency = _choose_currency(statement.rows, stocks, currency)
    for ticker, stock in list(stocks.items()):
        if stock.history.exchange.currency != currency:
            problems[ticker] = f"It is priced in {stocks.pop(ticker).history.exchange.currency or 'another currency'}."
    exchange = get_exchange(next(iter(stocks), _DEFAULT_TICKER))
    if day and day > exchange.get_local_date(market.now()):
        raise InputError(f"{day} is in the future.")
    latest_day = _find_latest_day(market, stocks)
    stated_prices = {row.ticker: row.price for row in statement.rows if row.ticker in stocks and row.price}
    histories = {ticker: stock.history for ticker, stock in stocks.items()}
    stated_day = statement.day or infer_statement_date(histories, stated_prices)
    statement_day = min(filter(None, (stated_day, day)), default=latest_day)
    is_dated = bool(stated_day or day)
    valuation_day = max(day or min(statement_day, latest_day), min(min_day, latest_day))

    indexes = {ticker: _find_index(stock, valuation_day) for ticker, stock in stocks.items()}
    for ticker, index in indexes.items():
        dates = histories[ticker].dates
        if index < 1 or (is_dated and (valuation_day - dates[index]).days > _MAX_PRICE_AGE_DAYS):
            problems[ticker] = f"No prices of {ticker} near {valuation_day}: they run from {dates[0]} to {dates[-1]}."
            del stocks[ticker]
    if indexes and not stocks:
        raise InputError(problems[next(iter(indexes))])
    sessions = {ticker: build_session(stock, indexes[ticker]) for ticker, stock in stocks.items()}

    rows: list[ValuedRow] = []
    for row in (_convert_pounds(row) if currency == _PENCE else row for row in statement.rows):
        is_local = row.currency in ("", currency)
        if row.ticker in stocks and is_local:
            row_day = min(row.day or statement_day, valuation_day)
            rows.append(_value_position(row, stocks[row.ticker], row_day, indexes[row.ticker], is_dated))
        elif row.kind == "cash" and is_local:
            rows.append(ValuedRow(row, "cash", row.value))
        else:
            listing_currency = get_exchange(row.ticker).currency if row.ticker else ""
            asset = replace(row, currency=row.currency or listing_currency or currency)
            if asset.currency == currency:
                rows.append(_value_other_asset(asset, problems.get(row.ticker, "")))
            else:
                rows.append(_value_foreign_asset(asset, market, currency, valuation_day))
    total = sum(abs(valued.value or 0) for valued in rows)
    accounts = tuple(
        replace(item, is_dated=is_dated) for item in _group_accounts(statement, rows, statement_day, currency)
    )
    if not total <= MAX_AMOUNT:
        raise InputError(f"The statement's total value is {total:.3g}, and the limit is {MAX_AMOUNT:,.0f}.")
    session_day = exchange.find_session(valuation_day, -1)
    closes = [(session.known_at, session.day) for session in sessions.values()]
    at, session_day = max(closes, default=(min(exchange.get_close_time(session_day), market.now()), session_day))
    return Valuation(statement_day, session_day, at, currency, tuple(rows), accounts, sessions)


def _choose_currency(rows: Sequence[StatementRow], stocks: dict[str, Stock], account_currency: str | None) -> str:
    """Return `account_currency` if a priced row is in it or none is priced, or else the most frequent currency."""
    counts = Counter(stock.history.exchange.currency for stock in stocks.values())
    if account_currency is not None and (account_currency in counts or not counts):
        return account_currency
    counts = counts or Counter(row.currency for row in rows if row.currency)
    return counts.most_common(1)[0][0] if counts else "USD"


def _convert_pounds(row: StatementRow) -> StatementRow:
    """Return `row` with its value in pence, the unit of London prices. Per-share amounts may be in either unit."""
    if row.currency == "GBP":
        return replace(row, value=row.value and row.value * 100, currency=_PENCE)
    return replace(row, currency=_PENCE) if row.currency == "GBX" else row


def _find_latest_day(market: Market, stocks: dict[str, Stock]) -> date:
    if stocks:
        return max(_get_last_closed_day(stock, market.now()) for stock in stocks.values())
    with suppress(InputError, UnavailableError):
        return _get_last_closed_day(market.get_stock(_DEFAULT_TICKER, market.now()), market.now())
    exchange = get_exchange(_DEFAULT_TICKER)
    return exchange.get_local_date(exchange.get_last_close_time(market.now()))


def _get_last_closed_day(stock: Stock, now: datetime) -> date:
    return stock.history.dates[max(stock.history.find_row(now), 0)]


def _find_index(stock: Stock, day: date) -> int:
    return int(np.searchsorted(stock.history.days, np.datetime64(day), side="right")) - 1


def _value_position(row: StatementRow, stock: Stock, row_day: date, index: int, is_dated: bool) -> ValuedRow:
    history, stated_index = stock.history, max(_find_index(stock, row_day), 0)
    ratio, note, close = 1.0, "", stock.get_quoted_close(stated_index)
    if (stated_price := row.price) and stated_price > 0:
        ratio = find_split_ratio(history, stated_index, stated_price) if is_dated else 1.0
        if ratio in (100, 0.01) and history.exchange.currency != "USD":
            row, ratio = replace(row, cost=row.cost and row.cost / ratio), 1.0  # one price is in a minor unit
        elif abs(stated_price / ratio / close - 1) > _MAX_PRICE_DIFFERENCE:
            note = (
                f"The file's price is {row.price:,.2f}, and the close of {history.dates[stated_index]} is "
                f"{close:,.2f}. Check the statement's date. "
            )
    ratio *= float(history.split_factors[stated_index] / history.split_factors[index])
    if not math.isclose(ratio, 1):
        note += f"Each share of {row_day} counts as {ratio:g}, because the prices reflect a later split."
    holding = Holding((row.quantity or 0) * ratio, row.cost and row.cost / ratio)
    return ValuedRow(row, "position", holding.shares * stock.get_quoted_close(index), note.strip(), holding)


def _value_foreign_asset(row: StatementRow, market: Market, currency: str, day: date) -> ValuedRow:
    if row.value is None:
        return ValuedRow(row, "other asset", None, f"It is in {row.currency} with no value, so it is not in equity.")
    if (rate := find_exchange_rate(market, row.currency, currency, day)) is None:
        ticker = get_pair_ticker(row.currency, currency)
        note = f"It is in {row.currency}, and there is no price of {ticker} near {day}, so it is not in equity."
        return ValuedRow(row, "other asset", None, note)
    return ValuedRow(row, "other asset", row.value * rate, f"{row.value:,.2f} {row.currency} at {rate:.6g}.")


def _value_other_asset(row: StatementRow, problem: str) -> ValuedRow:
    if row.quantity is None:
        problem = "The file gives no quantity, so it is kept at its stated value."
    note = f"{problem} The file gives no value, so it is not in equity." if row.value is None else problem
    return ValuedRow(row, "other asset", row.value, note.strip())


def _group_accounts(
    statement: Statement, rows: Sequence[ValuedRow], day: date, currency: str
) -> tuple[SourceAccount, ...]:
    rows_by_account: dict[str, list[ValuedRow]] = defaultdict(list)
    for valued in rows:
        rows_by_account[valued.row.account].append(valued)
    accounts: list[SourceAccount] = []
    for name, account_rows in rows_by_account.items():
        lots, cash, other_assets = defaultdict[str, list[Holding]](list), list[float](), list[OtherAsset]()
        for valued in account_rows:
            row = valued.row
            if valued.holding:
                lots[row.ticker].append(valued.holding)
            elif valued.imported_as == "cash":
                cash.append(row.value or 0)
            else:
                asset = OtherAsset(row.name, row.kind, row.description, row.quantity, row.value, row.currency)
                if valued.value is not None and row.currency != currency:
                    description = f"{row.description} {valued.note}".strip()
                    asset = replace(asset, description=description, value=valued.value, currency=currency)
                other_assets.append(asset)
        holdings = {
            ticker: holding
            for ticker, ticker_lots in lots.items()
            if (holding := _merge_lots(statement, ticker, ticker_lots))
        }
        accounts.append(SourceAccount(name, day, holdings, math.fsum(cash) if cash else None, tuple(other_assets)))
    return tuple(accounts)


def _merge_lots(statement: Statement, ticker: str, lots: Sequence[Holding]) -> Holding | None:
    shares = math.fsum(lot.shares for lot in lots)
    if abs(shares) < MIN_MAGNITUDE:
        return None
    cost = sum(lot.shares * (lot.cost or math.nan) for lot in lots) / shares
    if is_out_of_range(shares) or is_out_of_range(cost):
        raise InputError(f"{statement.path}: the quantity or cost per share of {ticker} is out of range. {RANGE_HINT}")
    return Holding(shares, cost if cost > 0 else None)
