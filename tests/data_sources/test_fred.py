import pytest

from tests.support.server import Response, serve_http
from tests.support.vendors import fetch_facts, load_recording, parse_utc
from tradingagents.data_sources.fred import SERIES, FredMacro, Series
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact
from tradingagents.market_data.macro import select_latest_readings

pytestmark = pytest.mark.usefixtures("sleep_durations")

ROWS = [
    dict(zip(("date", "realtime_start", "realtime_end", "value"), row, strict=True))
    for row in [
        ("2023-10-01", "2023-11-03", "9999-12-31", "3.9"),
        ("2024-01-01", "2024-02-02", "2024-03-07", "3.7"),
        ("2024-01-01", "2024-03-08", "9999-12-31", "4.4"),
        ("2024-02-01", "2024-03-08", "9999-12-31", "."),
    ]
]


class UnemploymentMacro(FredMacro):
    series = (Series("UNRATE", "Unemployment", "month"),)


class GdpMacro(FredMacro):
    series = (Series("GDP", "GDP", "quarter", is_growth_rate=True),)


def serve_alfred(rows, page_size=1000):
    """Serve `rows`. As in ALFRED, older vintage dates are clamped to `realtime_start`."""

    def handle_request(request):
        first_date, last_date, offset = (
            request.query["realtime_start"],
            request.query["realtime_end"],
            request.query["offset"],
        )
        matches = [
            row | {"realtime_start": max(row["realtime_start"], first_date)}
            for row in rows
            if row["realtime_start"] <= last_date and row["realtime_end"] >= first_date
            if row["date"] >= request.query["observation_start"]
        ]
        return Response({"count": len(matches), "observations": matches[int(offset) :][:page_size]})

    return serve_http(handle_request)


def test_release_and_revision_are_known_from_next_day(open_vendor, tmp_path):
    with serve_alfred(ROWS, page_size=2) as url:
        facts = fetch_facts(open_vendor(UnemploymentMacro, url), tmp_path, "2024-01-01", "2024-04-01")
    assert [(fact.known_at, fact.text) for fact in facts] == [
        (parse_utc("2024-02-03 06:00"), "3.7% in 2024-01, -0.2 points in three months"),
        (parse_utc("2024-03-09 06:00"), "4.4% in 2024-01, +0.5 points in three months"),
    ]
    assert select_latest_readings(facts) == (facts[1],)


@pytest.mark.parametrize("split_time", ["2024-02-02 21:00", "2024-02-03 06:00", "2024-02-03 21:00", "2024-02-20"])
def test_facts_do_not_depend_on_request_ranges(open_vendor, tmp_path, split_time):
    with serve_alfred(ROWS) as url:
        vendor = open_vendor(UnemploymentMacro, url)
        fetch_facts(vendor, tmp_path / "parts", "2024-01-01", split_time)
        split_facts, unsplit_facts = (
            fetch_facts(vendor, tmp_path / name, "2015-01-01", "2024-04-01") for name in ("parts", "whole")
        )
    assert split_facts == unsplit_facts
    assert len(unsplit_facts) == 3


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (Response({"error_message": "The series does not exist in ALFRED but may exist in FRED."}, 400), "far back"),
        (Response({"error_message": "The value for variable api_key is not registered."}, 400), "check FRED_API_KEY"),
        (Response({"count": 5, "observations": []}), "could not be read"),
        (Response({"count": 1, "observations": [ROWS[0] | {"value": "n/a"}]}), "could not be read"),
    ],
)
def test_failure_reports_reason(open_vendor, tmp_path, response, reason):
    with serve_http(lambda _: response) as url, pytest.raises(UnavailableError, match=reason):
        fetch_facts(open_vendor(FredMacro, url), tmp_path, "2024-01-01", "2024-04-01")


def test_recorded_vintages_give_growth_as_first_published(open_vendor, tmp_path):
    with serve_alfred(load_recording("fred/alfred_all_releases.json")["observations"]) as url:
        vendor = open_vendor(GdpMacro, url)
        facts = fetch_facts(vendor, tmp_path, "1992-01-01", "2024-12-01")
    texts_by_date = {str(fact.known_at.date()): fact.text for fact in facts}
    assert texts_by_date["2024-07-26"].startswith("5.8% year on year in 2024 Q2")
    assert texts_by_date["2024-09-27"].startswith("5.7% year on year in 2024 Q2")


def test_selects_one_bounded_reading_per_series():
    typical_text = "-12.3% year on year in 2024 Q2, +10.3 points in three months"
    facts = [Fact("macro", parse_utc("2024-02-01"), series.title, typical_text, "FRED", series.id) for series in SERIES]
    assert {fact.text for fact in select_latest_readings(facts * 2)} == {typical_text}
    assert len(select_latest_readings(facts * 2)) == len(SERIES)
    long_facts = [
        Fact("macro", parse_utc("2024-02-01"), f"{number} " * 99, "word " * 99, "FRED") for number in range(30)
    ]
    assert sum(len(fact.title + fact.text) for fact in select_latest_readings(long_facts)) < 700
    assert select_latest_readings([]) == ()


def test_growth_rate_is_percent_change_over_one_year(open_vendor, tmp_path):
    rows = [
        {"date": day, "realtime_start": "2024-01-25", "realtime_end": "9999-12-31", "value": value}
        for day, value in (("2022-10-01", "200"), ("2023-10-01", "210"))
    ]
    with serve_alfred(rows) as url:
        (fact,) = fetch_facts(open_vendor(GdpMacro, url), tmp_path, "2024-01-01", "2024-02-01")
    assert (fact.text, fact.figures["value"]) == ("5.0% year on year in 2023 Q4", pytest.approx(5))
