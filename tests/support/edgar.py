"""A fake of the SEC's two hosts, and constant prices for valuation tests."""

from contextlib import ExitStack, closing
from datetime import timedelta

import pandas as pd

from tests.support.server import Response
from tests.support.vendors import parse_utc
from tradingagents.data_sources.archive import Archive
from tradingagents.data_sources.edgar.client import EdgarClient
from tradingagents.data_sources.edgar.sources import create_edgar_sources
from tradingagents.forecasting.volatility import compute_risk_table
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.prices import PriceHistory, complete_bars
from tradingagents.market_data.stock import Stock
from tradingagents.settings import Settings

CONTACT = "user@example.com"
WINDOW_DAYS = {"filing": 400, "statement": 1200, "insider": 90}


class FakeSec:
    """`responses` maps a request path to a body or a Response. Those in its `queued_responses` are sent first."""

    def __init__(self, cache_directory):
        self.cache_directory = cache_directory
        self.responses = {}
        self.queued_responses = {}
        self.requests = []
        self.url = ""
        self._exit_stack = ExitStack()

    def close(self):
        self._exit_stack.close()

    def __call__(self, request):
        self.requests.append(request)
        queue = self.queued_responses.get(request.path)
        response = queue.pop(0) if queue else self.responses.get(request.path, Response(b"", 404))
        return response if isinstance(response, Response) else Response(response)

    @property
    def request_paths(self):
        return [request.path for request in self.requests]

    def create_sources(self, contact=CONTACT):
        """Return sources by kind, with a new client and the same archive, as in a new process."""
        settings = Settings(sec_contact=contact, vendor_urls={"sec": self.url})
        client = self._exit_stack.enter_context(closing(EdgarClient(settings, RateLimiterRegistry())))
        archive = self._exit_stack.enter_context(closing(Archive(self.cache_directory)))
        return {source.kind: source for source in create_edgar_sources(client, archive)}


def get_known_facts(source, ticker, instant):
    end = parse_utc(instant)
    history = PriceHistory(ticker, pd.DataFrame(), get_exchange(ticker), "test")
    return list(source.get_facts(history, end - timedelta(days=WINDOW_DAYS[source.kind]), end))


def create_flat_stock(ticker, adjusted_close, splits=None):
    bars = pd.DataFrame({"close": adjusted_close, "split": 1.0}, index=pd.bdate_range("2016-01-01", "2026-06-30"))
    for day, ratio in (splits or {}).items():
        bars.loc[day, "split"] = ratio
    return Stock(PriceHistory(ticker, complete_bars(bars), get_exchange(ticker), "test"), None, compute_risk_table)


def find_row(stock, day):
    return stock.history.bars.index.get_loc(day)


def build_columns(*rows):
    names = ("accessionNumber", "form", "filingDate", "acceptanceDateTime", "items", "primaryDocument")
    return {name: [row[index] for row in rows] for index, name in enumerate(names)} | {
        "reportDate": [row[6] if row[6:] else "" for row in rows]
    }


def build_company_facts(*rows, taxonomy="us-gaap"):
    tags = {}
    for filing, tag, start, end, value, *unit in rows:
        entry = filing | {"end": end, "val": value} | ({"start": start} if start else {})
        tags.setdefault(tag, {"units": {}})["units"].setdefault(unit[0] if unit else "USD", []).append(entry)
    return {"facts": {taxonomy: tags}}
