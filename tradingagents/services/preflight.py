"""Validate the inputs of an analysis one at a time, without calling a vendor or a model."""

from dataclasses import dataclass
from datetime import date

from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_date, parse_tickers
from tradingagents.market_data.calendar import get_exchange

TODAY = "today"

# Local files have no rate limit, so a build from them samples more history than the builder's default.
_LOCAL_BUILD_YEARS = 10
_LOCAL_BUILD_INTERVAL_DAYS = 7


@dataclass(frozen=True)
class InitialBuildPlan:
    """The arguments for `build_memory`, with `interval` in calendar days. None selects the builder's default."""

    tickers: list[str]
    start: date | None
    end: date | None
    interval: int | None


class Preflight:
    """Validates input against the data directory of `application`. With vendors, it validates only the syntax.

    Attributes:
        known_tickers: The tickers in the data directory. It is empty with vendors.
    """

    def __init__(self, application: Application) -> None:
        self._application = application
        self._local_market = application.market if application.settings.data_dir else None
        self.known_tickers = self._local_market.list_tickers() if self._local_market else []

    def validate_tickers(self, text: str) -> list[str]:
        """Return the tickers in `text`. Raises InputError if one is invalid, or is not in the data directory."""
        tickers = parse_tickers(text)
        if market := self._local_market:
            for ticker in tickers:
                market.get_stock(ticker, market.now())
        return tickers

    def validate_date(self, tickers: list[str], text: str) -> date | None:
        """Return the date in `text`, or None for "today". Raises InputError if `tickers` cannot be analysed on it."""
        day = None if text.strip().lower() == TODAY else parse_date(text)
        for ticker in tickers:
            if self._local_market:
                self._local_market.get_cutoff(ticker, day)
            elif day and day > get_exchange(ticker).get_local_date(self._application.clock()):
                raise InputError(f"The date {day} is in the future.")
        return day

    def get_latest_date(self, tickers: list[str]) -> str:
        """Return the earliest of the last price dates of `tickers` in ISO format, or "today" with vendors."""
        if not (market := self._local_market):
            return TODAY
        return min(market.get_stock(ticker, market.now()).history.dates[-1] for ticker in tickers).isoformat()

    def plan_initial_build(self, tickers: list[str], day: date | None) -> InitialBuildPlan | None:
        """Return the memory build for analysing `tickers` on `day`, or None if samples exist or are disabled."""
        from tradingagents.learning.builder import DEFAULT_TICKERS

        application = self._application
        if not application.settings.load_historical_memories or application.memory.get_stats().samples:
            return None
        if self._local_market:
            start = date((day or self._local_market.now()).year - _LOCAL_BUILD_YEARS, 1, 1)
            return InitialBuildPlan(self.known_tickers, start, day, _LOCAL_BUILD_INTERVAL_DAYS)
        return InitialBuildPlan(list(dict.fromkeys([*DEFAULT_TICKERS, *tickers])), None, day, None)
