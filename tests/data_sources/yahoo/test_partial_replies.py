import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import generate_bars
from tests.support.vendors import parse_utc
from tests.support.yahoo import YahooReplay, build_chart, create_yahoo_prices
from tradingagents.data_sources.yahoo.merge import merge_bars
from tradingagents.market_data.prices import complete_bars

pytestmark = pytest.mark.usefixtures("sleep_durations")

BARS = generate_bars("KO")
CACHED = BARS[:"2024-02-15"]
LATEST = BARS[:"2024-02-23"]


def fetch_prices(cache_directory, bars, now="2024-02-24", splits=None, **metadata):
    body = build_chart("KO", bars, splits)
    body["chart"]["result"][0]["meta"] |= metadata
    source = create_yahoo_prices(cache_directory, YahooReplay({"KO": body}), clock=lambda: parse_utc(now))
    return source.get_prices("KO", parse_utc(now))


@pytest.mark.parametrize(
    "reply",
    [LATEST[-1:], CACHED[-1:], CACHED[:1], CACHED[:-5], LATEST["2024-02-15":] * 1.02, LATEST["2024-02-15":] / 2],
    ids=["no overlap", "last saved bar", "first bar", "no tail", "different close", "unreported split"],
)
def test_partial_reply_preserves_cache_and_is_retried(tmp_path, reply):
    fetch_prices(tmp_path, CACHED, "2024-02-16")
    history = fetch_prices(tmp_path, reply)
    assert (history.bars["close"].tolist(), history.is_stale) == (CACHED["Close"].tolist(), True)
    assert len(json.loads((tmp_path / "yahoo" / "KO.json").read_text())["days"]) == len(CACHED)
    history = fetch_prices(tmp_path, LATEST)
    assert (history.bars["close"].tolist(), history.is_stale) == (LATEST["Close"].tolist(), False)


def test_converts_cached_bars_to_reply_basis(tmp_path):
    fetch_prices(tmp_path, CACHED, "2024-02-16")
    expected = (LATEST / 4).assign(Volume=LATEST["Volume"] * 4)
    expected.loc[:"2024-02-21", "Adj Close"] *= 0.99  # a dividend of 1% on 2024-02-22
    history = fetch_prices(tmp_path, expected["2024-02-15":], splits={"2024-02-20": 4})
    columns = ["open", "high", "low", "close", "adj_close", "volume"]
    np.testing.assert_allclose(history.bars[columns], expected)
    assert history.split_factors[0] == 4


@pytest.mark.parametrize(
    ("reply", "metadata"),
    [
        (LATEST[-1:], {}),
        (LATEST[-100:], {"firstTradeDate": int(parse_utc("2022-01-03 15:00").timestamp())}),
        (CACHED, {"regularMarketTime": int(parse_utc("2024-02-23 21:00").timestamp())}),
    ],
)
def test_truncated_first_reply_is_retried(tmp_path, reply, metadata):
    assert len(fetch_prices(tmp_path, reply, **metadata)) == len(reply)
    assert len(fetch_prices(tmp_path, LATEST)) == len(LATEST)


def test_new_listing_is_not_retried(tmp_path):
    fetch_prices(tmp_path, LATEST[-2:], firstTradeDate=int(parse_utc("2024-02-22 15:00").timestamp()))
    assert len(fetch_prices(tmp_path, LATEST)) == 2


def test_revision_that_drops_bar_replaces_cache(tmp_path):
    fetch_prices(tmp_path, CACHED, "2024-02-16")
    revised = LATEST.drop(LATEST.index[50]) / 2
    assert fetch_prices(tmp_path, revised).bars["close"].tolist() == revised["Close"].tolist()


def test_stops_retrying_after_three_partial_replies(tmp_path):
    fetch_prices(tmp_path, CACHED, "2024-02-16")
    replay = YahooReplay({"KO": build_chart("KO", LATEST[-1:])})
    source = create_yahoo_prices(tmp_path, replay, clock=lambda: parse_utc("2024-02-24"))
    request_counts = []
    for _ in range(5):
        assert len(source.get_prices("KO", parse_utc("2024-02-24"))) == len(CACHED)
        request_counts.append(len(replay.requested_names))
    assert np.diff(request_counts).tolist() == [1, 1, 0, 0]


def test_partial_reply_preserves_bars_from_other_process(tmp_path):
    replay = YahooReplay({"KO": build_chart("KO", CACHED[-40:])})
    times = ["2024-02-16"]
    source = create_yahoo_prices(tmp_path, replay, clock=lambda: parse_utc(times[-1]))
    source.get_prices("KO", parse_utc("2024-02-16"))
    fetch_prices(tmp_path, LATEST)
    times.append("2024-02-24")
    replay.bodies["KO"] = build_chart("KO", LATEST[-60:])
    assert len(source.get_prices("KO", parse_utc("2024-02-24"))) == len(LATEST)


@given(st.sets(st.integers(0, 19)), st.sampled_from([1, 2, 0.1]), st.floats(0.9, 1))
def test_merged_bars_equal_full_reply(dropped_indices, split_ratio, dividend_factor):
    closes = np.linspace(50, 80, 25)
    original = complete_bars(pd.DataFrame({"close": closes, "volume": 100}, pd.bdate_range("2024-01-01", periods=25)))
    expected = original.assign(close=closes / split_ratio, adj_close=closes / split_ratio, volume=100.0 * split_ratio)
    expected.loc[expected.index[22], "split"] = split_ratio
    expected.loc[expected.index[:23], "adj_close"] *= dividend_factor
    merged = merge_bars(original[:21], expected.drop(expected.index[sorted(dropped_indices)]))
    pd.testing.assert_frame_equal(merged, expected, check_freq=False)


def test_merge_adjusts_cached_dividend_for_split():
    days = pd.bdate_range("2024-01-01", periods=3)
    cached = complete_bars(pd.DataFrame({"close": 100.0, "dividend": [2.0, 0.0]}, days[:2]))
    reply = complete_bars(pd.DataFrame({"close": 25.0, "dividend": 0.0, "split": [1.0, 4.0]}, days[1:]))
    assert merge_bars(cached, reply)["dividend"].tolist() == [0.5, 0, 0]


def test_null_last_bar_is_fetched_again(tmp_path):
    reply = LATEST.astype(object)
    reply.iloc[-1] = None
    previous_close = int(parse_utc("2024-02-22 21:00").timestamp())
    assert len(fetch_prices(tmp_path, reply, regularMarketTime=previous_close)) == len(LATEST) - 1
    assert len(fetch_prices(tmp_path, LATEST)) == len(LATEST)


def test_bar_fetched_during_london_delay_is_not_a_close(tmp_path):
    def fetch_last_close(bars, now):
        replay = YahooReplay({"KO.L": build_chart("KO.L", bars, zone="Europe/London", currency="GBp")})
        source = create_yahoo_prices(tmp_path, replay, clock=lambda: parse_utc(now))
        return source.get_prices("KO.L", parse_utc(now)).bars["close"].iloc[-1]

    assert fetch_last_close(LATEST, "2024-02-23 16:49") == LATEST["Close"].iloc[-2]
    assert fetch_last_close(LATEST, "2024-02-23 17:01") == LATEST["Close"].iloc[-1]


def test_rescales_prices_in_another_unit(tmp_path):
    reply = LATEST.copy()
    reply.loc["2024-02-05":"2024-02-07", ["Open", "High", "Low", "Close", "Adj Close"]] *= 100
    np.testing.assert_allclose(fetch_prices(tmp_path, reply).bars[["open", "close"]], LATEST[["Open", "Close"]])


def test_converts_dividend_in_another_unit(tmp_path):
    reply = LATEST.assign(**{"Adj Close": LATEST["Close"]})
    reply.loc[:"2024-02-14", "Adj Close"] *= 0.99
    dividend, timestamp = 0.01 * LATEST["Close"]["2024-02-14"], int(parse_utc("2024-02-15 14:30").timestamp())
    body = build_chart("KO", reply)
    body["chart"]["result"][0]["events"] = {
        "dividends": {str(timestamp): {"date": timestamp, "amount": dividend / 100}}
    }
    source = create_yahoo_prices(tmp_path, YahooReplay({"KO": body}), clock=lambda: parse_utc("2024-02-24"))
    assert source.get_prices("KO", parse_utc("2024-02-24")).bars["dividend"]["2024-02-15"] == pytest.approx(dividend)
