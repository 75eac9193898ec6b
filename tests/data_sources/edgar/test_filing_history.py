"""Press releases, provisional data, predecessors, and archives of an earlier parser version."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.edgar import FakeSec, build_columns, build_company_facts, get_known_facts, parse_utc
from tests.support.server import Response, serve_http
from tradingagents.data_sources.archive import Archive, FetchResult
from tradingagents.data_sources.edgar.exhibits import MAX_EXCERPT_CHARS, extract_release_text
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact
from tradingagents.market_data.selection import select_facts
from tradingagents.market_data.sources import IncompleteError

SUBMISSIONS = "/submissions/CIK0000000042.json"
FACTS = "/api/xbrl/companyfacts/CIK0000000042.json"
HEADERS = "/Archives/edgar/data/42/e1/e-1-index-headers.html"
EXHIBIT = "/Archives/edgar/data/42/e1/press.htm"
HEADERS_PAGE = b"""<pre>&lt;TYPE&gt;EX-99.2\n&lt;SEQUENCE&gt;3\n&lt;FILENAME&gt;slides.htm
&lt;TYPE&gt;EX-99.1\n&lt;SEQUENCE&gt;2\n&lt;FILENAME&gt;press.htm\n</pre>"""
RELEASE = b"""<DOCUMENT><TYPE>EX-99.1\n<SEQUENCE>2\n<FILENAME>press.htm\n<TEXT><html><head><title>Release</title>
<style>p { color: red; font: one two three }</style></head><body><p>Exhibit 99.1</p>
<p>Acme reports second quarter results</p><p>Revenue <b>rose</b> 10%&nbsp;to $110 million
in the quarter.</p><table><tr><td>Sales</td><td>110</td></tr></table></body></html></TEXT></DOCUMENT>"""
RELEASE_TEXT = "Acme reports second quarter results. Revenue rose 10% to $110 million in the quarter."
FIRST_QUARTER = ({"accn": "q-1", "form": "10-Q", "filed": "2023-05-05"}, "Revenues", "2023-01-01", "2023-03-31", 100)
SECOND_QUARTER = ({"accn": "q-2", "form": "10-Q", "filed": "2023-08-04"}, "Revenues", "2023-04-01", "2023-06-30", 110)


def build_row(accession, form, day, period=""):
    return accession, form, str(day), f"{day}T16:30:00.000Z", "2.02" if form == "8-K" else "", "a.htm", str(period)


def build_submissions(*rows, sic="2911"):
    return {"sic": sic, "filings": {"recent": build_columns(*rows)}}


@pytest.fixture
def sec(tmp_path, sleep_durations):
    fake = FakeSec(tmp_path)
    fake.responses = {
        "/files/company_tickers.json": {"0": {"cik_str": 42, "ticker": "ACME"}},
        SUBMISSIONS: build_submissions(
            build_row("d-1", "8-K", "2023-07-03"),
            build_row("e-1", "8-K", "2023-07-20"),
            build_row("q-2", "10-Q", "2023-08-04", "2023-06-30"),
        ),
        FACTS: build_company_facts(FIRST_QUARTER, SECOND_QUARTER),
        HEADERS: HEADERS_PAGE,
        EXHIBIT: RELEASE,
    }
    with serve_http(fake) as fake.url, closing(fake):
        yield fake


def read_facts(sec, kind, instant="2023-08-15"):
    return get_known_facts(sec.create_sources()[kind], "ACME", str(instant))


def test_release_text_is_known_from_acceptance_and_deliveries_are_not_earnings(sec):
    assert [fact.form for fact in read_facts(sec, "filing", "2023-07-20T20:29")] == ["8-K"]
    deliveries, release = select_facts(read_facts(sec, "filing", "2023-07-20T20:30"), "filing", "ACME")
    assert (deliveries.form, release.form) == ("8-K", "EARNINGS")
    assert release.text == f"Reports results of operations. {RELEASE_TEXT}"
    read_facts(sec, "filing")
    assert sec.request_paths.count(EXHIBIT) == 1


def test_excerpt_is_bounded_and_retains_outlook():
    outlook = "Acme expects revenue of $120 million next quarter."
    text = extract_release_text(b"<p>Sales of one more product rose.</p>" * 500 + f"<p>{outlook}</p>".encode())
    assert text.startswith("Sales of one more product rose.")
    assert text.endswith(outlook)
    assert len(text) <= MAX_EXCERPT_CHARS


def test_failed_exhibit_retains_filings_and_is_requested_again(sec):
    sec.queued_responses[EXHIBIT] = [Response(b"", 400)]
    with pytest.raises(IncompleteError) as error:
        read_facts(sec, "filing")
    assert [fact.form for fact in error.value.facts] == ["8-K", "EARNINGS", "10-Q"]
    assert RELEASE_TEXT in read_facts(sec, "filing")[1].text


def test_provisional_form_is_replaced_when_report_is_filed(sec):
    today = datetime.now(UTC).date()

    def subtract_days(day_count):
        return today - timedelta(day_count)

    rows = [
        build_row("q-1", "10-Q", subtract_days(100), subtract_days(130)),
        build_row("e-1", "8-K", subtract_days(20)),
    ]
    sec.responses[SUBMISSIONS] = build_submissions(*rows)
    assert [fact.form for fact in read_facts(sec, "filing", subtract_days(15))] == ["10-Q", "8-K"]
    sec.responses[SUBMISSIONS] = build_submissions(
        *rows, build_row("q-2", "10-Q", subtract_days(10), subtract_days(40))
    )
    _, release = read_facts(sec, "filing", subtract_days(15))
    assert release.form == "EARNINGS"
    assert RELEASE_TEXT in release.text


def test_lagging_company_facts_are_incomplete_and_requested_again(sec):
    sec.queued_responses[FACTS] = [build_company_facts(FIRST_QUARTER)]
    with pytest.raises(IncompleteError, match="not yet published") as error:
        read_facts(sec, "statement")
    assert [fact.figures["revenue"] for fact in error.value.facts] == [100]
    assert [fact.figures["revenue"] for fact in read_facts(sec, "statement")] == [100, 110]


@pytest.mark.parametrize(("sic", "expected"), [("2911", [(100, "7"), (110, "42")]), ("6021", [(110, "42")])])
def test_follows_ticker_to_predecessor_in_same_industry(sec, sic, expected):
    sec.responses |= {
        SUBMISSIONS: build_submissions(
            build_row("0000000099-23-1", "8-K12B", "2023-07-03"), build_row("0000000007-23-2", "10-Q", "2023-08-04")
        ),
        FACTS: build_company_facts(SECOND_QUARTER),
        "/submissions/CIK0000000007.json": build_submissions(build_row("q-1", "10-Q", "2023-05-05"), sic=sic),
        FACTS.replace("42", "07"): build_company_facts(FIRST_QUARTER, (*SECOND_QUARTER[:-1], 999)),
    }
    assert [(fact.figures["revenue"], fact.url.split("/")[-3]) for fact in read_facts(sec, "statement")] == expected
    assert len(read_facts(sec, "filing")) == len(expected)


def test_known_predecessor_supplies_statements_before_first_report(sec):
    sec.responses |= {
        "/files/company_tickers.json": {"0": {"cik_str": 2115436, "ticker": "ACME"}},
        "/submissions/CIK0002115436.json": build_submissions(),
        "/submissions/CIK0000034088.json": sec.responses[SUBMISSIONS],
        "/api/xbrl/companyfacts/CIK0000034088.json": sec.responses[FACTS],
    }
    assert [fact.figures["revenue"] for fact in read_facts(sec, "statement")] == [100, 110]


def test_version_1_rows_are_fetched_again_and_only_filings_are_a_fallback(sec):
    known_at = parse_utc("2023-07-03T20:30")
    with closing(Archive(sec.cache_directory)) as archive:
        for kind in ("statement", "filing"):
            fact = Fact(kind, known_at, "Version 1", "", "SEC EDGAR", figures={"revenue": 2})
            result = FetchResult([fact], parse_utc("2010-01-01"), parse_utc("2024-01-01"))
            archive.add_facts(f"SEC EDGAR:{kind}", "ACME", result)
    sec.queued_responses[SUBMISSIONS] = [Response(b"", 404)] * 2
    with pytest.raises(IncompleteError) as error:
        read_facts(sec, "filing")
    assert [fact.title for fact in error.value.facts] == ["Version 1"]
    with pytest.raises(UnavailableError) as statement_error:
        read_facts(sec, "statement")
    assert not isinstance(statement_error.value, IncompleteError)
    assert [fact.figures["revenue"] for fact in read_facts(sec, "statement")] == [100, 110]
