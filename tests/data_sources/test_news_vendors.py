from datetime import timedelta

import pytest

from tests.support.server import Response, serve_http
from tests.support.vendors import fetch_facts, load_case, load_recording, parse_utc
from tradingagents.data_sources.alpaca import AlpacaNews
from tradingagents.data_sources.alpha_vantage import AlphaVantageNews
from tradingagents.data_sources.reddit import RedditPosts
from tradingagents.domain.errors import UnavailableError

pytestmark = pytest.mark.usefixtures("sleep_durations")

WEEK = ("2024-02-08", "2024-02-15")


def serve_sequence(requests, *responses):
    """Serve `responses` in order, repeating the last, and append to `requests`. Token requests always succeed."""

    def handle_request(request):
        if request.path.endswith("access_token"):
            return Response({"access_token": "token", "expires_in": 3600, "scope": "*"})
        requests.append(request)
        body = responses[min(len(requests), len(responses)) - 1]
        return body if isinstance(body, Response) else Response(body)

    return serve_http(handle_request)


def build_alpaca_page(title, created, updated=None, token=None):
    times = {"created_at": f"{created}T12:00:00Z", "updated_at": f"{updated or created}T12:00:00Z"}
    return {"news": [{"headline": title, "summary": "It&#39;s\n\x1bup", **times}], "next_page_token": token}


def test_alpaca_paginates_and_uses_last_edit_time(open_vendor, tmp_path):
    requests = []
    pages = (
        build_alpaca_page("First", "2024-02-09", token="next"),
        build_alpaca_page("Edited", "2024-02-10", "2024-02-20"),
    )
    with serve_sequence(requests, *pages) as url:
        facts = fetch_facts(open_vendor(AlpacaNews, url), tmp_path, *WEEK, "BRK-B")
    assert [(fact.title, fact.text) for fact in facts] == [("First", "It's up")]
    assert (requests[1].query["symbols"], requests[1].query["page_token"]) == ("BRK.B", "next")
    assert requests[0].headers["apca-api-secret-key"] == "APCA_API_SECRET_KEY-value"


def test_alpaca_resumes_after_failed_page(open_vendor, tmp_path):
    requests = []
    responses = (
        build_alpaca_page("First", "2024-02-09", token="next"),
        Response({}, 400),
        build_alpaca_page("Second", "2024-02-12"),
    )
    with serve_sequence(requests, *responses) as url:
        with pytest.raises(UnavailableError, match="400"):
            fetch_facts(open_vendor(AlpacaNews, url), tmp_path, *WEEK)
        assert len(fetch_facts(open_vendor(AlpacaNews, url), tmp_path, *WEEK)) == 2
    assert requests[2].query["start"] == "2024-02-09T11:59:59Z"


def test_alpaca_rejects_repeated_page_token(open_vendor, tmp_path):
    with (
        serve_sequence([], build_alpaca_page("A", "2024-02-09", token="x")) as url,
        pytest.raises(UnavailableError, match="twice"),
    ):
        fetch_facts(open_vendor(AlpacaNews, url), tmp_path, *WEEK)


def test_parses_recorded_alpaca_news(open_vendor, tmp_path):
    with serve_sequence([], load_recording("alpaca/news.json"), {"news": []}) as url:
        first, _ = fetch_facts(open_vendor(AlpacaNews, url), tmp_path, "2025-07-01", "2025-07-02", "AAPL")
    assert first.known_at == parse_utc("2025-07-01 01:14:42")
    assert first.text.startswith("Mark Zuckerberg's")


def build_feed(*times):
    return {"feed": [{"title": f"At {time}", "time_published": f"{time:%Y%m%dT%H%M%S}"} for time in times]}


def test_alpha_vantage_paginates_backwards_in_new_york_time(open_vendor, tmp_path):
    requests, times = [], [parse_utc("2024-02-14 12:00") - timedelta(hours=hours) for hours in range(60)]
    with serve_sequence(requests, build_feed(*times[:50]), build_feed(*times[49:])) as url:
        facts = fetch_facts(open_vendor(AlphaVantageNews, url), tmp_path, *WEEK, "BTC-USD")
    assert (len(facts), facts[-1].known_at) == (60, parse_utc("2024-02-14 17:00"))
    assert (requests[1].query["tickers"], requests[1].query["time_to"]) == ("CRYPTO:BTC", "20240212T1101")


def test_alpha_vantage_retries_burst_limit_and_accepts_empty_result(open_vendor, tmp_path):
    burst = {"Information": "Spread out your requests (1 request per second), 25 requests per day."}
    with serve_sequence([], burst, {"Information": "No articles found. Please adjust the time range."}) as url:
        assert fetch_facts(open_vendor(AlphaVantageNews, url), tmp_path, *WEEK) == []


@pytest.mark.parametrize("is_recorded", [False, True])
def test_alpha_vantage_retries_burst_notice_that_names_only_daily_limit(open_vendor, tmp_path, is_recorded):
    burst = {"Information": "Try spreading out requests, or lift the rate limit (25 requests per day)."}
    burst = load_case("alphavantage_burst_2025-12.json") if is_recorded else burst
    with serve_sequence([], burst, build_feed(parse_utc("2024-02-12"))) as url:
        assert len(fetch_facts(open_vendor(AlphaVantageNews, url), tmp_path, *WEEK)) == 1


def test_alpha_vantage_opens_circuit_after_daily_quota(open_vendor, tmp_path):
    requests = []
    with serve_sequence(requests, {"Information": "Our standard API rate limit is 25 requests per day."}) as url:
        vendor = open_vendor(AlphaVantageNews, url)
        for ticker in ("NVDA", "AMD"):
            with pytest.raises(UnavailableError, match="daily limit"):
                fetch_facts(vendor, tmp_path, *WEEK, ticker)
    assert len(requests) == 1


def test_parses_recorded_alpha_vantage_news(open_vendor, tmp_path):
    with serve_sequence([], load_recording("alphavantage/NEWS_SENTIMENT.json"), build_feed()) as url:
        facts = fetch_facts(open_vendor(AlphaVantageNews, url), tmp_path, "2026-05-11", "2026-05-18", "AAPL")
    assert (len(facts), facts[-1].known_at) == (50, parse_utc("2026-05-17 15:01"))


def build_post(name, created, **changes):
    data = {"id": name, "title": name, "selftext": "Thanks /u/some_one", "subreddit": "stocks", "edited": False}
    data |= {"created_utc": parse_utc(created).timestamp(), "author": "writer", "score": 4321}
    return {"kind": "t3", "data": data | changes}


def build_listing(*posts, after=None):
    return {"kind": "Listing", "data": {"children": posts, "after": after}}


def open_reddit(open_vendor, url, now="2024-02-20"):
    return open_vendor(RedditPosts, url, clock=lambda: parse_utc(now))


def test_reddit_discards_scores_usernames_and_edited_bodies(open_vendor, tmp_path):
    requests = []
    edited = build_post("b", "2024-02-10", edited=parse_utc("2024-02-19").timestamp(), selftext="EDIT: it doubled")
    pages = (
        build_listing(build_post("a", "2024-02-14"), after="t3_a"),
        build_listing(edited, build_post("c", "2024-02-01"), after="t3_c"),
    )
    with serve_sequence(requests, *pages) as url:
        facts = fetch_facts(open_reddit(open_vendor, url), tmp_path, *WEEK)
    assert [(fact.kind, fact.title, fact.text) for fact in facts] == [
        ("post", "b", ""),
        ("post", "a", "Thanks /[user]"),
    ]
    assert not any(word in repr(facts) for word in ("writer", "4321", "some_one"))
    assert [request.query.get("after") for request in requests] == [None, "t3_a"]


def test_reddit_is_unavailable_before_truncated_listing(open_vendor, tmp_path):
    requests = []
    with serve_sequence(
        requests,
        build_listing(build_post("a", "2024-02-19"), after="t3_a"),
        build_listing(build_post("b", "2024-02-18")),
    ) as url:
        for _ in range(2):
            with pytest.raises(UnavailableError, match="that far back"):
                fetch_facts(open_reddit(open_vendor, url), tmp_path, *WEEK)
    assert len(requests) == 2


def test_reddit_waits_out_more_refusals_than_attempts(open_vendor, tmp_path, sleep_durations):
    requests, refusal = [], Response({}, 429, {"Retry-After": "7"})
    with serve_sequence(requests, *[refusal] * 4, build_listing(build_post("a", "2024-02-14"))) as url:
        facts = fetch_facts(open_reddit(open_vendor, url), tmp_path, *WEEK)
    assert ([fact.title for fact in facts], len(requests)) == (["a"], 5)
    assert sum(sleep_durations) >= 4 * 7


def test_parses_recorded_reddit_posts(open_vendor, tmp_path):
    with serve_sequence([], load_recording("reddit/search_listing.json"), build_listing()) as url:
        facts = fetch_facts(open_reddit(open_vendor, url, "2016-01-01"), tmp_path, "2015-06-01", "2016-01-01")
    assert [bool(fact.text) for fact in facts] == [False, False, True, True]


VENDOR_TYPES = [AlpacaNews, AlphaVantageNews, RedditPosts]


@pytest.mark.parametrize("vendor_type", VENDOR_TYPES)
@pytest.mark.parametrize(
    "body",
    [
        b"<html>",
        None,
        [],
        {},
        {"news": {}, "feed": {}, "data": {"children": {}}},
        {"news": [{}], "feed": [{}], "data": {"children": [{}]}},
        Response({}, 500),
        Response({}, 429),
    ],
)
def test_malformed_response_is_unavailable(open_vendor, tmp_path, vendor_type, body):
    with serve_sequence([], body) as url, pytest.raises(UnavailableError, match=vendor_type.name):
        options = {"clock": lambda: parse_utc("2024-02-20")} if vendor_type is RedditPosts else {}
        fetch_facts(open_vendor(vendor_type, url, **options), tmp_path, *WEEK)


@pytest.mark.parametrize("vendor_type", VENDOR_TYPES)
def test_sends_no_request_for_unsupported_range_or_market(open_vendor, tmp_path, vendor_type):
    requests = []
    with serve_sequence(requests, {}) as url:
        with pytest.raises(UnavailableError, match="that far back"):
            fetch_facts(open_vendor(vendor_type, url), tmp_path, "2010-01-01", "2010-01-08")
        with pytest.raises(UnavailableError, match="only US"):
            fetch_facts(open_vendor(vendor_type, url), tmp_path, *WEEK, "0700.HK")
    assert requests == []


def test_alpha_vantage_uses_later_instant_of_ambiguous_time(open_vendor, tmp_path):
    with serve_sequence([], build_feed(parse_utc("2023-11-05 01:30"))) as url:
        (fact,) = fetch_facts(open_vendor(AlphaVantageNews, url), tmp_path, "2023-11-01", "2023-11-08")
    assert fact.known_at == parse_utc("2023-11-05 06:30")
