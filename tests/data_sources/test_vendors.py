import logging
import traceback
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import chain

import curl_cffi
import httpx
import pytest
import requests
from yfinance.data import YfData

from tests.support.data import generate_bars
from tests.support.server import Response, serve_http
from tests.support.vendors import create_history
from tests.support.yahoo import build_chart, build_news_feed, build_story, serve_yahoo
from tradingagents.data_sources.errors import NotConfiguredError
from tradingagents.data_sources.vendors import create_vendor_sources
from tradingagents.domain.errors import UnavailableError
from tradingagents.settings import load_settings

pytestmark = pytest.mark.usefixtures("sleep_durations")

KEY = "a0b1c2d3e4f5secret"
VARIABLES = {
    "Alpaca": ("APCA_API_KEY_ID", "APCA_API_SECRET_KEY"),
    "Alpha Vantage": ("ALPHA_VANTAGE_API_KEY",),
    "Reddit": ("REDDIT_CLIENT_ID", "REDDIT_CLIENT_SECRET"),
    "FRED": ("FRED_API_KEY",),
}


@contextmanager
def open_sources(url):
    urls = dict.fromkeys(("alpaca", "alpha_vantage", "fred", "reddit", "sec", "yahoo"), url)
    with ExitStack() as exit_stack:
        prices, sources, _ = create_vendor_sources(load_settings({"vendor_urls": urls}), exit_stack, None)
        yield prices, {source.name: source for source in sources}


def fetch_last_week(source):
    now = datetime.now(UTC)
    return source.get_facts(create_history(), now - timedelta(days=7), now)


def test_yahoo_requires_no_key_and_other_vendors_name_missing_keys():
    news = build_news_feed(build_story("Chips", datetime.now(UTC) - timedelta(hours=1), ["NVDA"]))
    with (
        serve_http(serve_yahoo({"NVDA": build_chart("NVDA", generate_bars("NVDA")), "news": news})) as url,
        open_sources(url) as (prices, sources),
    ):
        assert prices.get_prices("NVDA", datetime.now(UTC)).name == "NVDA Corporation"
        assert [fact.title for fact in fetch_last_week(sources["Yahoo"])] == ["Chips"]
        for name, variables in VARIABLES.items():
            with pytest.raises(NotConfiguredError, match=" and ".join(variables)):
                fetch_last_week(sources[name])


@pytest.mark.parametrize("key", [KEY, f"{KEY}\nx", f"{KEY}é"])
@pytest.mark.parametrize(
    "response",
    [
        Response({"Information": f"We have detected your API key as {KEY}; 25 requests per day", "error": KEY}),
        Response({"Error Message": f"Bad apikey {KEY}"}),
        Response({"error_message": f"api_key {KEY} is not registered"}, 400),
        Response({"message": KEY}, 401),
        Response(KEY.encode(), 500),
        Response(KEY.encode()),
        Response(KEY.encode(), headers={"content-length": 999}),
    ],
)
def test_keys_do_not_appear_in_logs_errors_or_files(tmp_path, monkeypatch, caplog, response, key):
    caplog.set_level(logging.DEBUG)
    errors = []
    with serve_http(lambda _: response) as url:
        for name, variables in VARIABLES.items():
            for variable in variables:
                monkeypatch.setenv(variable, key)
            with open_sources(url) as (_, sources), pytest.raises(UnavailableError) as error_info:
                fetch_last_week(sources[name])
            errors += traceback.format_exception(error_info.value)
    assert KEY not in "".join(errors) + caplog.text
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_exit_stack_closes_every_http_session(monkeypatch):
    open_sessions, used_types = set(), set()

    def track_sessions(session_type):
        request, close = session_type.request, session_type.close

        def record_request(session, *arguments, **options):
            open_sessions.add(session)
            used_types.add(session_type)
            return request(session, *arguments, **options)

        monkeypatch.setattr(session_type, "request", record_request)
        monkeypatch.setattr(session_type, "close", lambda session: open_sessions.discard(session) or close(session))

    for session_type in (httpx.Client, requests.Session, curl_cffi.Session):
        track_sessions(session_type)
    monkeypatch.setenv("TRADINGAGENTS_SEC_CONTACT", "user@example.com")
    for variable in chain(*VARIABLES.values()):
        monkeypatch.setenv(variable, KEY)
    with serve_http(lambda _: Response({}, 404)) as url, open_sources(url) as (_, sources):
        for source in sources.values():
            with suppress(UnavailableError):
                fetch_last_week(source)
        assert (len(open_sessions), len(used_types)) == (6, 3)
    assert open_sessions == set()
    assert not YfData()._session._closed
