"""The EDGAR client on the recorded responses in the directory VENDOR_RECORDINGS."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.edgar import FakeSec, create_flat_stock, find_row, get_known_facts, parse_utc
from tests.support.server import serve_http
from tradingagents.data_sources.edgar.form4 import parse_form4
from tradingagents.data_sources.edgar.statements import build_statements
from tradingagents.data_sources.edgar.xbrl import parse_entries
from tradingagents.domain.market import Fact
from tradingagents.market_data.fundamentals import build_fundamentals

RECORDINGS = Path(os.environ.get("VENDOR_RECORDINGS", "")).absolute() / "sec"
CASES = RECORDINGS.parents[2] / "cases" / "vendor"
CIKS = {"AAPL": 320193, "GOOGL": 1652044, "LPA": 1997711, "NVDA": 1045810, "SNOW": 1640147, "TSLA": 1318605}
NO_FILINGS = {"filings": {"recent": {"accessionNumber": [], "form": [], "filingDate": []}}}

pytestmark = pytest.mark.skipif(not os.environ.get("VENDOR_RECORDINGS"), reason="VENDOR_RECORDINGS is not set")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    sec = FakeSec(tmp_path_factory.mktemp("cache"))
    files = {
        "/files/company_tickers.json": "company_tickers.json",
        "/submissions/CIK0001318605-submissions-001.json": "submissions_TSLA_page001.json",
    }
    for ticker, cik in CIKS.items():
        sec.responses[f"/submissions/CIK{cik:010}.json"] = NO_FILINGS
        sec.responses[f"/submissions/CIK{cik:010}-submissions-001.json"] = NO_FILINGS["filings"]["recent"]
        files[f"/submissions/CIK{cik:010}.json"] = f"submissions_{ticker}.json"
        files[f"/api/xbrl/companyfacts/CIK{cik:010}.json"] = f"companyfacts_{ticker}*.json"
    sec.responses |= {path: file.read_bytes() for path, name in files.items() for file in RECORDINGS.glob(name)}
    with serve_http(sec) as sec.url, closing(sec):
        yield sec.create_sources()


def test_apple_quarter_is_unknown_before_filing_date(sources):
    before = get_known_facts(sources["statement"], "AAPL", "2024-08-02T03:59")
    assert before[-1].figures["period_end_date"] == 20240330
    assert not any(85_777e6 in fact.figures.values() for fact in before)
    after = get_known_facts(sources["statement"], "AAPL", "2024-08-02T20:00")[-1]
    assert (after.figures["period_end_date"], after.figures["revenue"]) == (20240629, 85_777e6)


def test_apple_restated_year_retains_first_filed_value(sources):
    """Its 2009 revenue was 36,537M, until an amendment in January 2010 made it 42,905M."""
    facts = get_known_facts(sources["statement"], "AAPL", "2011-01-03")
    first, second = (fact.figures for fact in facts if fact.form == "10-K")
    assert (first["revenue_year"], second["revenue_year_before"]) == (36_537e6, 42_905e6)


@pytest.mark.parametrize(
    ("ticker", "day", "expected"),
    [
        ("AAPL", "2023-11-06", {"revenue": 89_498e6, "revenue_year": 383_285e6, "debt": 111_088e6}),
        ("NVDA", "2024-09-03", {"revenue": 30_040e6, "revenue_year": 96_307e6, "operating_cash_flow": 14_488e6}),
        ("GOOGL", "2025-02-10", {"revenue": 96_469e6, "net_income_year": 100_118e6, "shares": 12_211e6}),
        ("SNOW", "2025-06-02", {"revenue": 1_042_074e3, "revenue_before": 828_709e3, "eps": -1.29}),
        ("LPA", "2025-06-02", {"revenue_year": 43_862_372, "net_income_year": -29_285_428, "currency_USD": 1}),
    ],
)
def test_figures_match_reported_values(sources, ticker, day, expected):
    figures = get_known_facts(sources["statement"], ticker, day)[-1].figures
    assert {name: figures[name] for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("ticker", "day", "close", "splits", "expected"),
    [
        ("AAPL", "2020-08-31", 129, {"2020-08-31": 4}, "USD 2.21T"),
        ("NVDA", "2024-06-07", 121, {"2021-07-20": 4, "2024-06-10": 10}, "USD 2.98T"),
        ("NVDA", "2024-06-10", 121, {"2021-07-20": 4, "2024-06-10": 10}, "USD 2.98T"),
        ("NVDA", "2020-06-01", 8.8, {}, "public float"),
        ("GOOGL", "2022-07-28", 114, {"2022-07-18": 20}, "USD 1.49T"),
        ("SNOW", "2025-06-02", 170, {}, "USD 56.73B"),
        ("LPA", "2025-06-02", 7, {}, "depositary receipts"),
    ],
)
def test_valuation_accounts_for_splits(sources, ticker, day, close, splits, expected):
    stock = create_flat_stock(ticker, close, splits)
    facts = build_fundamentals(
        get_known_facts(sources["statement"], ticker, f"{day}T20:00"), stock, find_row(stock, day)
    )
    assert expected in facts[-1].text
    assert sum(len(fact.title + fact.text) for fact in facts) < 2000


@pytest.mark.parametrize(("ticker", "day"), [("AAPL", "2025-07-31"), ("NVDA", "2025-08-27"), ("TSLA", "2017-11-01")])
def test_after_hours_release_is_unknown_at_close_in_either_time_zone(sources, ticker, day):
    facts = get_known_facts(sources["filing"], ticker, "2026-01-01" if ticker != "TSLA" else "2018-01-01")
    (release,) = (fact for fact in facts if fact.form == "EARNINGS" and day in fact.title)
    assert 0 < (release.known_at - parse_utc(f"{day}T20:00")).total_seconds() < 6 * 3600


def test_tesla_delivery_reports_are_not_earnings(sources):
    facts = get_known_facts(sources["filing"], "TSLA", "2026-02-01")
    assert [fact.title[-10:] for fact in facts if fact.form == "EARNINGS"] == [
        "2025-01-29",
        "2025-04-22",
        "2025-07-23",
        "2025-10-22",
        "2026-01-28",
    ]


@pytest.mark.parametrize(
    ("ticker", "period_end", "name", "expected_billions"),
    [
        ("GIS", "2021-05-30", "revenue_year", 18.127),
        ("ORCL", "2021-05-31", "revenue", 11.227),
        ("HBAN", "2020-12-31", "revenue_year", 4.815),
        ("NTRS", "2021-03-31", "revenue", 1.583),
        ("TFC", "2020-12-31", "revenue_year", 22.705),
        ("EQR", "2020-12-31", "revenue_year", 2.572),
        ("NVS", "2020-12-31", "revenue_year", 48.659),
        ("AFL", "2020-12-31", "debt", 7.899),
        ("O", "2020-12-31", "debt", 8.268),
    ],
)
def test_figures_match_filings_across_industries(ticker, period_end, name, expected_billions):
    statements = build_statements(parse_entries(json.loads((CASES / f"companyfacts_{ticker}.json").read_bytes())))
    (amounts,) = (statement.amounts for statement in statements.values() if str(statement.period_end) == period_end)
    assert round(amounts[name] / 1e9, 3) == expected_billions


def test_apple_sale_is_planned_according_to_footnote():
    xml = (CASES / "form4_AAPL_10b5-1_in_footnote.xml").read_bytes()
    fact = parse_form4(xml, Fact("insider", parse_utc("2022-01-01"), "", "", ""), CIKS["AAPL"])
    assert fact is not None
    assert "Under a trading plan" in fact.text
