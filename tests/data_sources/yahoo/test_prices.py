from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime

import numpy as np
import pytest

from tests.support.data import generate_bars
from tests.support.server import Response, serve_http
from tests.support.vendors import load_recording, parse_utc
from tests.support.yahoo import YahooReplay, build_chart, create_yahoo_prices, serve_yahoo
from tradingagents.data_sources.yahoo.connection import YahooConnection
from tradingagents.data_sources.yahoo.prices import YahooPrices
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.forecasting.volatility import compute_risk_table
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.market_data.market import Market

pytestmark = pytest.mark.usefixtures("sleep_durations")

DAY = date(2024, 2, 15)


def build_view_from_replay(cache_directory, replay, ticker):
    market = Market(create_yahoo_prices(cache_directory, replay), [], compute_risk_table)
    return market.build_view(market.get_cutoff(ticker, DAY))


def test_reads_prices_from_disk_after_first_download(tmp_path):
    replay = YahooReplay({name: build_chart(name, generate_bars(name)) for name in ("BRK-B", "SPY")})
    first = build_view_from_replay(tmp_path, replay, "BRK.B")
    assert first.close == generate_bars("BRK-B")["Close"]["2024-02-15"]
    replay.status = 429
    assert build_view_from_replay(tmp_path, replay, "BRK.B") == first


def test_later_split_does_not_change_earlier_view(tmp_path):
    bars = generate_bars("NVDA")
    after = (bars / 10).assign(Volume=bars["Volume"] * 10)
    before = build_view_from_replay(
        tmp_path / "a", YahooReplay({"NVDA": build_chart("NVDA", bars[:"2024-05-31"])}), "NVDA"
    )
    later = build_view_from_replay(
        tmp_path / "b", YahooReplay({"NVDA": build_chart("NVDA", after, {"2024-06-10": 10})}), "NVDA"
    )
    assert later.close == pytest.approx(before.close)
    assert later.bars[-1].volume == pytest.approx(before.bars[-1].volume)
    assert later.indicators == pytest.approx(before.indicators)
    assert later.situation.description == before.situation.description


def test_distinguishes_unknown_ticker_from_outage(tmp_path):
    replay = YahooReplay({})
    with pytest.raises(InputError, match="no prices for ZZZZ"):
        create_yahoo_prices(tmp_path, replay).get_prices("ZZZZ", datetime.now(UTC))
    replay.status = 429
    with pytest.raises(UnavailableError):
        create_yahoo_prices(tmp_path, replay).get_prices("KO", datetime.now(UTC))


def create_prices_at(now, cache_directory, replay):
    return create_yahoo_prices(cache_directory, replay, clock=lambda: parse_utc(now))


@pytest.mark.parametrize(
    "failure",
    [
        Response(b"Too Many Requests", 429),
        Response(b"<html>Will be right back</html>"),
        Response({"chart": {"result": None, "error": {"code": "Internal", "description": "oops"}}}, 500),
        Response({"finance": None}),
        Response([]),
    ],
)
def test_malformed_response_is_unavailable_and_not_cached(tmp_path, failure):
    handle_request, failures = serve_yahoo({"KO": build_chart("KO", generate_bars("KO"))}), [failure]
    with (
        serve_http(
            lambda request: failures[0] if failures and "/finance/" in request.path else handle_request(request)
        ) as url,
        closing(YahooConnection(tmp_path, url=url)) as connection,
    ):
        source = YahooPrices(connection, RateLimiterRegistry())
        with pytest.raises(UnavailableError, match="unavailable, as Yahoo"):
            source.get_prices("KO", parse_utc("2024-02-15"))
        failures.clear()
        assert len(source.get_prices("KO", parse_utc("2024-02-15"))) == len(generate_bars("KO"))


def test_retries_transient_error(tmp_path):
    handle_request, failures = serve_yahoo({"PG": build_chart("PG", generate_bars("PG"))}), [Response(b"", 503)] * 3
    with (
        serve_http(
            lambda request: failures.pop() if failures and "/chart/" in request.path else handle_request(request)
        ) as url,
        closing(YahooConnection(tmp_path, url=url)) as connection,
    ):
        assert (
            YahooPrices(connection, RateLimiterRegistry()).get_prices("PG", parse_utc("2024-02-15")).name
            == "PG Corporation"
        )
    assert not failures


@pytest.mark.parametrize("corrupt_content", [b"", b'{"fetched_at": "2024', b"[]", b"{}", b"\xff\xfe"])
def test_corrupt_cache_file_is_downloaded_again(tmp_path, corrupt_content):
    (tmp_path / "yahoo").mkdir()
    (tmp_path / "yahoo" / "KO.json").write_bytes(corrupt_content)
    replay = YahooReplay({"KO": build_chart("KO", generate_bars("KO"))})
    assert len(create_yahoo_prices(tmp_path, replay).get_prices("KO", parse_utc("2024-02-15"))) == len(
        generate_bars("KO")
    )


def test_threads_share_one_download_per_ticker(tmp_path):
    tickers = ["KO", "PG", "MMM"]
    source = create_yahoo_prices(
        tmp_path, YahooReplay({name: build_chart(name, generate_bars(name)) for name in tickers})
    )
    with ThreadPoolExecutor(9) as pool:
        histories = list(pool.map(lambda name: source.get_prices(name, parse_utc("2024-02-15")), tickers * 3))
    assert len({id(history) for history in histories}) == 3


def test_stale_history_serves_only_covered_dates(tmp_path):
    replay = YahooReplay({"KO": build_chart("KO", generate_bars("KO")[:"2024-02-15"])})
    create_prices_at("2024-02-15 23:00", tmp_path, replay).get_prices("KO", parse_utc("2024-02-15 23:00"))
    replay.status = 429
    market = Market(create_prices_at("2024-06-01", tmp_path, replay), [], compute_risk_table)
    assert market.get_stock("KO", parse_utc("2024-06-01")).history.dates[-1] == DAY
    cutoff = market.get_cutoff("KO", date(2024, 2, 16))
    assert cutoff.date == DAY
    assert "Yahoo is unavailable" in cutoff.notes[0]
    with pytest.raises((InputError, UnavailableError), match="2024-02-15"):
        market.get_cutoff("KO", date(2024, 5, 1))


def test_stale_benchmark_is_not_forward_filled(tmp_path):
    replay = YahooReplay({"SPY": build_chart("SPY", generate_bars("SPY")[:"2024-02-15"])})
    create_prices_at("2024-02-15 23:00", tmp_path, replay).get_prices("SPY", parse_utc("2024-02-15 23:00"))
    replay.bodies = {"KO": build_chart("KO", generate_bars("KO")[:"2024-02-16"])}
    source = create_prices_at("2024-02-17", tmp_path, replay)
    aligned = source.get_prices("SPY", parse_utc("2024-02-17")).align_closes(
        source.get_prices("KO", parse_utc("2024-02-17"))
    )
    assert np.isnan(aligned).tolist()[-3:] == [False, False, True]


def test_name_is_known_from_first_download(tmp_path):
    body = build_chart("KO", generate_bars("KO"))

    def fetch_name_known_at(now):
        return create_prices_at(now, tmp_path, YahooReplay({"KO": body})).get_prices("KO", parse_utc(now)).name_known_at

    assert fetch_name_known_at("2024-03-01") == fetch_name_known_at("2024-04-02") == parse_utc("2024-03-01")
    body["chart"]["result"][0]["meta"]["longName"] = "Renamed"
    assert fetch_name_known_at("2024-05-01") == parse_utc("2024-05-01")


@pytest.mark.parametrize(
    ("name", "currency", "first_day", "splits", "dividends"),
    [
        ("AAPL_split_dividend", "USD", "2020-08-31", [4], 1),
        ("MSFT_dividends", "USD", "2021-02-01", [], 4),
        ("NVDA_split", "USD", "2021-02-01", [4], 0),
        ("TSLA_long", "USD", "2010-06-29", [], 0),
        ("BTC-USD", "USD", "2020-01-01", [], 0),
        ("EURUSD", "USD", "2020-01-01", [], 0),
        ("OCDO.L", "GBp", "2020-01-02", [], 0),
        ("WSKT.JK", "IDR", "2020-01-02", [], 0),
        ("WSU.DE", "EUR", "2023-08-04", [], 0),
    ],
)
def test_parses_recorded_charts(tmp_path, name, currency, first_day, splits, dividends):
    body = load_recording(f"yahoo/chart_{name}.json")
    (result,) = body["chart"]["result"]
    symbol = result["meta"]["symbol"]
    history = create_yahoo_prices(tmp_path, YahooReplay({symbol: body})).get_prices(symbol, datetime.now(UTC))
    bars = history.bars
    assert (history.exchange.currency, str(history.dates[0])) == (currency, first_day)
    assert bars["close"].tolist() == [close for close in result["indicators"]["quote"][0]["close"] if close]
    assert (bars["split"][bars["split"] != 1].tolist(), (bars["dividend"] > 0).sum()) == (splits, dividends)


def test_rejects_recorded_chart_without_bars(tmp_path):
    replay = YahooReplay({"AAPL": load_recording("yahoo/chart_AAPL_empty_weekend.json")})
    with pytest.raises(InputError, match="no prices for AAPL"):
        create_yahoo_prices(tmp_path, replay).get_prices("AAPL", datetime.now(UTC))
