import json
import os

import pytest

from tests.support.server import Response, serve_http
from tests.support.yahoo import build_chart, serve_yahoo
from tradingagents.data_sources.files.price_file import read_prices
from tradingagents.settings import get_env_name

KEY = "a-key-that-must-stay-hidden"
VENDORS = ("yahoo", "sec", "alpaca", "alpha_vantage", "fred", "reddit")


def parse_statuses(result):
    return {check["name"]: check["status"] for check in json.loads(result.out)["checks"]}


def set_vendor_urls(url):
    os.environ["TRADINGAGENTS_VENDOR_URLS"] = json.dumps(dict.fromkeys(VENDORS, url))


@pytest.fixture
def keyed_model(model):
    os.environ |= {get_env_name(key): value for key, value in model.config.items()} | {"OPENAI_COMPATIBLE_API_KEY": KEY}
    return model


def test_calls_every_model_uncached_and_no_vendor_with_data_directory(data, keyed_model, run):
    requests = []
    with serve_http(lambda request: requests.append(request) or Response({})) as url:
        set_vendor_urls(url)
        run("portfolio", "deposit", 500)
        result, text_result = run("doctor", "--json"), run("doctor")
    ok_statuses = dict.fromkeys(("home", "keys", "model", "embedding", "data", "account"), "ok")
    assert (result.status, parse_statuses(result), requests) == (0, ok_statuses | {"memory": "warning"}, [])
    assert [request.json["model"] for request in keyed_model.requests] == ["big", "small"] * 2
    assert "OPENAI_COMPATIBLE_API_KEY" in text_result.out
    assert KEY not in result.out + text_result.out


def test_rejected_key_exits_1_and_is_redacted(data, keyed_model, run):
    keyed_model.script = lambda request: Response({"error": {"message": f"Bad key {KEY}"}}, 401)
    result = run("doctor", "--json")
    assert (result.status, parse_statuses(result)["model"], parse_statuses(result)["data"]) == (1, "broken", "ok")
    assert KEY not in result.out + result.err


def test_bad_price_file_is_warning_and_missing_directory_is_broken(data, run):
    (data / "prices" / "AMD.csv").write_text("nothing useful", encoding="utf-8")
    result = run("doctor", "--provider", "rules", "--json")
    assert (result.status, parse_statuses(result)["data"]) == (0, "warning")
    result = run("doctor", "--provider", "rules", "--data-dir", "nowhere", "--json")
    assert (result.status, parse_statuses(result)["data"]) == (1, "broken")


def test_only_price_vendor_is_required(data, run):
    del os.environ["TRADINGAGENTS_DATA_DIR"]
    os.environ["FRED_API_KEY"] = KEY
    bars = read_prices(data / "prices" / "NVDA.csv").rename(columns=str.title)
    bodies = {"AAPL": build_chart("AAPL", bars.assign(**{"Adj Close": bars["Close"]}))}
    with serve_http(serve_yahoo(bodies)) as url:
        set_vendor_urls(url)
        result = run("doctor", "--provider", "rules", "--json")
        bodies.clear()
        without_prices = run("doctor", "--provider", "rules", "--json")
    statuses = parse_statuses(result)
    assert (result.status, statuses["data"], statuses["FRED"], statuses["Reddit"], statuses["SEC EDGAR"]) == (
        0,
        "ok",
        "warning",
        "off",
        "off",
    )
    assert (without_prices.status, parse_statuses(without_prices)["data"]) == (1, "broken")
