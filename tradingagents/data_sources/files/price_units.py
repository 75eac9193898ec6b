"""The currency and the volume unit that a price file states in a column, a heading or its cells."""

import re
from collections.abc import Mapping

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.infrastructure.tables.table import Table, is_blank, strip_cell
from tradingagents.market_data.calendar import CURRENCIES, MAJOR_CURRENCIES

_CODE_BY_SPELLING = {
    **{code: code for code in CURRENCIES},
    **dict.fromkeys(("GBX", "GBx", "gbx", "p", "pence", "Pence"), "GBp"),
    **{"ZAC": "ZAc", "ZAX": "ZAc", "ILa": "ILA", "RMB": "CNY", "£": "GBP", "€": "EUR", "₹": "INR", "₩": "KRW"},
    **{"US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "HK$": "HKD", "R$": "BRL", "NZ$": "NZD"},
    **{"S$": "SGD", "NT$": "TWD", "₺": "TRY", "₪": "ILS", "円": "JPY", "zł": "PLN"},
}
_DOLLAR_SIGN_CURRENCIES = {"USD", "USDT", "USDC", "CAD", "AUD", "NZD", "HKD", "SGD", "TWD", "MXN", "ARS", "CLP", "BRL"}
_UNIT = re.compile(r"[^\d\s.,'’()\[\]+-]+")
_BRACKETED = re.compile(r"[(\[]([^)\]]*)")
_VOLUME_SCALES = {r"'?000'?s?|1,?000s?|thousands?|k": 1e3, r"millions?|mn|mio\.?|m": 1e6}
_MINOR_UNITS_PER_MAJOR = 100.0


def read_currency(table: Table, columns: Mapping[str, int], default: str) -> tuple[str, Floats]:
    """Return the currency of the prices in `table`, and the factor that converts each row's prices to it.

    Args:
        table: The price rows.
        columns: The column index of each field.
        default: The listing's usual currency. It applies if `table` states none, or both of its units.

    Raises:
        InputError: The rows are in several currencies, other than the two units of one.
    """
    column, factors = columns.get("currency", columns["close"]), np.ones(len(table))
    codes = _read_codes(table, column, default, is_currency_column="currency" in columns)
    if not codes and column != columns["close"]:
        column = columns["close"]
        codes = _read_codes(table, column, default, is_currency_column=False)
    if not codes:
        words = _UNIT.findall(" ".join(_BRACKETED.findall(table.header[column])))
        return next(filter(None, (_parse_code(word, default) for word in words)), default), factors
    first_code = next(iter(codes.values()))
    major_code = MAJOR_CURRENCIES.get(first_code, first_code)
    for row, code in codes.items():
        if MAJOR_CURRENCIES.get(code, code) != major_code:
            raise table.make_error(row, column, f"follows rows in {first_code}. Export all prices in one currency.")
    distinct_codes = set(codes.values())
    if len(distinct_codes) == 1:
        return first_code, factors
    currency = default if default in distinct_codes else major_code
    rows = [row for row, code in codes.items() if code != currency]
    factors[rows] = 1 / _MINOR_UNITS_PER_MAJOR if currency == major_code else _MINOR_UNITS_PER_MAJOR
    return currency, factors


def get_volume_scale(heading: str) -> float:
    """Return the shares per unit of a volume column: 1,000 for the `heading` "Volume (000s)", and usually 1."""
    unit = "".join(_BRACKETED.findall(heading)).lower().removeprefix("in ").strip()
    return next((scale for pattern, scale in _VOLUME_SCALES.items() if re.fullmatch(pattern, unit)), 1.0)


def _read_codes(table: Table, column: int, default: str, is_currency_column: bool) -> dict[int, str]:
    """Return the currency code of each row whose cell in `column` states one."""
    cells = table.columns[column]
    if not _UNIT.search("".join(cells)):
        return {}
    code_by_cell = {}
    for cell in set(cells):
        if not is_blank(cell) and (unit := _UNIT.search(strip_cell(cell))):
            is_code = is_currency_column and re.fullmatch(r"[A-Za-z]{3,4}", strip_cell(cell))
            code_by_cell[cell] = _parse_code(unit[0], default) or (unit[0].upper() if is_code else None)
    return {row: code for row, cell in enumerate(cells) if (code := code_by_cell.get(cell))}


def _parse_code(text: str, default: str) -> str | None:
    if text == "$":
        return default if default in _DOLLAR_SIGN_CURRENCIES else "USD"
    if text == "¥":
        return default if default == "CNY" else "JPY"
    return _CODE_BY_SPELLING.get(text) or _CODE_BY_SPELLING.get(text.upper())
