"""The headings that brokers use, and the classification of a table by them."""

import re
from collections.abc import Sequence

from tradingagents.infrastructure.tables.table import Table, normalize_heading, strip_cell

# The normalised headings of each field, in order of preference.
_HEADINGS = {
    "symbol": ("symbol", "ticker", "tickersymbol", "symbolcusip", "symbolisin", "stocksymbol", "securitysymbol",
               "instrument", "financialinstrument", "code"),
    "quantity": ("quantity", "qty", "shares", "position", "units", "numberofshares", "noofshares", "sharesheld",
                 "unitsheld", "quantityheld"),
    "description": ("description", "investmentname", "securitydescription", "securityname", "name", "security"),
    "price": ("lastprice", "currentprice", "marketprice", "closeprice", "closingprice", "markprice", "shareprice",
              "price", "last"),
    "value": ("currentvalue", "marketvalue", "mktval", "mktvalue", "endingvalue", "positionvalue", "totalvalue",
              "value"),
    "cost": ("averagecostbasis", "averagecost", "avgcost", "costpershare", "costshare", "costbasispershare",
             "costprice", "averageprice", "avgprice", "pricepaid", "purchaseprice", "unitcost"),
    "total_cost": ("costbasistotal", "totalcostbasis", "totalcost", "costbasis", "bookvalue", "bookcost"),
    "account": ("accountnumber", "accountno", "accountid", "account", "accountnamenumber", "accountname"),
    "currency": ("currency", "ccy", "currencycode", "currencyprimary"),
    "side": ("longshort", "side", "direction", "positiontype", "ls"),
    "asset_class": ("securitytype", "assettype", "assetclass", "assetcategory", "instrumenttype", "producttype",
                    "type"),
    "detail_level": ("datadiscriminator", "levelofdetail"),
    "as_of": ("asof", "asofdate", "statementdate", "reportdate", "snapshotdate", "positiondate", "valuationdate"),
    "date": ("date", "datetime", "time"),
    "acquired": ("tradedate", "dateacquired", "acquired", "acquisitiondate", "purchasedate", "opendate"),
}  # fmt: skip
_TRANSACTION_HEADINGS = {
    *("action", "transactiontype", "transcode", "buysell", "activity", "activitytype", "activitydate", "rundate"),
    *("transactiondate", "settlementdate", "settledate", "netamount", "proceeds", "orderid", "datesold"),
}
_KNOWN_HEADINGS = _TRANSACTION_HEADINGS.union(*_HEADINGS.values())
_PURCHASE = re.compile(r"(you |market |limit |stop )?(buy|bought|bot|purchase)( to (open|close|cover))?", re.IGNORECASE)
_SALE = re.compile(r"(you |market |limit |stop )?(sell|sold|sld|sale)( to (open|close)| short)?", re.IGNORECASE)


def find_columns(header: Sequence[str]) -> dict[str, int]:
    """Return the column index of each field that `header` has."""
    names = [normalize_heading(heading) for heading in header]
    matches = {field: [names.index(name) for name in aliases if name in names] for field, aliases in _HEADINGS.items()}
    return {field: indexes[0] for field, indexes in matches.items() if indexes}


def is_holdings_header(cells: Sequence[str]) -> bool:
    """Return whether `cells` have the headings of a symbol and a quantity."""
    return {"symbol", "quantity"} <= find_columns(cells).keys()


def is_section_header(cells: Sequence[str]) -> bool:
    """Return whether `cells` are the headings of any table, including one that lists no holdings."""
    if "Header" in cells[:2]:  # a file of many tables may tag each row as Header or Data
        return True
    names = [normalize_heading(cell) for cell in cells if cell]
    known_count = len(_KNOWN_HEADINGS.intersection(names))
    if any(name.isdigit() for name in names) or known_count == 0:
        return False
    return is_holdings_header(cells) or (len(names) > 2 and (known_count > 1 or names[0].startswith("account")))


def is_transaction_table(table: Table) -> bool:
    """Return whether `table` lists trades or other activity. Open lots with a purchase date and a cost do not count."""
    columns, names = find_columns(table.header), set(map(normalize_heading, table.header))
    name_columns = {columns["symbol"], columns.get("description")}
    words = {
        strip_cell(cell)
        for index, cells in enumerate(table.columns)
        if index not in name_columns and not re.search("rating|recommend|comment|note", table.header[index].lower())
        for cell in set(cells)
    }
    if any(map(_SALE.fullmatch, words)):
        return True
    if "acquired" in columns and columns.keys() & {"cost", "total_cost"}:
        return bool(names & (_TRANSACTION_HEADINGS - {"transactiontype"}))
    return bool(
        names & {*_TRANSACTION_HEADINGS, "tradedate"}
        or ("date" in columns and "amount" in names)
        or any(map(_PURCHASE.fullmatch, words))
    )
