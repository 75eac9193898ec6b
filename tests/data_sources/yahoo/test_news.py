from dataclasses import replace

import pytest

from tests.support.vendors import create_history, fetch_facts, load_case, parse_utc
from tests.support.yahoo import YahooReplay, build_news_feed, build_story
from tradingagents.data_sources.yahoo.connection import YahooConnection
from tradingagents.data_sources.yahoo.news import YahooNews
from tradingagents.domain.errors import UnavailableError
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry

pytestmark = pytest.mark.usefixtures("sleep_durations")


def create_news_at(now, cache_directory, replay):
    return YahooNews(YahooConnection(cache_directory, replay), RateLimiterRegistry(), lambda: parse_utc(now))


def test_archives_headlines_and_rerun_sends_no_request(tmp_path):
    replay = YahooReplay({})
    for day in ("2024-02-14", "2024-02-15"):
        stories = [
            build_story(f"On\n{day}", parse_utc(f"{day} 12:00"), ["NVDA"], "Sales &amp; profit rose."),
            build_story("Other", parse_utc(f"{day} 09:00"), ["KO"]),
        ]
        replay.bodies["news"] = build_news_feed(*stories)
        facts = fetch_facts(create_news_at(f"{day} 22:00", tmp_path, replay), tmp_path, "2024-02-08", f"{day} 21:00")
    assert [fact.title for fact in facts] == ["On 2024-02-14", "On 2024-02-15"]
    assert (facts[0].text, facts[0].source) == ("Sales & profit rose.", "Wire")
    assert (
        fetch_facts(create_news_at("2024-02-16", tmp_path, replay), tmp_path, "2024-02-08", "2024-02-15 21:00") == facts
    )
    with pytest.raises(UnavailableError, match="that far back"):
        fetch_facts(create_news_at("2024-02-16", tmp_path, replay), tmp_path, "2024-02-06", "2024-02-13")
    assert replay.requested_names == ["news", "news"]


def test_sends_no_request_for_old_range(tmp_path):
    replay = YahooReplay({})
    with pytest.raises(UnavailableError, match="that far back"):
        fetch_facts(create_news_at("2024-06-01", tmp_path, replay), tmp_path, "2024-02-08", "2024-02-15")
    assert replay.requested_names == []


@pytest.mark.parametrize(
    "body", [{}, [], build_news_feed(), build_news_feed({"__typename": "Story", "title": "No time"})]
)
def test_feed_without_articles_is_unavailable(tmp_path, body):
    with pytest.raises(UnavailableError, match="Yahoo"):
        fetch_facts(
            create_news_at("2024-02-16", tmp_path, YahooReplay({"news": body})), tmp_path, "2024-02-08", "2024-02-15"
        )


def fetch_titles(cache_directory, ticker, name, tags_by_title, search_body):
    stories = [build_story(title, parse_utc("2024-02-14"), tags) for title, tags in tags_by_title.items()]
    replay = YahooReplay({"news": build_news_feed(*stories), "search": search_body})
    stock = replace(create_history(ticker), name=name)
    vendor = create_news_at("2024-02-16", cache_directory, replay)
    (page,) = vendor.fetch_facts(stock, parse_utc("2024-02-08"), parse_utc("2024-02-15"))
    return [fact.title for fact in page.facts]


def test_keeps_other_share_class_and_untagged_story_that_names_company(tmp_path):
    names = {"GOOG": "Alphabet Inc.", "GOOGL": "Alphabet Inc.", "GOOGX": "Other Inc."}
    search_body = {"quotes": [{"symbol": symbol, "longname": name} for symbol, name in names.items()]}
    tags = {"Own": ["GOOGL"], "Class C": ["GOOG"], "Similar": ["GOOGX"], "Debt issue": [], "Alphabet buys a firm": []}
    titles = fetch_titles(tmp_path, "GOOGL", "Alphabet Inc.", tags, search_body)
    assert titles == ["Own", "Class C", "Alphabet buys a firm"]


def test_attributes_recorded_headlines_by_their_tags(tmp_path):
    def fetch_recorded_titles(case, ticker, name):
        body = load_case(f"yahoo_search_{case}.json")
        tags = {item["title"]: item.get("relatedTickers") for item in body["news"]}
        return fetch_titles(tmp_path, ticker, name, tags, body)

    assert len(fetch_recorded_titles("GOOG", "GOOGL", "Alphabet Inc.")) == 3
    with pytest.raises(UnavailableError, match="no stories about OCDO"):
        fetch_recorded_titles("OCDO.L", "OCDO.L", "Ocado Group plc")
