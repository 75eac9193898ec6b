import json
from pathlib import Path

import pytest

from tradingagents.data_sources.files.fact_file import read_facts
from tradingagents.data_sources.files.fact_records import MAX_BYTES
from tradingagents.domain.errors import InputError
from tradingagents.market_data.calendar import get_exchange


def read_fact_text(text, encoding="utf-8"):
    Path("ACME.jsonl").write_bytes(text.encode(encoding))
    return read_facts(Path("ACME.jsonl"), "news", get_exchange("ACME"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_windows_encodings_and_line_endings(encoding):
    line = '{"Published At": "2024-02-15", "TITLE": "Cafe\u0301\u2028opens", "summary": NaN}\r\n'
    facts = read_fact_text(f"\r\n{line} \r\n{line}", encoding)
    assert [(fact.title, fact.text) for fact in facts] == [("Caf\xe9 opens", "")] * 2


@pytest.mark.parametrize(
    ("published", "known_in_utc"),
    [
        ("2024-02-15T21:01:00.000Z", "02-15 21:01"),
        ("2024-02-15T16:01:00-0500", "02-15 21:01"),
        ("Thu, 15 Feb 2024 21:01:00 GMT", "02-15 21:01"),
        ("Thu Feb 15 21:01:00 +0000 2024", "02-15 21:01"),
        ("February 15, 2024 4:01 PM ET", "02-15 21:01"),
        (1708030860, "02-15 21:01"),
        (1708030860000, "02-15 21:01"),
        ("20240215T160100", "02-15 21:01"),
        ("02/15/2024 16:01", "02-15 21:01"),
        ("2024-11-03 01:30", "11-03 06:30"),
        ("2024-02-15", "02-16 05:00"),
        ("February 15, 2024", "02-16 05:00"),
        (20240215, "02-16 05:00"),
        ("2024-02-15T00:00:00Z", "02-16 05:00"),
    ],
)
def test_resolves_known_at_to_latest_possible_instant(published, known_in_utc):
    (fact,) = read_fact_text(json.dumps({"published_at": published}))
    assert f"{fact.known_at:%m-%d %H:%M}" == known_in_utc


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"published_at": "01/02/2024"}', "ambiguous"),
        ('{"published_at": "2024-02"}', "not a date"),
        ('{"title": "Undated"}', "published_at"),
        ('{"published_at": ', "JSON object"),
        ("[{}]", "published_at"),
    ],
)
def test_error_includes_line_number(line, message):
    with pytest.raises(InputError, match=rf"ACME\.jsonl, line 2.*{message}"):
        read_fact_text(f"\n{line}")


def test_rejects_file_over_size_limit():
    with Path("ACME.jsonl").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="100 MB"):
        read_facts(Path("ACME.jsonl"), "news", get_exchange("ACME"))


EARLY, LATE = "2024-02-15T14:00:00Z", "2024-02-15T21:01:00Z"
VENDOR_DOCUMENTS = {
    "Alpaca": {"news": [{"created_at": EARLY, "updated_at": LATE, "headline": "T", "summary": "S", "source": "W"}]},
    "Benzinga": [{"created": "Thu, 15 Feb 2024 16:01:00 -0500", "title": "T", "teaser": "S", "source": "W"}],
    "Finnhub": [{"datetime": 1708030860, "headline": "T", "summary": "S", "source": "W"}],
    "Alpha Vantage": {
        "items": "1",
        "feed": [{"time_published": "20240215T160100", "title": "T", "summary": "S", "source": "W"}],
    },
    "NewsAPI": {"articles": [{"publishedAt": LATE, "title": "T", "description": "S", "source": {"name": "W"}}]},
    "Polygon": {"results": [{"published_utc": LATE, "title": "T", "description": "S", "publisher": {"name": "W"}}]},
    "Tiingo": [{"publishedDate": LATE, "title": "T", "description": "S", "source": "W"}],
    "Reddit": {
        "data": {
            "children": [
                {
                    "data": {
                        "created_utc": 1708030860.0,
                        "edited": False,
                        "title": "T",
                        "selftext": "S",
                        "subreddit": "W",
                    }
                }
            ]
        }
    },
    "StockTwits": {"messages": [{"created_at": LATE, "title": "T", "body": "S", "source": {"title": "W"}}]},
}


@pytest.mark.parametrize("vendor", VENDOR_DOCUMENTS)
def test_reads_vendor_field_names(vendor):
    (fact,) = read_fact_text(json.dumps(VENDOR_DOCUMENTS[vendor], indent=2))
    assert (f"{fact.known_at:%FT%TZ}", fact.title, fact.text, fact.source) == (LATE, "T", "S", "W")


def test_edgar_filing_is_dated_by_acceptance_in_new_york_and_never_by_period():
    columns = {
        "reportDate": ["2023-12-31"] * 2,
        "filingDate": ["2024-02-15"] * 2,
        "acceptanceDateTime": ["2024-02-15T16:01:00.000Z", ""],
        "form": ["10-K", "4"],
    }
    facts = read_fact_text(json.dumps({"cik": "1", "filings": {"recent": columns, "files": []}}))
    assert [(f"{fact.known_at:%FT%TZ}", fact.form) for fact in facts] == [(LATE, "10-K"), ("2024-02-16T05:00:00Z", "4")]


@pytest.mark.parametrize(
    "text",
    [
        f'Published At,Headline\n{LATE},"Up,\nagain"\n',
        "Date;Time;Timezone;Title\n2024-02-15;13:01;America/Los_Angeles;Up, again\n",
    ],
)
def test_reads_csv(text):
    Path("ACME.csv").write_text(text)
    (fact,) = read_facts(Path("ACME.csv"), "news", get_exchange("ACME"))
    assert (f"{fact.known_at:%FT%TZ}", fact.title) == (LATE, "Up, again")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,title,source\n2024-02-15,Up, again,wire\n", "line 2.*more cells"),
        ("date,close\n2024-02-15,5\n", "no title"),
    ],
)
def test_csv_rows_are_never_dropped_or_emptied_silently(text, message):
    Path("ACME.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_facts(Path("ACME.csv"), "news", get_exchange("ACME"))
