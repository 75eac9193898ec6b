"""The market data and the holdings that the benchmarks read."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.sizes import Sizes
from tests.support.data import generate_bars, write_prices

FIRST_DAY, LAST_DAY = "1999-01-04", "2024-03-08"
ANALYSIS_DAY, PERIOD_END = "2023-11-15", "2023-12-31"
SCREEN_CONDITION = "days_to_earnings <= 2 and rsi < 30"


@dataclass(frozen=True)
class Inputs:
    """The prices in `data_directory`, the 2025 data in `news_directory` (None if absent), and the `sizes`."""

    data_directory: Path
    news_directory: Path | None
    sizes: Sizes

    @cached_property
    def tickers(self):
        """The tickers of a large workload."""
        return self.list_tickers("2020")[: self.sizes.ticker_count]

    def list_tickers(self, listed_before):
        """Return the tickers, except SPY, whose prices start before the ISO date or year `listed_before`."""
        paths = sorted((self.data_directory / "prices").glob("*.csv"))
        return [
            path.stem for path in paths if path.stem != "SPY" and path.read_text().split("\n", 2)[1] < listed_before
        ]


def write_synthetic_market(directory, seed, ticker_count):
    """Write prices for SPY and `ticker_count` tickers derived from `seed` to `directory`, and return it."""
    for index, ticker in enumerate([*(f"S{seed}N{index:03}" for index in range(ticker_count)), "SPY"]):
        bars = generate_bars(ticker, FIRST_DAY, LAST_DAY, volatility=0.008 + index % 10 * 0.003)
        write_prices(directory, ticker, bars)
    return directory


def write_holdings(directory, tickers):
    """Write a holdings file with 10 shares of each of `tickers` to `directory`, and return its path."""
    path = directory / "holdings.csv"
    path.write_text("Symbol,Quantity\n" + "".join(f"{ticker},10\n" for ticker in tickers))
    return path
