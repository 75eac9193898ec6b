from dataclasses import replace
from datetime import date, timedelta

import pytest

from tests.support.edgar import create_flat_stock, find_row, parse_utc
from tradingagents.domain.market import Fact
from tradingagents.market_data.fundamentals import build_fundamentals
from tradingagents.market_data.statement import Statement

AMOUNTS = {
    "revenue": 120e6,
    "revenue_before": 100e6,
    "revenue_year": 400e6,
    "cost_of_revenue_year": 100e6,
    "net_income_year": 50e6,
    "operating_cash_flow_year": 70e6,
    "capital_spending_year": 30e6,
    "debt": 100e6,
    "equity": 200e6,
    "eps": 2.0,
    "shares": 10e6,
}


def create_filing(end="2024-03-31", form="10-Q", currency="USD", count_offset_days=20, **changes):
    """Return a statement fact that is filed 30 days after its period ends."""
    period_end = date.fromisoformat(end)
    dates = {"period_end": period_end, "filed": period_end + timedelta(30)}
    dates["shares"] = period_end + timedelta(count_offset_days)
    if "public_float" in changes:
        dates["public_float"] = period_end - timedelta(180)
    figures = Statement(form, currency, AMOUNTS | changes, dates).to_figures()
    return Fact("statement", parse_utc(str(dates["filed"])), "", "", "test", form, figures=figures)


def render_fundamentals(filings, stock, day="2024-06-14"):
    return "\n".join(f"{fact.title}: {fact.text}" for fact in build_fundamentals(filings, stock, find_row(stock, day)))


def test_reports_growth_margins_cash_flow_leverage_and_valuation():
    text = render_fundamentals([create_filing()], create_flat_stock("ACME", 100))
    assert "revenue 120.00M (+20.0% on the year)" in text
    assert "gross margin 75.0%, net margin 12.5%" in text
    assert "free cash flow 40.00M" in text
    assert "debt to equity 0.50" in text
    assert "market value USD 1.00B, trailing P/E 20.00, price to sales 2.50, price to book 5.00" in text


def test_returns_no_facts_without_statements():
    stock = create_flat_stock("ACME", 100)
    assert build_fundamentals([], stock, 100) == ()
    assert build_fundamentals([replace(create_filing(), figures={"revenue": 1.0})], stock, 100) == ()


def test_ignores_split_after_cutoff():
    assert render_fundamentals(
        [create_filing()], create_flat_stock("ACME", 25, {"2024-06-17": 4})
    ) == render_fundamentals([create_filing()], create_flat_stock("ACME", 100))


@pytest.mark.parametrize(("ratio", "eps"), [(4, "0.50"), (0.1, "20.00"), (1.5, "1.33")])
def test_split_since_filing_preserves_market_value(ratio, eps):
    text = render_fundamentals([create_filing()], create_flat_stock("ACME", 100 / ratio, {"2024-06-14": ratio}))
    assert "market value USD 1.00B" in text
    assert f"diluted EPS {eps}" in text


@pytest.mark.parametrize("shares", [10e6, 40e6])
def test_previous_filing_disambiguates_split_between_count_and_filing(shares):
    stock = create_flat_stock("ACME", 25, {"2024-04-24": 4})
    assert "market value USD 1.00B" in render_fundamentals(
        [create_filing("2023-12-31"), create_filing(shares=shares)], stock
    )


@pytest.mark.parametrize(
    ("filings", "ticker", "splits", "reason"),
    [
        ([create_filing(currency="EUR")], "ACME", {}, "in EUR"),
        ([create_filing(form="20-F")], "ACME", {}, "depositary receipts"),
        ([create_filing("2023-03-31")], "ACME", {}, "too old"),
        ([create_filing(count_offset_days=0)], "ACME-B", {}, "class of shares"),
        ([create_filing()], "ACME-PA", {}, "class of shares"),
        ([create_filing()], "ACME", {"2024-04-24": 4}, "recent split"),
        ([create_filing()], "ACME", {"2024-06-03": 1.281}, "spin-off"),
        ([create_filing("2023-12-31"), create_filing(shares=40e6)], "ACME", {}, "jumped"),
        ([create_filing("2023-12-31", "10-K", public_float=4e9), create_filing()], "ACME", {}, "public float"),
        ([create_filing("2023-12-31", "10-K", public_float=1e8), create_filing()], "ACME", {}, "public float"),
    ],
)
def test_omits_valuation_when_share_basis_is_uncertain(filings, ticker, splits, reason):
    text = render_fundamentals(filings, create_flat_stock(ticker, 100, splits))
    assert reason in text.splitlines()[-1]
    assert "market value" not in text
    assert "revenue 120.00M" in text


def test_omits_ratios_for_losses_and_negative_equity():
    text = render_fundamentals(
        [create_filing(net_income_year=-5e6, net_income_year_before=-10e6, equity=-1e6)], create_flat_stock("ACME", 100)
    )
    assert "net income -5.00M (-10.00M a year before)" in text
    assert "no P/E, after a loss" in text
    assert "price to book" not in text
    assert "debt to equity" not in text
