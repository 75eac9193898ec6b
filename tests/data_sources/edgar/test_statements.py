"""The selection of revenue and debt, and the checks between figures."""

import random

import pytest

from tests.support.edgar import build_company_facts, create_flat_stock, find_row, parse_utc
from tradingagents.data_sources.edgar.statements import build_statements
from tradingagents.data_sources.edgar.xbrl import parse_entries
from tradingagents.domain.market import Fact
from tradingagents.market_data.fundamentals import build_fundamentals

ANNUAL = {"accn": "k-1", "form": "10-K", "filed": "2024-02-09"}
THIRD_QUARTER = {"accn": "q-3", "form": "10-Q", "filed": "2023-11-03"}
CONTRACT = "RevenueFromContractWithCustomerExcludingAssessedTax"
LEASE = "OperatingLeaseLeaseIncome"


def build_annual_statement(flows, balances=None, extra_rows=()):
    rows = [(ANNUAL, tag, "2023-01-01", "2023-12-31", value) for tag, value in ({"NetIncomeLoss": 1} | flows).items()]
    rows += [(ANNUAL, tag, None, "2023-12-31", value) for tag, value in (balances or {}).items()]
    return build_statements(parse_entries(build_company_facts(*rows, *extra_rows)))["k-1"]


@pytest.mark.parametrize(
    ("flows", "expected"),
    [
        ({"Revenues": 12, CONTRACT: 100}, 100),
        ({"Revenues": 95, CONTRACT: 100}, 95),
        ({"Revenues": 130, CONTRACT: 100, "GrossProfit": 40, "CostOfRevenue": 60}, 100),
        ({"Revenues": 12, "GrossProfit": 40, "CostOfRevenue": 60}, None),
        ({"InterestIncomeExpenseNet": 70, "NoninterestIncome": 30, CONTRACT: 20, "Revenues": 160}, 100),
        ({"InterestIncomeExpenseNet": 70, CONTRACT: 20}, None),
        ({"InterestIncomeExpenseNet": -3, CONTRACT: 100}, 100),
        ({"PremiumsEarnedNet": 80, CONTRACT: 5}, None),
        ({"PremiumsEarnedNet": 80, CONTRACT: 5, "Revenues": 100}, 100),
        ({LEASE: 95, CONTRACT: 5}, 100),
        ({LEASE: 40, CONTRACT: 100}, None),
        ({LEASE: 2}, None),
        ({"RevenueFromSaleOfGoods": 60, "RevenueFromRenderingOfServices": 40}, 100),
        ({"Revenues": 230, "RevenuesNetOfInterestExpense": 100}, 100),
        ({"Revenues": -5}, None),
    ],
)
def test_revenue_is_total_or_omitted(flows, expected):
    assert build_annual_statement(flows, {"Assets": 1000}).amounts.get("revenue_year") == expected


def test_small_component_under_either_tag_never_replaces_revenue():
    generator = random.Random(7)
    tags = ["Revenues", CONTRACT]
    for _ in range(50):
        total = generator.randrange(1000, 10**9)
        total_tag, component_tag = generator.sample(tags, 2)
        flows = {total_tag: total, component_tag: int(total * generator.uniform(0, 0.7))}
        assert build_annual_statement(flows).amounts["revenue_year"] == total


@pytest.mark.parametrize(("nine_months", "expected"), [(70, 30), (120, None)])
def test_derives_quarter_that_is_tagged_with_annual_amount(nine_months, expected):
    rows = [
        (ANNUAL, "Revenues", "2023-10-01", "2023-12-31", 100),
        (THIRD_QUARTER, CONTRACT, "2023-01-01", "2023-09-30", nine_months),
    ]
    assert build_annual_statement({CONTRACT: 100}, extra_rows=rows).amounts.get("revenue") == expected


@pytest.mark.parametrize(
    ("balances", "expected"),
    [
        ({"DebtAndCapitalLeaseObligations": 80, "NotesPayable": 77}, "debt 80."),
        ({"NotesPayable": 77}, "debt at least 77."),
        ({"LongTermDebt": 5, "SecuredDebt": 30, "UnsecuredDebt": 40}, "debt at least 70."),
        ({"LongTermDebt": 500, "Liabilities": 100}, "debt unavailable."),
    ],
)
def test_analyst_reads_debt_as_total_lower_bound_or_unavailable(balances, expected):
    figures = build_annual_statement({}, balances).to_figures()
    fact = Fact("statement", parse_utc("2024-02-10"), "", "", "", "10-K", figures=figures)
    stock = create_flat_stock("ACME", 10)
    texts = [section.text for section in build_fundamentals([fact], stock, find_row(stock, "2024-03-01"))]
    assert expected in texts
    assert "revenue unavailable, net income 1." in texts
