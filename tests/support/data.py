"""Synthetic, seeded market data."""

import json
import zlib
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from tradingagents.market_data.calendar import get_exchange


def generate_bars(ticker, start="2022-01-03", end="2024-06-28", volatility=0.02):
    return _generate_shared_bars(ticker, start, end, volatility).copy()


@lru_cache(64)
def _generate_shared_bars(ticker, start, end, volatility):
    exchange = get_exchange(ticker)
    days = pd.DatetimeIndex([day for day in pd.date_range(start, end) if exchange.is_open(day.date())], name="Date")
    return_noise, gap_noise, high_noise, low_noise, volume_noise = (
        np.random.default_rng(zlib.crc32(ticker.encode())).normal(size=(len(days), 5)).T
    )
    close = 100 * np.exp(np.cumsum(0.0004 + volatility * return_noise))
    opening = np.append(100, close[:-1]) * np.exp(gap_noise * volatility / 4)
    columns = {
        "Open": opening,
        "High": np.maximum(opening, close) * np.exp(abs(high_noise) * volatility / 3),
        "Low": np.minimum(opening, close) * np.exp(-abs(low_noise) * volatility / 3),
        "Close": close,
        "Adj Close": close,
        "Volume": np.round(1e6 * np.exp(volume_noise / 4)),
    }
    return pd.DataFrame(columns, index=days).round(4)


def write_prices(root, ticker, bars=None):
    (root / "prices").mkdir(parents=True, exist_ok=True)
    text = _format_default_bars(ticker) if bars is None else bars.to_csv(index_label="Date")
    (root / "prices" / f"{ticker}.csv").write_text(text, encoding="utf-8", newline="")
    return generate_bars(ticker) if bars is None else bars


@cache
def _format_default_bars(ticker):
    return generate_bars(ticker).to_csv()


def write_facts(root, subdirectory, ticker, rows):
    (root / subdirectory).mkdir(parents=True, exist_ok=True)
    (root / subdirectory / f"{ticker}.jsonl").write_text(
        "".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8"
    )


def write_table(root, subdirectory, stem, rows):
    (root / subdirectory).mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(root / subdirectory / f"{stem}.csv", index=False)


def write_earnings(root, ticker, rows):
    """`rows` are dicts with `date`, and any of timing, eps_estimate, eps_actual, surprise_pct and announced_at."""
    write_table(root, "earnings", ticker, rows)


def write_series(root, name, values):
    """`values` is a Series indexed by date."""
    write_table(root, "macro", name, {"observation_date": values.index, name: values.to_numpy()})


def write_sectors(root, sectors):
    write_table(root, "reference", "securities", {"ticker": list(sectors), "sector": list(sectors.values())})


def write_data_directory(root):
    """Three stocks and their benchmark. NVDA has news, a post and filings around 2024-02-15."""
    for ticker in ("NVDA", "TSLA", "AMD", "SPY"):
        write_prices(root, ticker)
    news = {
        "2024-02-12T14:00:00+00:00": "NVDA wins a large order as demand surges",
        "2024-02-15T20:59:00+00:00": "NVDA upgraded just before the bell",
        "2024-02-15T21:01:00+00:00": "NVDA faces a probe, says a report after the bell",
    }
    rows = [
        {"published_at": published_at, "title": title, "summary": "", "source": "wire"}
        for published_at, title in news.items()
    ]
    write_facts(root, "news", "NVDA", rows)
    post = {"published_at": "2024-02-14T12:00:00Z", "text": "$NVDA looks strong into its results", "source": "forum"}
    write_facts(root, "social", "NVDA", [post])
    filings = [
        {"published_at": "2023-11-21", "form": "10-Q", "title": "NVDA 10-Q", "summary": "Revenue grew 34% to $18B."},
        {"published_at": "2024-02-21", "form": "10-K", "title": "NVDA 10-K", "summary": "Revenue grew 126% to $61B."},
    ]
    write_facts(root, "filings", "NVDA", filings)
    return root
