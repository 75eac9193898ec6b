"""Fixtures and builders for the vendor tests."""

import json
import os
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from tradingagents.data_sources.archive import Archive, ArchivedSource
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.prices import PriceHistory, complete_bars


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def create_history(ticker="NVDA"):
    bars = complete_bars(pd.DataFrame({"close": [100.0]}, index=pd.DatetimeIndex(["2024-01-02"])))
    return PriceHistory(ticker, bars, get_exchange(ticker), "test")


def fetch_facts(vendor, cache_directory, start, end, ticker="NVDA"):
    """Fetch through a newly opened archive in `cache_directory`, as a new process does."""
    with closing(Archive(cache_directory)) as archive:
        return list(ArchivedSource(vendor, archive).get_facts(create_history(ticker), parse_utc(start), parse_utc(end)))


def load_recording(name):
    if not (directory := os.environ.get("VENDOR_RECORDINGS")):
        pytest.skip("VENDOR_RECORDINGS is not set")
    return json.loads((Path(directory) / name).read_text(encoding="utf-8"))


def load_case(name):
    return load_recording(f"../../cases/vendor/{name}")


@pytest.fixture
def open_vendor():
    """Returns a function that creates a keyed vendor for a URL. Every vendor is closed after the test."""

    def create_vendor(vendor_type, url, **options):
        keys = [f"{variable}-value" for variable in vendor_type.variables]
        vendor = vendor_type(*keys, rate_limiters=RateLimiterRegistry(), url=url, **options)
        return exit_stack.enter_context(closing(vendor))

    with ExitStack() as exit_stack:
        yield create_vendor


@pytest.fixture
def sleep_durations(monkeypatch):
    """Makes `time.sleep` record its duration and advance `time.monotonic`, without blocking."""
    durations = []
    monkeypatch.setattr("time.sleep", durations.append)
    monkeypatch.setattr("time.monotonic", lambda: 1000 + sum(durations))
    return durations
