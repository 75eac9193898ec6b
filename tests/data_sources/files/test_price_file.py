from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from tests.support.data import generate_bars
from tradingagents.data_sources.files.price_file import read_prices
from tradingagents.data_sources.files.price_layouts import MAX_BYTES, MAX_LINES
from tradingagents.domain.errors import InputError
from tradingagents.market_data.jumps import find_jumps

HEADER = "Date,Open,High,Low,Close,Volume"
FIRST_ROW, SECOND_ROW = "2024-02-12,10,12,9,11.5,1200000", "2024-02-13,11,13,10,12.25,2500000"
CLEAN = f"{HEADER}\n{FIRST_ROW}\n{SECOND_ROW}\n"

LAYOUTS = {
    "yahoo": "Date,Open,High,Low,Close,Adj Close,Volume\n2024-02-12,10,12,9,11.5,11.5,1200000\n"
    "2024-02-13,11,13,10,12.25,12.25,2500000\n2024-02-14,null,null,null,null,null,null\n",
    "yfinance": "Price,Close,High,Low,Open,Volume\nTicker,0700.HK,0700.HK,0700.HK,0700.HK,0700.HK\nDate,,,,,\n"
    "2024-02-12 00:00:00+08:00,11.5,12,9,10,1200000\n2024-02-13 00:00:00+08:00,12.25,13,10,11,2500000\n",
    "nasdaq": 'Date, Close/Last, Volume, Open, High, Low\n02/13/2024, $12.25, "2,500,000", $11, $13, $10\n'
    '02/12/2024, $11.5, "1,200,000", $10, $12, $9\n',
    "investing": '\ufeff"Date","Price","Open","High","Low","Vol.","Change %"\n'
    '"02/13/2024","12.25","11","13","10","2.50M","6.5%"\n"02/12/2024","11.50","10","12","9","1.20M","1%"\n',
    "german": "Datum;Erster;Hoch;Tief;Schlusskurs;Stuecke;Volumen\n13.02.2024;11;13;10;12,25;2.500.000;30.625.000\n"
    "12.02.2024;10;12;9;11,50;1.200.000;13.800.000\n",
    "metatrader": "<DATE>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\n"
    "2024.02.12\t10\t12\t9\t11.5\t1200000\t0\t5\n2024.02.13\t11\t13\t10\t12.25\t2500000\t0\t5\n",
    "tradingview": "time,open,high,low,close,Volume,Fractal High\n1707748200,10,12,9,11.5,1200000,\n"
    "1707834600,11,13,10,12.25,2500000,1\n",
    "quantmod": CLEAN.replace(HEADER, '"",X.Open,X.High,X.Low,X.Close,X.Volume'),
    "title and footer": f"Closing prices, daily\n\n{CLEAN}Average,10.5,12.5,9.5,11.9,1850000\nSource: a vendor\n",
    "blank rows": f"\n{HEADER}\n\n{FIRST_ROW}\n,,,,,\n{SECOND_ROW}\n\n",
    "newest first": f"{HEADER}\n{SECOND_ROW}\n{FIRST_ROW}",
    "blank last close": f"{CLEAN}2024-02-14,12,13,11,,100\n",
    "two files joined": CLEAN + CLEAN,
    "bars and capitals": CLEAN.upper().replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "old mac": CLEAN.replace("\n", "\r"),
    "short years first": CLEAN.replace("2024-02-", "24/02/"),
}


def read_price_text(text, name="ACME", encoding="utf-8"):
    path = Path(f"{name}.csv")
    path.write_bytes(text.encode(encoding))
    return read_prices(path)


def list_dates(bars):
    return [f"{day:%Y-%m-%d}" for day in bars.index]


def test_reads_standard_file():
    bars = read_price_text(CLEAN)
    assert list_dates(bars) == ["2024-02-12", "2024-02-13"]
    assert bars.iloc[1, :6].tolist() == [11, 13, 10, 12.25, 12.25, 2_500_000]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_equals_standard_file(layout):
    pd.testing.assert_frame_equal(read_price_text(LAYOUTS[layout]), read_price_text(CLEAN))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_reads_supported_encodings(encoding):
    text = LAYOUTS["german"].replace("Stuecke", "Stücke").replace("Erster", "Eröffnung").replace("\n", "\r\n")
    pd.testing.assert_frame_equal(read_price_text(text, encoding=encoding), read_price_text(CLEAN))


@pytest.mark.parametrize("sign", "£€¥")
def test_reads_windows_1252_currency_sign(sign):
    text = f"Date,Close\n2024-02-12,{sign}11.50\n2024-02-13,{sign}12.25\n"
    assert read_price_text(text, encoding="cp1252")["close"].tolist() == [11.5, 12.25]


@pytest.mark.parametrize(
    ("ticker", "timestamps", "days"),
    [
        ("BHP.AX", ["2024-02-11 23:00", "2024-02-12 23:00"], ["2024-02-12", "2024-02-13"]),
        ("ACME", ["2024-02-12 00:00", "2024-02-13 00:00"], ["2024-02-12", "2024-02-13"]),
        ("EURUSD=X", ["2024-02-08 22:00", "2024-02-11 22:00"], ["2024-02-09", "2024-02-12"]),
    ],
)
def test_epoch_times_resolve_to_session_dates(ticker, timestamps, days):
    seconds = [int(datetime.fromisoformat(timestamp).replace(tzinfo=UTC).timestamp()) for timestamp in timestamps]
    assert list_dates(read_price_text("time,close\n" + "".join(f"{second},5\n" for second in seconds), ticker)) == days


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "has no prices"),
        ("Date,Open\n2024-02-12,5", 'Close column.*Line 1 reads "Date,Open"'),
        ("Title\nDate,Close\n\n01/02/2024,5", 'line 4: Date "01/02/2024" is ambiguous.*day first.*YYYY-MM-DD'),
        ("Date,Close\n13/02/2024,5\n02/14/2024,5\n15/02/2024,5", "line 3.*not a date with the day first"),
        ("Date;Close\n2024-02-12;1.234", 'line 2: Close "1.234" is ambiguous.*1234 or 1.2340'),
        ('Date,Close\n2024-02-12,"1,234"', 'line 2: Close "1,234" is ambiguous'),
        ("Date,Close\n2024-02-12,1,234.5", "line 2: it has 3 cells"),
        ('Date,Close,Note\n2024-02-12,5,"a\n2024-02-13,6,b\n', "line 2: a quotation mark"),
        ("Date,Close\n2024-02-12,5\n2024-02-30,5", 'line 3: Date "2024-02-30" is not a date'),
        ("Date,Close\n2024-02-12,5\n,6\n2024-02-14,5", 'line 3: Date "" is not a date'),
        ("Date,Close\n2024-02-12,five", 'line 2: Close "five" is not a number'),
        ("Date,Close\n2024-02-12,5\n2024-02-13,0", 'line 3: Close "0" is not above zero'),
        ("Date,Close\n2024-02-12,5\n2024-02-12,6", "line 3.*same day as line 2, with other values"),
        ("Date,Close\n2024-02-12 10:00,5\n2024-02-12 11:00,6", "line 3.*intraday"),
        ("Date,Time,Close\n2024-02-12,10:00,5\n2024-02-12,11:00,6", "line 3.*intraday"),
        ("Date,Symbol,Close\n2024-02-12,A,5\n2024-02-13,B,6", "several tickers"),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n2024-02-12,5,6", "several tickers"),
        (generate_bars("ACME")[::10].to_csv(), "line 3.*Export daily bars"),
    ],
    ids=lambda value: value[:40],
)
def test_error_includes_path_line_and_cause(text, message):
    with pytest.raises(InputError, match=rf"ACME\.csv.*{message}"):
        read_price_text(text)


def test_one_row_disambiguates_date_order_and_decimal_mark():
    bars = read_price_text("Date;Close\n01/02/2024;1.234\n13/02/2024;999,5")
    assert (list_dates(bars), bars["close"].tolist()) == (["2024-02-01", "2024-02-13"], [1234, 999.5])


def test_does_not_backfill_missing_values():
    bars = read_price_text(f"{HEADER}\n{SECOND_ROW}\n2024-02-12,,,,11.5,\n2024-02-09,10,12,9,,100")
    assert list_dates(bars) == ["2024-02-12", "2024-02-13"]
    assert bars.iloc[0][["open", "high", "low", "volume"]].isna().all()


@pytest.mark.parametrize(
    "text",
    [
        "Date,Close,Stock Splits\n2024-02-12,25,0\n2024-02-13,26,4",
        "Date,Close,Split\n2024-02-12,100,\n2024-02-13,26,4:1",
        "Date,Close,Adj Close\n2024-02-12,100,25\n2024-02-13,26,26",
    ],
)
def test_applies_declared_or_implied_split_once(text):
    bars = read_price_text(text)
    assert bars[["close", "adj_close", "split"]].to_numpy().tolist() == [[25, 25, 1], [26, 26, 4]]
    assert find_jumps(bars) == ()


def test_computes_adjusted_close_from_dividends_of_traded_closes():
    bars = read_price_text("Date,Close,Dividends\n2024-02-12,25,0\n2024-02-13,26,0.5")
    assert bars[["close", "adj_close", "dividend"]].to_numpy().tolist() == [[25, 24.5, 0], [26, 26, 0.5]]


def test_rejects_file_over_line_or_size_limit():
    with pytest.raises(InputError, match="2,000,000 lines"):
        read_price_text("Date,Close\n" + "2024-02-12,5\n" * MAX_LINES)
    with Path("ACME.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="100 MB"):
        read_prices(Path("ACME.csv"))
