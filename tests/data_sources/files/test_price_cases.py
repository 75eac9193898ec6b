"""Synthetic files with the faults of real exports, through the commands whose results they affect."""

import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("price_cases")


@pytest.fixture
def run_json(run):
    return lambda *arguments: run(*arguments, "--json").json


def install_case(data, case, ticker):
    shutil.copy(CASES / f"{case}.csv", data / "prices" / f"{ticker}.csv")


@pytest.mark.parametrize(
    ("case", "ticker", "start", "end", "metric", "expected"),
    [
        ("dividend-counted-twice", "ACME", "2023-03-01", "2023-12-29", "total_return", -0.1019),
        ("dividend-in-wrong-unit", "BRIK.L", "2023-03-01", "2023-10-31", "total_return", -0.0163),
        ("special-dividend-taken-for-split", "PAYO", "2023-03-01", "2023-06-30", "total_return", -0.0244),
        ("open-100x-off", "PENY.L", "2023-04-03", "2023-06-30", "total_return", -0.0977),
        ("seven-day-file-annualised-at-252", "ETHUSDT", "2023-03-01", "2023-09-30", "volatility", 0.5467),
    ],
)
def test_buy_and_hold_metric(data, run_json, case, ticker, start, end, metric, expected):
    install_case(data, case, ticker)
    options = ["--policy", "buy-and-hold", "--cost-bps", "0", "--provider", "rules", "-y"]
    report = run_json("backtest", ticker, "--start", start, "--end", end, *options)
    assert report["policies"]["buy-and-hold"][metric] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(
    ("case", "ticker", "key", "expected"),
    [
        ("bar-dated-before-it-closed", "BNB-USDT", "close", 370.3),
        ("london-file-called-pence", "WRLD.L", "currency", "USD"),
    ],
)
def test_analysis_field(data, run_json, case, ticker, key, expected):
    install_case(data, case, ticker)
    assert (
        run_json("analyze", ticker, "--date", "2023-05-17", "--provider", "rules", "--depth", "quick")[key] == expected
    )


def test_alternative_suffix_hides_evening_news(data, run_json):
    install_case(data, "china-suffix-sees-evening-news", "609998.SH")
    shutil.copy(CASES / "china-suffix-sees-evening-news.jsonl", data / "news" / "609998.SH.jsonl")
    records = [
        run_json("analyze", "609998.SH", "--date", day, "--provider", "rules", "--depth", "quick")["record"]
        for day in ("2023-05-17", "2023-05-18")
    ]
    assert ["LATEWORD" in Path(record).read_text(encoding="utf-8") for record in records] == [False, True]


def test_percent_column_resolves_decimal_mark(run_json):
    assert run_json("data", "check", str(CASES / "dot-thousands-read-as-decimals.csv"))["last_close"] == 135146
