from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pytest

from tests.support.edgar import CONTACT, FakeSec, build_columns, build_company_facts, get_known_facts, parse_utc
from tests.support.server import Response, serve_http
from tradingagents.data_sources.edgar import sources as edgar
from tradingagents.data_sources.edgar.filings import compute_publication_time
from tradingagents.data_sources.edgar.statements import build_statements
from tradingagents.data_sources.edgar.xbrl import parse_entries
from tradingagents.data_sources.errors import NotConfiguredError
from tradingagents.domain.errors import UnavailableError

TICKERS = "/files/company_tickers.json"
SUBMISSIONS = "/submissions/CIK0000000042.json"
OLDER = "CIK0000000042-submissions-001.json"
FACTS = "/api/xbrl/companyfacts/CIK0000000042.json"
FORM4 = "/Archives/edgar/data/42/f1/form4.xml"
HEADERS = "/Archives/edgar/data/42/e1/e-1-index-headers.html"
KINDS = ["filing", "statement", "insider"]
CASH_FLOW = "NetCashProvidedByUsedInOperatingActivities"

Q1 = {"accn": "q-1", "form": "10-Q", "filed": "2023-05-05"}
Q2 = {"accn": "q-2", "form": "10-Q", "filed": "2023-08-04"}
Q3 = {"accn": "q-3", "form": "10-Q", "filed": "2023-11-03"}
AMENDED = {"accn": "a-1", "form": "10-Q/A", "filed": "2023-12-15"}
YEAR = {"accn": "k-1", "form": "10-K", "filed": "2024-02-09"}
NEXT_Q2 = {"accn": "q-6", "form": "10-Q", "filed": "2024-08-02"}


def build_form4(*trades, issuer=42):
    rows = "".join(
        f"<nonDerivativeTransaction><transactionDate><value>2023-08-08</value></transactionDate>"
        f"<transactionCoding><transactionCode>{code}</transactionCode></transactionCoding><transactionAmounts>"
        f"<transactionShares><value>{shares}</value></transactionShares>"
        f"<transactionPricePerShare><value>{price}</value></transactionPricePerShare>"
        f"</transactionAmounts></nonDerivativeTransaction>"
        for code, shares, price in trades
    )
    return f"""
        <?xml version="1.0"?><ownershipDocument><issuer><issuerCik>{issuer:010}</issuerCik></issuer>
        <reportingOwner><reportingOwnerId><rptOwnerName>Example Owner</rptOwnerName></reportingOwnerId>
        <reportingOwnerRelationship><isDirector>true</isDirector><isOfficer>1</isOfficer>
        <isTenPercentOwner>0</isTenPercentOwner><officerTitle>CFO</officerTitle></reportingOwnerRelationship>
        </reportingOwner><aff10b5One>1</aff10b5One><nonDerivativeTable>{rows}</nonDerivativeTable>
        </ownershipDocument>""".encode()


@pytest.fixture
def sec(tmp_path, sleep_durations):
    fake = FakeSec(tmp_path)
    recent = build_columns(
        ("f-1", "4", "2023-08-10", "2023-08-10T18:30:00.000Z", "", "xslF345X05/form4.xml"),
        ("s-1", "S-8", "2023-08-07", "2023-08-07T10:00:00.000Z", "", "plan.htm"),
        ("q-2", "10-Q", "2023-08-04", "2023-08-03T18:04:00.000Z", "", "report.htm", "2023-07-01"),
        ("e-1", "8-K", "2023-08-03", "2023-08-03T16:30:00.000Z", "2.02,9.01", "release.htm"),
        ("c-1", "8-K", "2023-06-01", "2023-06-01T09:00:00.000Z", "4.01,5.02", "change.htm"),
    )
    pages = [{"name": OLDER, "filingFrom": "2010-01-04", "filingTo": "2019-12-31"}]
    # A fiscal year of 53 weeks, whose revenue changes its tag in the annual report.
    company_facts = build_company_facts(
        (Q1, "SalesRevenueNet", "2022-12-25", "2023-04-01", 100),
        (Q1, CASH_FLOW, "2022-12-25", "2023-04-01", 10),
        (Q2, "SalesRevenueNet", "2023-04-02", "2023-07-01", 110),
        (Q2, "SalesRevenueNet", "2022-12-25", "2023-07-01", 210),
        (Q2, CASH_FLOW, "2022-12-25", "2023-07-01", 25),
        (Q3, "SalesRevenueNet", "2022-12-25", "2023-09-30", 330),
        (AMENDED, "SalesRevenueNet", "2023-04-02", "2023-07-01", 90),
        (AMENDED, "SalesRevenueNet", "2022-12-25", "2023-09-30", 310),
        (YEAR, "Revenues", "2022-12-25", "2023-12-30", 450),
        (NEXT_Q2, "Revenues", "2024-03-31", "2024-06-29", 150),
        (NEXT_Q2, "Revenues", "2023-04-02", "2023-07-01", 90),
        (NEXT_Q2, "Revenues", "2023-12-31", "2024-06-29", 290),
        (NEXT_Q2, "Revenues", "2022-12-25", "2023-07-01", 190),
    )
    fake.responses = {
        TICKERS: {"0": {"cik_str": 42, "ticker": "ACME"}, "1": {"cik_str": 42, "ticker": "ACME-B"}},
        SUBMISSIONS: {"filings": {"recent": recent, "files": pages}},
        f"/submissions/{OLDER}": build_columns(
            ("k-0", "10-K", "2019-02-08", "2019-02-08T17:00:00.000Z", "", "old.htm")
        ),
        FACTS: company_facts,
        FORM4: build_form4(("S", 1000, 20), ("S", 500, 26), ("P", 10, 19), ("F", 7, 20)),
    }
    with serve_http(fake) as fake.url, closing(fake):
        yield fake


def test_describes_filings_and_marks_earnings_releases(sec):
    facts = get_known_facts(sec.create_sources()["filing"], "ACME", "2023-08-15")
    assert [(fact.form, fact.text) for fact in facts] == [
        ("8-K", "Reports a change of auditor; a change of directors or officers, or of their pay."),
        ("EARNINGS", "Reports results of operations."),
        ("10-Q", "For the period to 2023-07-01."),
    ]
    assert sec.request_paths == [TICKERS, SUBMISSIONS, HEADERS]


def test_after_hours_release_is_unknown_at_close(sec):
    assert [fact.form for fact in get_known_facts(sec.create_sources()["filing"], "ACME", "2023-08-03T20:00")] == [
        "8-K"
    ]


def test_fetches_older_pages_on_demand(sec):
    source = sec.create_sources()["filing"]
    get_known_facts(source, "ACME", "2023-08-15")
    assert [fact.title for fact in get_known_facts(source, "ACME", "2019-03-01")] == ["Annual report, filed 2019-02-08"]


def test_skipped_page_is_not_marked_as_covered(sec):
    assert get_known_facts(sec.create_sources()["filing"], "ACME", "2009-01-05") == []
    assert len(get_known_facts(sec.create_sources()["filing"], "ACME", "2019-03-01")) == 1


@pytest.mark.parametrize(
    ("accepted", "expected"),
    [
        ("2023-08-04T16:30:00.000Z", "2023-08-04T20:30"),
        ("2023-08-03T18:04:00.000Z", "2023-08-04T10:00"),
        ("2023-08-05T00:35:00.000Z", "2023-08-05T04:35"),
        ("2023-08-04T00:00:00.000Z", "2023-08-05T04:00"),
        ("2023-08-04T04:00:00.000Z", "2023-08-05T04:00"),
        ("", "2023-08-05T04:00"),
    ],
)
def test_acceptance_time_is_read_as_later_instant(accepted, expected):
    assert compute_publication_time(date(2023, 8, 4), accepted) == parse_utc(expected)


def test_deduplicates_filing_whose_acceptance_time_changes(sec):
    get_known_facts(sec.create_sources()["filing"], "ACME", "2023-08-15")
    sec.responses[SUBMISSIONS]["filings"]["recent"]["acceptanceDateTime"][3] = "2023-08-03T20:30:00.000Z"
    get_known_facts(sec.create_sources()["filing"], "ACME", "2019-03-01")
    assert [fact.form for fact in get_known_facts(sec.create_sources()["filing"], "ACME", "2023-08-15")].count(
        "EARNINGS"
    ) == 1


def test_statement_is_unknown_before_publication(sec):
    source = sec.create_sources()["statement"]
    assert [fact.figures["revenue"] for fact in get_known_facts(source, "ACME", "2023-08-04T09:59")] == [100]
    assert [fact.figures["revenue"] for fact in get_known_facts(source, "ACME", "2023-08-04T10:00")] == [100, 110]


def test_restatement_affects_only_later_filings(sec):
    first, june, september, annual, next_june = get_known_facts(sec.create_sources()["statement"], "ACME", "2024-09-02")
    assert first.known_at == parse_utc("2023-05-06T04:00")
    assert (june.figures["revenue"], september.figures["revenue"]) == (110, 120)
    assert annual.figures["revenue"] == 450 - 310
    assert next_june.figures["revenue_before"] == 90


def test_derives_quarters_and_years_from_year_to_date(sec):
    facts = get_known_facts(sec.create_sources()["statement"], "ACME", "2024-09-02")
    assert facts[1].figures["operating_cash_flow"] == 15
    assert "revenue_year" not in facts[1].figures
    assert facts[-1].figures["revenue_year"] == 450 + 290 - 190


def test_ifrs_statement_uses_reporting_currency():
    filing = YEAR | {"form": "20-F"}
    body = build_company_facts(
        (filing, "Revenue", "2023-01-01", "2023-12-31", 30),
        (filing, "Revenue", "2023-01-01", "2023-12-31", 900, "TWD"),
        (filing, "Revenue", "2022-01-01", "2022-12-31", 800, "TWD"),
        (filing, "Borrowings", None, "2023-12-31", 70, "TWD"),
        taxonomy="ifrs-full",
    )
    statement = build_statements(parse_entries(body))["k-1"]
    assert statement.currency == "TWD"
    assert statement.amounts == {"revenue_year": 900, "revenue_year_before": 800, "debt": 70}


@pytest.mark.parametrize(("cover_counts", "expected"), [([980], 980), ([], 1000), ([600], 1000), ([900, 80], 1000)])
def test_ignores_count_of_single_share_class(cover_counts, expected):
    body = build_company_facts(
        (YEAR, "Revenues", "2023-01-01", "2023-12-31", 30),
        (YEAR, "WeightedAverageNumberOfSharesOutstandingBasic", "2023-01-01", "2023-12-31", 1000, "shares"),
        *((YEAR, "EntityCommonStockSharesOutstanding", None, "2024-02-01", count, "shares") for count in cover_counts),
    )
    assert build_statements(parse_entries(body))["k-1"].amounts["shares"] == expected


def test_parses_form4_owner_and_trades(sec):
    (fact,) = get_known_facts(sec.create_sources()["insider"], "ACME", "2023-08-15")
    assert fact.title == "Example Owner (CFO, director)"
    assert "Sold 1,500 shares for USD 33.00K on 2023-08-08. Under a trading plan" in fact.text
    assert fact.figures == {"shares_bought": 10, "value_bought": 190, "shares_sold": 1500, "value_sold": 33000}


@pytest.mark.parametrize(
    ("response", "texts"),
    [
        (build_form4(("A", 5, 0)), ["No open-market trade. Reports an award."]),
        (build_form4(("P", 5, 10), issuer=7), []),
        (Response(b"", 404), ["Its contents were not read."]),
    ],
    ids=["award", "another issuer", "withdrawn"],
)
def test_parses_forms_without_open_market_trade(sec, response, texts):
    sec.responses[FORM4] = response
    assert [fact.text for fact in get_known_facts(sec.create_sources()["insider"], "ACME", "2023-08-15")] == texts


def test_download_limit_applies_per_range(sec, monkeypatch):
    monkeypatch.setattr(edgar, "MAX_INSIDER_FORMS", 2)
    days = range(1, 5)
    rows = [(f"f-{day}", "4", f"2023-08-0{day}", f"2023-08-0{day}T12:00:00Z", "", "form4.xml") for day in days]
    sec.responses[SUBMISSIONS] = {"filings": {"recent": build_columns(*rows)}}
    sec.responses |= {FORM4.replace("f1", f"f{day}"): build_form4(("S", day, 1)) for day in days}

    def list_shares_sold(instant):
        return [
            fact.figures.get("shares_sold")
            for fact in get_known_facts(sec.create_sources()["insider"], "ACME", instant)
        ]

    assert list_shares_sold("2023-08-15") == [None, None, 3, 4]
    assert sum(path.endswith(".xml") for path in sec.request_paths) == 2
    assert list_shares_sold("2023-08-03") == [1, 2]
    assert list_shares_sold("2023-08-15") == [None, None, 3, 4]


def test_sources_share_downloads_and_rerun_sends_no_request(sec):
    def fetch_all_kinds():
        with ThreadPoolExecutor() as pool:
            return list(
                pool.map(lambda source: get_known_facts(source, "ACME.B", "2023-08-15"), sec.create_sources().values())
            )

    first = fetch_all_kinds()
    assert all(first)
    assert fetch_all_kinds() == first
    assert sorted(sec.request_paths) == sorted([TICKERS, SUBMISSIONS, FACTS, FORM4, HEADERS])
    assert all(CONTACT in request.headers["user-agent"] for request in sec.requests)


@pytest.mark.parametrize("kind", KINDS)
def test_sends_no_request_without_contact(sec, kind):
    with pytest.raises(NotConfiguredError, match="set TRADINGAGENTS_SEC_CONTACT to your email address"):
        get_known_facts(sec.create_sources(contact=None)[kind], "ACME", "2023-08-15")
    assert sec.request_paths == []


@pytest.mark.parametrize("ticker", ["0700.HK", "BTC-USD", "^GSPC", "GC=F"])
def test_sends_no_request_for_non_us_company(sec, ticker):
    with pytest.raises(UnavailableError, match="only companies listed in the US"):
        get_known_facts(sec.create_sources()["filing"], ticker, "2023-08-15")
    assert sec.request_paths == []


def test_unknown_ticker_is_unavailable(sec):
    with pytest.raises(UnavailableError, match="no company with the ticker NONE"):
        get_known_facts(sec.create_sources()["statement"], "NONE", "2023-08-15")


@pytest.mark.parametrize(
    ("kind", "path", "response"),
    [
        ("filing", TICKERS, [1]),
        ("filing", TICKERS, b"<html>"),
        ("filing", SUBMISSIONS, Response(b"", 400)),
        ("filing", SUBMISSIONS, {"filings": None}),
        ("filing", SUBMISSIONS, {"filings": {"recent": build_columns(("a", "8-K", "soon", "", "", ""))}}),
        ("filing", SUBMISSIONS, {"filings": {"recent": build_columns() | {"form": ["8-K"]}}}),
        ("statement", FACTS, Response(b"", 404)),
        ("statement", FACTS, {"facts": {}}),
        ("statement", FACTS, build_company_facts((Q1, "Revenues", "2023-01-01", "2023-03-31", None))),
        ("statement", FACTS, build_company_facts((Q1, "Revenues", "2023-01-01", "2023-03-31", "nan"))),
        ("insider", FORM4, b"<ownershipDocument"),
        ("insider", FORM4, b"<html/>"),
    ],
)
def test_malformed_response_is_unavailable_and_not_cached(sec, kind, path, response):
    valid_response, sec.responses[path] = sec.responses[path], response
    with pytest.raises(UnavailableError, match="the SEC"):
        get_known_facts(sec.create_sources()[kind], "ACME", "2023-08-15")
    sec.responses[path] = valid_response
    assert get_known_facts(sec.create_sources()[kind], "ACME", "2023-08-15")


@pytest.mark.parametrize(
    ("balances", "expected"),
    [
        ({"LongTermDebtNoncurrent": 100, "LongTermDebtCurrent": 20, "CommercialPaper": 3}, 123),
        ({"LongTermDebtNoncurrent": 100, "DebtCurrent": 25, "CommercialPaper": 3}, 125),
        ({"LongTermDebt": 120, "LongTermDebtCurrent": 20, "CommercialPaper": 3}, 123),
        ({"LongTermNotesPayable": 50, "DebtCurrent": 7}, 57),
        ({"DebtCurrent": 7}, None),
    ],
)
def test_debt_sums_only_disjoint_tags(balances, expected):
    body = build_company_facts(
        (YEAR, "Revenues", "2023-01-01", "2023-12-31", 30),
        *((YEAR, tag, None, "2023-12-31", value) for tag, value in balances.items()),
    )
    assert build_statements(parse_entries(body))["k-1"].amounts.get("debt") == expected


def test_ignores_other_filing_of_same_date():
    body = build_company_facts(
        (YEAR, "Revenues", "2023-01-01", "2023-12-31", 30),
        (AMENDED | {"filed": YEAR["filed"]}, "Revenues", "2023-01-01", "2023-12-31", 99),
    )
    assert build_statements(parse_entries(body))["k-1"].amounts == {"revenue_year": 30}


def test_ignores_period_that_ends_after_filing_date():
    body = build_company_facts(
        (YEAR, "Revenues", "2023-01-01", "2023-12-31", 30), (YEAR, "Revenues", "2024-01-01", "2024-12-31", 99)
    )
    assert build_statements(parse_entries(body))["k-1"].amounts == {"revenue_year": 30}


def test_omits_trade_value_if_any_price_is_missing(sec):
    sec.responses[FORM4] = build_form4(("S", 1000, 20), ("S", 500, ""))
    (fact,) = get_known_facts(sec.create_sources()["insider"], "ACME", "2023-08-15")
    assert fact.figures == {"shares_sold": 1500}


@pytest.mark.parametrize(
    ("footnote_id", "note", "expected"),
    [
        ("F1", "Sold under a Rule 10b5-1 trading plan.", True),
        ("F1", "Sold under a 10b-5(1) plan, and not at the owner's discretion.", True),
        ("F1", "This sale was not made under a Rule 10b5-1 plan.", False),
        ("F1", "A weighted average price.", False),
        ("F2", "Held for a Rule 10b5-1 plan.", False),
    ],
)
def test_reads_trading_plan_from_footnote_of_trade(sec, footnote_id, note, expected):
    footnotes = f'<footnotes><footnote id="{footnote_id}">{note}</footnote></footnotes>'.encode()
    form = build_form4(("S", 1000, 20)).replace(b"<aff10b5One>1</aff10b5One>", footnotes)
    sec.responses[FORM4] = form.replace(b"</transactionCode>", b'</transactionCode><footnoteId id="F1"/>')
    (fact,) = get_known_facts(sec.create_sources()["insider"], "ACME", "2023-08-15")
    assert ("trading plan" in fact.text) == expected


def test_pauses_and_retries_after_403(sec, sleep_durations):
    sec.queued_responses[FORM4] = [Response(b"Request Rate Threshold Exceeded", 403)] * 2
    (fact,) = get_known_facts(sec.create_sources()["insider"], "ACME", "2023-08-15")
    assert fact.figures["shares_sold"] == 1500
    assert sec.request_paths.count(FORM4) == 3
    assert sum(sleep_durations) >= 1
