"""One series, written in many units and conventions, is read as the same bars."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tradingagents.data_sources.files.price_file import parse_price_table
from tradingagents.data_sources.files.price_layouts import read_price_tables
from tradingagents.domain.errors import InputError
from tradingagents.market_data.calendar import get_exchange

PRICES = ["open", "high", "low", "close"]
ROW_COUNT = 160


def multiply_later_rows(factors):
    return factors[::-1].cumprod()[::-1].shift(-1, fill_value=1.0)


def generate_traded_bars(seed, splits=(), yields=()):
    """Return as-traded bars in cents, with `splits` and dividend `yields` as (row, size), and an adjusted close."""
    rng, splits, yields, rows, close = np.random.default_rng(seed), dict(splits), dict(yields), [], 400.0
    for row in range(ROW_COUNT):
        split = splits.get(row, 1.0)
        dividend = round(close / split * yields.get(row, 0), 2)
        open_price = round((close / split - dividend) * np.exp(rng.normal(0, 0.003)), 2)
        close = round(open_price * np.exp(rng.normal(0, 0.012)), 2)
        high, low = round(max(open_price, close) * 1.004, 2), round(min(open_price, close) * 0.996, 2)
        rows.append((open_price, high, low, close, float(rng.integers(1e5, 1e6)), dividend, split))
    index = pd.bdate_range("2023-01-02", periods=ROW_COUNT, name="date")
    bars = pd.DataFrame(rows, index, [*PRICES, "volume", "dividend", "split"])
    factors = (1 / bars["split"] - bars["dividend"] / bars["close"].shift()).fillna(1)
    return bars.assign(adj_close=bars["close"] * multiply_later_rows(factors))


def apply_splits(bars, rows=slice(None)):
    ratios = pd.Series(1.0, bars.index)
    ratios.iloc[rows] = bars["split"].iloc[rows]
    factors = multiply_later_rows(ratios)
    return bars.assign(
        **{name: bars[name] / factors for name in [*PRICES, "dividend"]}, volume=bars["volume"] * factors
    )


def read_price_file(path):
    (table,) = read_price_tables(path).tables.values()
    return parse_price_table(table, path.stem.upper())


def read_frame(frame, ticker="ACME", **options):
    path = Path(f"{ticker}.csv")
    frame.round(6).to_csv(path, **options)
    return read_price_file(path)


def assert_same_bars(actual, expected, columns=None):
    assert actual.index.tolist() == expected.index.tolist()
    for name in columns or expected.columns:
        np.testing.assert_allclose(actual[name], expected[name], rtol=2e-4, atol=1e-5, err_msg=name)


def write_yfinance_default(traded):
    bars = apply_splits(traded)
    bars[PRICES] = bars[PRICES].mul(bars["adj_close"] / bars["close"], axis=0)
    bars["split"] = bars["split"].replace(1, 0)
    return bars.drop(columns="adj_close").rename(columns={"dividend": "Dividends", "split": "Stock Splits"})


CONVENTIONS = {
    "as traded": lambda traded: traded,
    "as traded without adj_close": lambda traded: traded.drop(columns="adj_close"),
    "as traded without split": lambda traded: traded.drop(columns="split"),
    "adj_close copied from close": lambda traded: traded.assign(adj_close=traded["close"]),
    "inverted ratios": lambda traded: traded.assign(split=1 / traded["split"]).drop(columns="adj_close"),
    "split-adjusted": apply_splits,
    "split-adjusted without adj_close": lambda traded: apply_splits(traded).drop(columns="adj_close"),
    "only the first split applied": lambda traded: apply_splits(traded, slice(80)),
    "only the last split applied": lambda traded: apply_splits(traded, slice(80, None)).drop(columns="adj_close"),
    "as-traded dividends": lambda traded: apply_splits(traded).assign(dividend=traded["dividend"]),
    "dividends in hundredths": lambda traded: traded.assign(dividend=traded["dividend"] * 100),
    "dividends in hundreds": lambda traded: traded.assign(dividend=traded["dividend"] / 100),
    "dividends in another currency": lambda traded: traded.assign(dividend=traded["dividend"] * 1.27),
    "dividends on payment dates": lambda traded: traded.assign(dividend=traded["dividend"].shift(7, fill_value=0)),
    "yfinance default": write_yfinance_default,
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_convention_gives_same_bars(convention, seed):
    rng = np.random.default_rng(seed)
    splits = zip((50, 110), rng.choice([2, 3, 4, 1.5, 1.25, 0.1, 0.2], 2), strict=True)
    traded = generate_traded_bars(seed, splits, [(row, rng.uniform(0.008, 0.03)) for row in (20, 75, 135)])
    frame = CONVENTIONS[convention](traded).iloc[:: rng.choice([1, -1])]
    options = [{}, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}, {"sep": "\t"}][seed % 3]
    assert_same_bars(read_frame(frame, **options).bars, apply_splits(traded))


@pytest.mark.parametrize(
    "columns", [["open"], ["open", "low"], ["high"], ["close"], ["adj_close"], [*PRICES, "adj_close"]]
)
@pytest.mark.parametrize("factor", [0.01, 100])
def test_rescales_cells_in_another_unit(columns, factor):
    expected = generate_traded_bars(1)
    frame = expected.copy()
    frame.loc[frame.index[[30, 31, 90]], columns] *= factor
    price_file = read_frame(frame)
    assert_same_bars(price_file.bars, expected)
    assert price_file.repairs[0].startswith("3 rows from 2023-02-13 to 2023-05-08")


def test_converts_pence_dividends_without_adjusted_close():
    expected = generate_traded_bars(1, yields=[(40, 0.02), (100, 0.004)])
    frame = expected.assign(dividend=expected["dividend"] * 100).drop(columns="adj_close")
    assert_same_bars(read_frame(frame, "ACME.L").bars, expected)


@pytest.mark.parametrize("size", [0.2, 0.25, 1 / 3, 0.34, 0.5, 0.505, 0.75])
def test_special_dividend_is_not_split(size):
    expected = generate_traded_bars(2, yields=[(60, size)])
    for frame in (expected, expected.drop(columns="split"), expected.drop(columns="adj_close")):
        assert_same_bars(read_frame(frame).bars, expected)


@pytest.mark.parametrize("size", [0.249, 0.34, 0.505])
def test_unlisted_distribution_near_split_ratio_is_not_split(size):
    expected = generate_traded_bars(2, yields=[(60, size)])
    assert_same_bars(read_frame(expected.drop(columns=["split", "dividend"])).bars, expected, ["close", "split"])
    assert_same_bars(read_frame(expected.assign(dividend=0)).bars, expected)


def test_crash_is_not_split():
    expected = generate_traded_bars(2)
    expected.loc[expected.index[60:], [*PRICES, "adj_close"]] /= 2
    assert_same_bars(read_frame(expected).bars, expected)


@pytest.mark.parametrize("omitted", [["split"], ["split", "dividend"]])
def test_finds_split_on_ex_dividend_date(omitted):
    traded = generate_traded_bars(3, [(60, 2)], [(10, 0.01), (60, 0.01), (120, 0.01)])
    assert_same_bars(read_frame(traded.drop(columns=omitted)).bars, apply_splits(traded), ["close", "split"])


@pytest.mark.parametrize("shift", [-1, 2])
def test_moves_misdated_split(shift):
    traded = generate_traded_bars(3, [(60, 4)])
    frame = traded.assign(split=traded["split"].shift(shift))
    for columns in ([], ["adj_close"]):
        assert_same_bars(read_frame(frame.drop(columns=columns)).bars, apply_splits(traded))


def test_keeps_split_of_row_without_close():
    traded = generate_traded_bars(3, [(60, 4)]).drop(columns="adj_close")
    frame = traded.assign(split=1.0)
    frame.loc[pd.Timestamp("2023-03-25"), "split"] = 4
    assert_same_bars(read_frame(frame).bars, apply_splits(traded))


def test_adds_dividend_missing_from_adjusted_close():
    expected = generate_traded_bars(4, yields=[(30, 0.02), (120, 0.01)])
    frame = expected.copy()
    frame.loc[frame.index[:120], "adj_close"] /= 1 - expected["dividend"].iloc[120] / expected["close"].iloc[119]
    assert_same_bars(read_frame(frame).bars, expected)


def test_adjusted_close_alone_includes_dividends():
    expected = generate_traded_bars(4, yields=[(30, 0.004), (120, 0.004)])
    assert_same_bars(read_frame(expected[["adj_close", "dividend"]].round(2)).bars, expected, ["close", "adj_close"])


def test_ignores_traded_range_beside_adjusted_close():
    bars = read_frame(generate_traded_bars(4, yields=[(120, 0.04)]).drop(columns=["close", "dividend"])).bars
    assert bars["open"].notna().tolist() == [False] * 120 + [True] * 40


def test_ignores_open_far_from_other_prices():
    frame = generate_traded_bars(4)
    frame.loc[frame.index[50], ["open", "low"]] /= 10
    assert read_frame(frame).bars.iloc[50][PRICES].isna().tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("column", "value", "omitted", "message"),
    [
        ("close", 900, ["adj_close"], "outside the day's range"),
        ("close", 900, ["high", "low"], "contradicts the adjusted close"),
        ("dividend", 150, ["adj_close"], "the price does not fall by it"),
        ("dividend", -1, [], "is negative"),
        ("volume", -1, [], "is negative"),
        ("split", -2, [], "is negative"),
    ],
)
def test_conflict_names_line(column, value, omitted, message):
    frame = generate_traded_bars(5).drop(columns=omitted)
    frame.loc[frame.index[50], column] = value
    with pytest.raises(InputError, match=rf"ACME\.csv, line 52: {column} .*{message}"):
        read_frame(frame)


def test_rejects_split_that_prices_contradict():
    frame = generate_traded_bars(5, [(50, 2)]).drop(columns="adj_close")
    with pytest.raises(InputError, match=r"line 52: split .* on 2023-03-13 does not fit the price"):
        read_frame(frame.assign(split=frame["split"].replace(2, 4)))


def test_rejects_jump_in_adjusted_close_only():
    frame = generate_traded_bars(5)
    frame.loc[frame.index[:50], "adj_close"] /= 2
    with pytest.raises(InputError, match=r"line 52: adj_close .*no split or dividend explains"):
        read_frame(frame)


def read_text(text, ticker):
    path = Path(f"{ticker}.csv")
    path.write_text(text, encoding="utf-8")
    return read_price_file(path)


@pytest.mark.parametrize(
    ("ticker", "text", "currency", "closes"),
    [
        ("A.L", "Date,Close\n2024-02-12,510", "GBp", [510]),
        ("A.L", "Date,Close\n2024-02-12,£5.10", "GBP", [5.1]),
        ("A.L", "Date,Close (EUR)\n2024-02-12,5.10", "EUR", [5.1]),
        ("A", "Date,Close,Currency\n2024-02-12,510,GBX", "GBp", [510]),
        ("A.TO", "Date,Close\n2024-02-12,$5.10", "CAD", [5.1]),
        ("A.L", "Date,Close,Currency\n2024-02-12,510,GBp\n2024-02-13,5.25,GBP", "GBp", [510, 525]),
        ("A.T", "Date,Close\n2024-02-12,998\n2024-02-13,1.004", "JPY", [998, 1004]),
    ],
)
def test_reads_stated_currency(ticker, text, currency, closes):
    price_file = read_text(text, ticker)
    assert (price_file.exchange.currency, price_file.bars["close"].tolist()) == (currency, closes)


def test_rejects_several_currencies():
    with pytest.raises(InputError, match='line 3: Currency "EUR" follows rows in USD'):
        read_text("Date,Close,Currency\n2024-02-12,5,USD\n2024-02-13,5,EUR", "A")


def test_reads_volume_unit():
    assert read_text("Date,Close,Volume (000s)\n2024-02-12,5,12", "A").bars["volume"].tolist() == [12_000]


@pytest.mark.parametrize(
    ("heading", "first_timestamp", "first_close"),
    [
        ("open_time", "2024-02-01 00:00Z", "2024-02-01 23:59:59"),
        ("close_time", "2024-02-01 23:59:59Z", "2024-02-01 23:59:59"),
        ("close_time", "2024-02-02 00:00Z", "2024-02-01 23:59:59"),
        ("time", "2024-02-01 16:00Z", "2024-02-02 16:00"),
        ("time", "2024-02-02 00:00+08:00", "2024-02-02 16:00"),
    ],
)
def test_dates_candle_by_its_end(heading, first_timestamp, first_close):
    frame = pd.DataFrame({"close": np.arange(100, 130)}, pd.date_range(first_timestamp, periods=30, name=heading))
    price_file = read_frame(frame, "ETHEUR")
    exchange = price_file.exchange
    assert exchange.get_close_time(price_file.bars.index[0].date()) == datetime.fromisoformat(f"{first_close}Z")
    assert (exchange.sessions_per_year, exchange.currency) == (365, "EUR")


def test_drops_forward_filled_weekends():
    expected = generate_traded_bars(6)
    price_file = read_frame(expected.asfreq("D").ffill())
    assert_same_bars(price_file.bars, expected)
    assert price_file.exchange.sessions_per_year == 252


@pytest.mark.parametrize(
    ("ticker", "text"),
    [
        ("600519", "Date,Close,Currency\n2024-03-05,5,CNY"),
        ("600519.ZZ", "Date,Close\n2024-03-05 00:00:00+08:00,5"),
        ("SH600519", "Date,Close\n2024-03-05,5"),
        ("600519.XSHG", "Date,Close\n2024-03-05,5"),
    ],
)
def test_finds_market_without_yahoo_suffix(ticker, text):
    close_time = datetime(2024, 3, 5, 7, tzinfo=UTC)
    assert read_text(text, ticker).exchange.get_close_time(close_time.date()) == close_time


def test_alternative_suffix_has_same_exchange():
    assert get_exchange("609998.SH") == get_exchange("609998.SS")
