"""Reading the rows of a positions table as securities, cash and other assets."""

import html
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tradingagents.brokers.captions import Captions, classify_asset_class
from tradingagents.brokers.columns import find_columns
from tradingagents.domain.account import MAX_AMOUNT
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_ticker
from tradingagents.domain.statement import AssetKind, Omission, StatementRow
from tradingagents.domain.text import collapse_whitespace, quote_input, strip_control_chars, truncate_text
from tradingagents.infrastructure.tables.numbers import detect_decimal_mark, read_numbers
from tradingagents.infrastructure.tables.table import Table, is_blank

MIN_MAGNITUDE = 1e-9
RANGE_HINT = f"Its magnitude must be 0, or from {MIN_MAGNITUDE:.9f} to {MAX_AMOUNT:,.0f}."

_NUMERIC_FIELDS = ("quantity", "price", "value", "cost", "total_cost")
_MAX_NAME_CHARS = 80
_CURRENCY_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|HKD|SGD|CNY|CNH|SEK|NOK|DKK|PLN|INR|KRW|MXN|BRL|ZAR|ILS"
_CURRENCY_CODE = re.compile(rf"\b({_CURRENCY_CODES})\b")
_CURRENCY_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR"}
# These are also the tickers of listed securities.
_CASH_OR_TICKER = re.compile(rf"cash|{_CURRENCY_CODES}", re.IGNORECASE)
_CASH_LABEL = re.compile(r"\$cash|cash\W.*|.*\Wcash( balance)?|(margin|credit|debit) balance|.*\*\*", re.IGNORECASE)
_MONEY_MARKET_TICKER = re.compile(r"[A-Z]{3}XX")
_MONEY_MARKET_NAME = re.compile(r"money (market|mkt|fund)|\bsweep\b|\bcash\b|\bdeposit", re.IGNORECASE)
_OPTION = re.compile(r"\d{6}[CP]\d|\d [CP]$|^(CALL|PUT)\b|\d\b.* (CALL|PUT)$", re.IGNORECASE)
_CUSIP = re.compile(r"\d{3}[0-9A-Z]{5}\d")
_BOND_NAME = re.compile(r"\b(treas(ury)?|bills?|bonds?|notes?|cpn|cd)\b", re.IGNORECASE)
_ASSET_NAME = re.compile(r"[\w .,/$%@&+#-]{1,80}")
_TOTAL = re.compile(r"(account |portfolio |positions |grand |sub ?-?)?totals?:?( .*)?", re.IGNORECASE)
_SHARE_CLASS = re.compile(r"([A-Z]+)(?:[/ _]|\s+CL(?:ASS)?\s+)([ABC])")
_UNSEPARATED_SHARE_CLASSES = {"BRKA": "BRK.A", "BRKB": "BRK.B", "BFA": "BF.A", "BFB": "BF.B"}
# The value per unit of quantity and price: an option is on 100 shares, and a bond is quoted per 100 of face value.
_MULTIPLIERS = {"option": 100, "bond": 0.01}


@dataclass
class TableContents:
    """The `rows` of a table, the rows that were left out, and the label and value of each total row."""

    rows: list[StatementRow] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    totals: list[tuple[str, float]] = field(default_factory=list)


def is_out_of_range(value: float) -> bool:
    """Return whether the magnitude of `value` is neither 0, NaN, nor from MIN_MAGNITUDE to MAX_AMOUNT."""
    return abs(value) > MAX_AMOUNT or 0 < abs(value) < MIN_MAGNITUDE


def read_rows(table: Table, captions: Captions) -> TableContents:
    """Return the contents of the positions `table`, with the accounts and asset classes that `captions` give.

    Raises:
        InputError: A row has an invalid symbol, side or number, or lacks its quantity or amount.
    """
    columns = find_columns(table.header)
    first_row = [cells[0] for cells in table.columns if cells]
    has_units_row = bool(first_row) and not first_row[columns["symbol"]] and not re.search(r"\d", "".join(first_row))
    contents, account = TableContents(), ""
    if has_units_row:
        contents.omissions.append(Omission(table.lines[0], "the units of the columns"))
    table = _realign_rows(table.drop_rows([0] if has_units_row else [], "units"), columns)
    numeric_columns = {name: columns[name] for name in _NUMERIC_FIELDS if name in columns}
    decimal_mark = detect_decimal_mark(table, list(numeric_columns.values()))
    numbers = {name: read_numbers(table, column, decimal_mark).tolist() for name, column in numeric_columns.items()}
    levels = {cell.lower() for cell in table.columns[columns["detail_level"]]} if "detail_level" in columns else set()
    for index, line in enumerate(table.lines):
        cells = {name: table.columns[column][index] for name, column in columns.items()}
        texts = {name: cell for name, cell in cells.items() if not is_blank(cell)}
        values = {name: column[index] for name, column in numbers.items() if not math.isnan(column[index])}
        for name, value in values.items():
            if is_out_of_range(value):
                raise table.make_error(index, columns[name], f"is out of range. {RANGE_HINT}")
        label = texts.get("symbol") or ("" if "quantity" in values else texts.get("description", ""))
        leading_cells = [] if "symbol" in texts else [column[index] for column in table.columns[:2]]
        if total_label := next((text for text in (label, *leading_cells) if _is_total(text, values)), None):
            if "value" in values:
                contents.totals.append((total_label.lower(), values["value"]))
            continue
        account = texts.get("account", account)
        if "summary" in levels and texts.get("detail_level", "").lower() == "lot":
            contents.omissions.append(Omission(line, "a lot of a position that is already counted"))
        elif reason := _find_omission_reason(label, texts, values):
            contents.omissions.append(Omission(line, reason, value=values.get("value")))
        else:
            caption_account, kind, day = captions.get_context(line)
            row = _build_row(table, index, columns, texts, values, kind)
            contents.rows.append(replace(row, account=_clean_text(account or caption_account), day=day))
    return contents


def _is_total(text: str, values: dict[str, float]) -> bool:
    # "Total Bond Market" with a quantity and a price is a fund.
    return bool(_TOTAL.fullmatch(text)) and not (" " in text and {"quantity", "price"} <= values.keys())


def _realign_rows(table: Table, columns: dict[str, int]) -> Table:
    """Return `table` with an empty cell inserted in each row that omits its description and so has a number there."""
    if columns.get("description", -2) + 1 != columns["quantity"]:
        return table
    start, last = columns["description"], max(index for index, heading in enumerate(table.header) if heading)
    rows = [list(cells) for cells in zip(*table.columns, strict=True)]
    for cells in rows:
        if re.fullmatch(r"-?[\d,]+\.\d+", cells[start]) and not cells[last]:
            cells[start:] = ["", *cells[start:-1]]
    return replace(table, columns=list(zip(*rows, strict=True))) if rows else table


def _find_omission_reason(label: str, texts: dict[str, str], values: dict[str, float]) -> str:
    if label.lower().startswith("pending"):
        return "activity that has not settled"
    if _CASH_LABEL.fullmatch(label) or _CASH_OR_TICKER.fullmatch(label) or values.get("value"):
        return "" if label or "description" in texts or "quantity" in values else "an amount without a name"
    if values.get("quantity") == 0:
        return "a quantity of 0"
    if "quantity" not in values and (not label or " " in label or "price" in values or "value" in values):
        return "no quantity or value"
    return ""


def _build_row(
    table: Table,
    index: int,
    columns: dict[str, int],
    texts: dict[str, str],
    values: dict[str, float],
    section_kind: AssetKind | None,
) -> StatementRow:
    symbol, description = texts.get("symbol", ""), _clean_text(texts.get("description", ""))
    quantity, price, value = values.get("quantity"), values.get("price"), values.get("value")
    ticker = _parse_symbol(symbol)
    kind = _classify_row(symbol, ticker, description, values, classify_asset_class(texts.get("asset_class", "")))
    if kind in ("security", "other") and section_kind and section_kind != "security":
        is_listed_fund = section_kind in ("bond", "cash") and ticker
        kind = kind if is_listed_fund else section_kind
    if value is None and quantity is not None and price is not None:
        value = quantity * price * _MULTIPLIERS.get(kind, 1)
    currency = texts.get("currency", "").replace("GBp", "GBX").upper() or _find_currency(texts.get("value", ""))
    if kind == "cash":
        value = quantity if value is None else value
        if value is None:
            raise table.make_error(index, columns["symbol"], "has no amount. Give it as a quantity or a value.")
        if not currency and (quantity in (None, value)):
            currency = _find_currency(f"{symbol.upper()} {description} {texts.get('quantity', '')}")
    elif quantity is None and value is None:
        raise table.make_error(index, columns["quantity"], f"is not a quantity of {quote_input(symbol)}.")
    elif not ticker and value is None and not description and not _ASSET_NAME.fullmatch(symbol):
        raise table.make_error(index, columns["symbol"], "is not a ticker. Correct it, or give the row a value.")
    side = texts.get("side", "long").lower()
    if kind != "cash" and side not in ("long", "l", "short", "s", "cash", "margin"):
        raise table.make_error(index, columns["side"], "is not Long or Short.")
    if side in ("short", "s") or texts.get("asset_class", "").lower() == "short" or (quantity or 0) < 0:
        quantity, value = quantity and -abs(quantity), value and -abs(value)
    cost = values.get("cost")
    if cost is None and quantity and "total_cost" in values:
        cost = values["total_cost"] / quantity
    if price is None and quantity and value:
        price = value / quantity
    return StatementRow(
        line=table.lines[index],
        account="",
        kind=kind,
        name=ticker or _clean_text(symbol) or description or f"line {table.lines[index]}",
        ticker=ticker if kind == "security" else "",
        description=description,
        quantity=quantity,
        price=price,
        value=value,
        cost=abs(cost) if cost else None,
        currency=_clean_text(currency),
    )


def _classify_row(
    symbol: str, ticker: str, description: str, values: dict[str, float], stated_kind: AssetKind | None
) -> AssetKind:
    quantity, value = values.get("quantity"), values.get("value")
    unit_price = values.get("price", value / quantity if quantity and value else None)
    is_at_par = unit_price is None or math.isclose(unit_price, 1, rel_tol=1e-3)
    if _CASH_OR_TICKER.fullmatch(symbol):
        is_one_amount = quantity == 1 and not description
        return "cash" if is_at_par or not quantity or is_one_amount or stated_kind == "cash" else "security"
    if _CASH_LABEL.fullmatch(symbol) or (is_at_par and _MONEY_MARKET_TICKER.fullmatch(ticker)):
        return "cash"
    is_cash_like = stated_kind == "cash" or _MONEY_MARKET_NAME.search(description)
    if is_cash_like and is_at_par and (unit_price or not ticker):
        return "cash"
    if stated_kind == "option" or _OPTION.search(symbol[:_MAX_NAME_CHARS] or description):
        return "option"
    if not ticker and (stated_kind == "bond" or _BOND_NAME.search(description)):
        return "bond"
    return "security" if ticker and quantity and stated_kind != "other" else "other"


def _parse_symbol(symbol: str) -> str:
    """Return the canonical ticker for a broker's `symbol`, or an empty string if it is not a ticker."""
    text = symbol.upper()
    if match := _SHARE_CLASS.fullmatch(text):
        text = f"{match[1]}.{match[2]}"
    with suppress(InputError):
        return "" if _CUSIP.fullmatch(text) else parse_ticker(_UNSEPARATED_SHARE_CLASSES.get(text, text))
    return ""


def _find_currency(text: str) -> str:
    match = _CURRENCY_CODE.search(text)
    return match[1] if match else next((code for sign, code in _CURRENCY_SIGNS.items() if sign in text), "")


def _clean_text(text: str) -> str:
    return truncate_text(collapse_whitespace(strip_control_chars(html.unescape(text))), _MAX_NAME_CHARS)
