"""Mapping of a price file's column headings to fields."""

from collections.abc import Mapping, Sequence

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.table import Table, normalize_heading
from tradingagents.market_data.bar_arrays import CloseBasis

# Normalised headings by priority. German "Volumen" is turnover in money if "Stuecke" gives the shares, and
# MetaTrader's VOL is zero for currencies, where TICKVOL counts quotes.
_HEADINGS_BY_FIELD = {
    "date": "date tradedate tradingdate pricedate datum fecha data day datetime timestamp time opentime gmttime"
    " timeopen localtime observationdate closetime timeclose 日期 日付",
    "open": "open openprice openingprice opening erster eroffnung eroeffnung eroffnungskurs ouverture ouv apertura"
    " abertura otwarcie 开盘 开盘价 始値",
    "high": "high highprice hoch hochst tageshoch plushaut haut maximo maxima massimo najwyzszy 最高 最高价 高値",
    "low": "low lowprice tief tiefst tagestief plusbas bas minimo minima najnizszy 最低 最低价 安値",
    "close": "close closelast closeprice closingprice closing schlusskurs schluss cloture cierre chiusura fechamento"
    " zamkniecie 收盘 收盘价 終値 last lastprice pxlast zuletzt letzter dernier ultimo price kurs nav",
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjcloseprice adjustedcloseprice adjusted",
    "volume": "stuecke stucke stuck stueck volume vol tickvol tickvolume sharestraded totaltradedquantity volumen"
    " wolumen 成交量 出来高",
    "dividend": "dividend dividends dividendamount divcash exdividend cashdividend dividendpershare",
    "split": "split splits stocksplit stocksplits splitratio splitfactor splitcoefficient",
    "ticker": "ticker symbol",
    "currency": "currency currencycode ccy curr crncy wahrung waehrung devise moneda moeda valuta 币种 通貨",
}
# The headings that pandas, yfinance and R give a date index.
_INDEX_HEADINGS = {"", "price", "index", "unnamed0", "attributes"}


def is_price_header(header: Sequence[str]) -> bool:
    """Return whether `header` has a date column and a close column."""
    matches = _find_candidate_columns(header)
    return "date" in matches and "close" in matches


def map_price_columns(table: Table) -> dict[str, int]:
    """Return the column index of each field in `table`. Raises InputError if close columns of one name differ."""
    candidates, names = _find_candidate_columns(table.header), _normalize_header(table.header)
    close_columns = [column for column in candidates["close"] if names[column] == names[candidates["close"][0]]]
    if len({tuple(table.columns[column]) for column in close_columns}) > 1:
        raise InputError(
            f"{table.path}, line {table.header_line}: {len(close_columns)} columns are named "
            f'"{table.header[close_columns[0]]}", '
            "as in a file with several tickers. Save each ticker in a file of its own."
        )
    column_by_field = {field: columns[0] for field, columns in candidates.items()}
    for column in candidates.get("volume", ()):
        if any(cell.strip("0.,- ") for cell in table.columns[column]):
            column_by_field["volume"] = column
            break
    return column_by_field


def is_close_time_heading(heading: str) -> bool:
    """Return whether the date column's `heading` says that its timestamps mark the end of each bar."""
    return "close" in normalize_heading(heading)


def get_close_basis(header: Sequence[str], columns: Mapping[str, int]) -> CloseBasis:
    """Return what `header`, whose fields are at the indices `columns`, says about the adjustment of the close."""
    if columns.get("adj_close") == columns["close"]:
        return "adjusted"
    # These are the event columns of yfinance, which adjusts its prices by default.
    return "usually adjusted" if {"dividends", "stocksplits"} <= set(_normalize_header(header)) else "unknown"


def _normalize_header(header: Sequence[str]) -> list[str]:
    """Normalise `header`, removing the ticker prefix that R's quantmod adds, as in AAPL.Close."""
    prefixes = {heading.rpartition(".")[0] for heading in header[1:]}
    if len(header) > 2 and len(prefixes) == 1:
        header = [heading.rpartition(".")[2] for heading in header]
    return [normalize_heading(heading) for heading in header]


def _find_candidate_columns(header: Sequence[str]) -> dict[str, list[int]]:
    names = _normalize_header(header)
    matches = {
        field: [column for spelling in spellings.split() for column, name in enumerate(names) if name == spelling]
        for field, spellings in _HEADINGS_BY_FIELD.items()
    }
    if not matches["date"] and names and names[0] in _INDEX_HEADINGS:
        matches["date"] = [0]
        matches["close"] = [column for column in matches["close"] if column]
    matches["close"] = matches["close"] or matches["adj_close"]
    return {field: columns for field, columns in matches.items() if columns}
