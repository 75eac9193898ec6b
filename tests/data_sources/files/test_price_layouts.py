import gzip
import random
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.data import generate_bars, write_prices
from tradingagents.data_sources.files import price_catalog
from tradingagents.data_sources.files.directory import DirectoryPrices
from tradingagents.domain.errors import InputError

NOW = datetime(2024, 7, 1, tzinfo=UTC)
LONG = "Date,Ticker,Close\n2024-02-12,KO,60\n2024-02-12,XOM,100\n2024-02-13,KO,61\n2024-02-13,XOM,101\n"


def join_columns(bars):
    return pd.concat(bars, axis=1, names=["Ticker", "Price"], sort=True)


def group_by_field(bars):
    return join_columns(bars).swaplevel(axis=1).sort_index(axis=1)


def flatten_columns(frame):
    return frame.set_axis(["_".join(labels) for labels in frame.columns], axis=1)


LAYOUTS = {
    "long by ticker": lambda bars: pd.concat(bars, names=["Ticker"]),
    "long by date": lambda bars: pd.concat(bars, names=["symbol"]).swaplevel().sort_index(),
    "long shuffled": lambda bars: pd.concat(bars, names=["Symbol"]).reset_index().sample(frac=1, random_state=1),
    "wide": lambda bars: group_by_field(bars)["Close"],
    "grouped by ticker": join_columns,
    "grouped by field": group_by_field,
    "ticker_field": lambda bars: flatten_columns(join_columns(bars)),
    "field_ticker": lambda bars: flatten_columns(group_by_field(bars)),
}


def write_file(name, text):
    path = Path("data", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return DirectoryPrices(Path("data"))


def get_closes(source, ticker):
    return source.get_prices(ticker, NOW).bars["close"].tolist()


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".xlsx", ".parquet"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_format_gives_the_same_bars(tmp_path, layout, suffix):
    generator = random.Random(layout + suffix)
    tickers = generator.sample(["KO", "LOW", "NA", "BRK.B", "OPEN", "^GSPC", "BTC-USD"], 4)
    bars = {ticker: generate_bars(ticker, f"2024-01-{generator.randint(2, 20):02}", "2024-02-15") for ticker in tickers}
    path = tmp_path / "prices" / (generator.choice(["all", "ALL", "my prices", "sp_500"]) + suffix)
    path.parent.mkdir()
    frame = LAYOUTS[layout](bars)
    if suffix == ".xlsx":
        frame.to_excel(path, engine="xlsxwriter")
    elif suffix == ".parquet":
        frame.to_parquet(path)
    else:
        separator, decimal_mark = generator.choice([(",", "."), (";", ","), ("\t", ".")])
        frame.to_csv(path, sep=separator, decimal=decimal_mark)
    source = DirectoryPrices(tmp_path)
    assert (source.list_tickers(), source.list_unread_files()) == (sorted(tickers), [])
    for ticker, expected in bars.items():
        actual = source.get_prices(ticker, NOW).bars
        assert list(actual.index) == list(expected.index)
        for heading in ["Close"] if layout == "wide" else expected.columns:
            np.testing.assert_allclose(actual[heading.lower().replace(" ", "_")], expected[heading], rtol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        ",Close,Close\n,KO,XOM\nDate,,\n2024-02-12,60,100\n2024-02-13,61,101\n",
        "Price,Date,Close,Close\nTicker,,KO,XOM\n0,2024-02-12,60,100\n1,2024-02-13,61,101\n",
        "Date,KO,XOM\n,Close,Close\n2024-02-12,60,100\n2024-02-13,61,101\n",
        "# Source: NYSE\nData from vendors\n\ndate,ko,xom\n2024-02-12,60,100\n2024-02-13,61,101\nSource: a vendor\n",
        "Date,2024-02-14\nKO,Date,XOM,Note\n60,2024-02-12,100,checked\n61,2024-02-13,101,\n",
        LONG.replace("Ticker", "Name") + "Date,Name,Close\n,Total,322\n",
    ],
)
def test_reads_other_spellings_of_the_layouts(text):
    source = write_file("prices/all.csv", text)
    assert {name: get_closes(source, name) for name in source.list_tickers()} == {"KO": [60, 61], "XOM": [100, 101]}


@pytest.mark.parametrize(
    ("name", "symbol", "expected"),
    [("RELIANCE.NS", "RELIANCE", "RELIANCE.NS"), ("META", "FB", "META"), ("ko", "KO.US", "KO"), ("export", "KO", "KO")],
)
def test_file_name_takes_precedence_over_a_single_symbol_only_if_it_is_a_ticker(name, symbol, expected):
    source = write_file(f"prices/{name}.csv", f"Date,Symbol,Close\n2024-02-12,{symbol},60\n")
    assert (source.list_tickers(), get_closes(source, expected)) == ([expected], [60])


def test_workbook_has_a_sheet_for_each_ticker():
    source = write_file("prices/.keep", "")
    with pd.ExcelWriter("data/prices/book.xlsx", engine="xlsxwriter") as writer:
        for name, close in (("KO", 60.125), ("XOM", "five")):
            pd.DataFrame({"Date": ["2024-02-12"], "Close": [close]}).to_excel(writer, sheet_name=name, startrow=2)
    assert get_closes(source, "KO") == [60.125]
    with pytest.raises(InputError, match=r'book\.xlsx\[XOM\], line 4: Close "five"'):
        get_closes(source, "XOM")


def test_bad_row_names_its_original_line_and_affects_one_ticker():
    source = write_file("prices/all.csv", LONG.replace("101", "five"))
    assert get_closes(source, "KO") == [60, 61]
    with pytest.raises(InputError, match=r'all\.csv, line 5: Close "five"'):
        get_closes(source, "XOM")


@pytest.mark.parametrize(("cell", "message"), [("", "is empty"), ("KO.", "is not a ticker")])
def test_row_without_valid_ticker_is_refused(cell, message):
    with pytest.raises(InputError, match=rf'Not read: .*all\.csv, line 4: Ticker "{cell}" {message}'):
        get_closes(write_file("prices/all.csv", LONG.replace("13,KO", f"13,{cell}")), "KO")


@pytest.mark.parametrize("name", ["all.csv", "ALL.csv", "XOM.csv"])
@pytest.mark.parametrize(
    ("rows", "message"), [("2024-02-13,62", "close on 2024-02-13 is 61 and 62"), ("2024-02-14,62", "share no date")]
)
def test_ticker_in_two_files_that_disagree_is_an_error(name, rows, message):
    write_file(f"prices/{name}", LONG)
    with pytest.raises(InputError, match=rf"KO is in both .*{name} and .*KO\.csv, and .*{message}"):
        get_closes(write_file("prices/KO.csv", f"Date,Close\n{rows}\n"), "KO")


def test_files_that_agree_are_joined():
    write_file("prices/all.csv", LONG)
    assert get_closes(write_file("KO.csv", "Date,Close\n2024-02-13,61\n2024-02-14,62\n"), "KO") == [60, 61, 62]


def test_missing_ticker_error_names_unread_files():
    write_file("trades.csv", LONG)
    write_file("prices/KO history.csv", "Date,Close\n2024-02-12,60\n")
    with pytest.raises(InputError, match=r"KO history\.csv names no ticker.*KO\.xls is not.*trades\.csv has several"):
        get_closes(write_file("prices/KO.xls", ""), "KO")


def test_table_is_read_once_and_other_single_ticker_files_never(monkeypatch):
    names, read = [], price_catalog.read_price_tables
    monkeypatch.setattr(price_catalog, "read_price_tables", lambda path: names.append(path.name) or read(path))
    source = write_file("prices/all.csv", LONG)
    for ticker in ("AMD", "SPY"):
        write_prices(Path("data"), ticker)
    for ticker in ("KO", "XOM", "AMD"):
        get_closes(source, ticker)
    assert names == ["all.csv", "AMD.csv"]
    write_file("prices/all.csv", LONG.replace("61", "62"))
    assert get_closes(source, "KO") == [60, 62]


def test_truncated_gzip_file_is_reported_for_its_ticker():
    source = write_file("prices/.keep", "")
    Path("data/prices/KO.csv.gz").write_bytes(gzip.compress(b"Date,Close\n2024-02-12,60\n")[:-9])
    with pytest.raises(InputError, match=r"KO\.csv\.gz is not a complete gzip file"):
        get_closes(source, "KO")
