"""Fake Yahoo transports and response builders."""

import json
from urllib.parse import unquote, urlsplit

import pandas as pd
from curl_cffi import requests

from tests.support.server import Response
from tradingagents.data_sources.yahoo.connection import YahooConnection
from tradingagents.data_sources.yahoo.prices import YahooPrices
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry

_NOT_FOUND_BODY = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data found"}}}


def build_chart(symbol, bars, splits=None, zone="America/New_York", currency="USD"):
    def to_open_timestamp(day):
        return int(pd.Timestamp(f"{day:%Y-%m-%d} 09:30", tz=zone).timestamp())

    timestamps = [to_open_timestamp(day) for day in bars.index]
    period = {"timezone": "EST", "start": timestamps[-1], "end": timestamps[-1] + 23_400, "gmtoffset": -18_000}
    metadata = {
        "symbol": symbol,
        "currency": currency,
        "longName": f"{symbol} Corporation",
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": zone,
        "regularMarketTime": period["end"],
        "priceHint": 2,
        "currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), period),
        "validRanges": ["1d", "5d", "max"],
    }
    events = {
        str(timestamp := to_open_timestamp(pd.Timestamp(day))): {
            "date": timestamp,
            "numerator": ratio,
            "denominator": 1,
            "splitRatio": f"{ratio}:1",
        }
        for day, ratio in (splits or {}).items()
    }
    quote = {name.lower(): bars[name].tolist() for name in ("Open", "High", "Low", "Close", "Volume")}
    indicators = {"quote": [quote], "adjclose": [{"adjclose": bars["Adj Close"].tolist()}]}
    result = {
        "meta": metadata,
        "timestamp": timestamps,
        "indicators": indicators,
        "events": {"splits": events} if events else {},
    }
    return {"chart": {"result": [result], "error": None}}


class YahooReplay(requests.Session):
    """A session without sockets. `bodies` maps the last segment of a path, such as a symbol, to its JSON."""

    def __init__(self, bodies):
        super().__init__()
        self.bodies = bodies
        self.status = 200
        self.requested_names = []

    def request(self, method, url, **options):
        name = unquote(urlsplit(url).path.rpartition("/")[2])
        name = "news" if "FinanceTickerListNews" in str(options) else name
        response = requests.Response()
        response.url, response.status_code = url, self.status
        if self.status != 200:
            response.content = b"Too Many Requests"
        elif name in ("", "getcrumb"):
            response.content = b"crumb"
        else:
            self.requested_names.append(name)
            response.status_code = 200 if name in self.bodies else 404
            response.content = json.dumps(self.bodies.get(name, _NOT_FOUND_BODY)).encode()
        response.ok = response.status_code == 200
        return response


def create_yahoo_prices(cache_directory, replay, **options):
    return YahooPrices(YahooConnection(cache_directory / "yahoo", replay), RateLimiterRegistry(), **options)


def build_story(title, published_at, tickers=(), summary=None):
    attributes = {"summary": summary, "publishTime": published_at.isoformat(), "provider": {"displayName": "Wire"}}
    return {
        "__typename": "Story",
        "title": title,
        "contentAttributes": attributes | {"canonicalUrl": f"https://example.com/{len(title)}"},
        "finance": {"stockTickers": [{"symbol": symbol} for symbol in tickers or ()]},
    }


def build_news_feed(*stories):
    """Return the GraphQL response with `stories`, which the fake transports serve under the name `news`."""
    return {"data": {"lightyearList": {"main": {"edges": [{"node": {"asset": story}} for story in stories]}}}}


def build_earnings_page(rows):
    """`rows` have the date as Yahoo displays it, the estimate, the reported figure and the surprise in percent."""
    headings = ["Symbol", "Company", "Earnings Date", "EPS Estimate", "Reported EPS", "Surprise (%)"]
    return pd.DataFrame([("X", "X Inc.", *row) for row in rows], columns=headings).to_html(index=False).encode()


def serve_yahoo(bodies):
    """Return a `serve_http` handler that responds like `YahooReplay(bodies)`."""

    def handle_request(request):
        name = "news" if b"FinanceTickerListNews" in request.body else unquote(request.path.rpartition("/")[2])
        if name in ("", "getcrumb", "consent"):
            return Response(b"crumb")
        return Response(bodies[name]) if name in bodies else Response(_NOT_FOUND_BODY, 404)

    return handle_request
