"""US macroeconomic series from FRED, as the vintages that ALFRED archives."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal
from zoneinfo import ZoneInfo

from tradingagents.data_sources.archive import FetchResult
from tradingagents.data_sources.articles import require_list
from tradingagents.data_sources.keyed_vendor import KeyedVendor
from tradingagents.domain.market import Fact, FactKind
from tradingagents.infrastructure.http import PermanentError, translate_auth_errors, translate_response_errors
from tradingagents.market_data.prices import PriceHistory

_TIME_ZONE = ZoneInfo("America/Chicago")
_MAX_REQUEST_SPAN = timedelta(days=4 * 365)  # FRED rejects more than 2,000 vintages, and some series are daily.
_LOOKBACK = timedelta(days=800)  # Covers a delayed quarter, the previous quarter, and the year before that.
_DAY = timedelta(days=1)
_QUARTER = timedelta(days=89)
_YEAR = timedelta(days=365)
_MAX_OBSERVATION_GAP = timedelta(days=10)

ValuesByDate = dict[date, float]


@dataclass(frozen=True)
class Series:
    """A FRED series in percent: its level or, with `is_growth_rate`, its year-on-year growth."""

    id: str
    title: str
    period: Literal["day", "month", "quarter"]
    is_growth_rate: bool = False


SERIES = (
    Series("DFF", "US federal funds rate", "day"),
    Series("DGS2", "US 2-year Treasury yield", "day"),
    Series("DGS10", "US 10-year Treasury yield", "day"),
    Series("CPIAUCSL", "US consumer price inflation", "month", is_growth_rate=True),
    Series("UNRATE", "US unemployment rate", "month"),
    Series("GDPC1", "US real GDP growth", "quarter", is_growth_rate=True),
)


class FredMacro(KeyedVendor):
    """Releases and revisions of every entry in `series`."""

    name = "FRED"
    kind: FactKind = "macro"
    variables = ("FRED_API_KEY",)
    default_url = "https://api.stlouisfed.org"
    requests_per_second = 1.9  # FRED allows 120 per minute.
    series: Sequence[Series] = SERIES

    def get_archive_key(self, stock: PriceHistory) -> str:
        """Return the series identifiers. The key does not depend on `stock`."""
        return ",".join(series.id for series in self.series)

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Iterator[FetchResult]:
        """Yield the releases in (start, end], newest page first. Raises UnavailableError if a request fails."""
        while start < end:
            page_start = max(start, end - _MAX_REQUEST_SPAN)
            # A vintage has a date but no time, so it is known from the next day.
            first_date, last_date = page_start.astimezone(_TIME_ZONE).date(), end.astimezone(_TIME_ZONE).date() - _DAY
            series_releases = [self._fetch_releases(series, first_date, last_date) for series in self.series]
            if all(releases is None for releases in series_releases):
                yield FetchResult([], end, end, is_oldest=True)
                return
            yield FetchResult([fact for releases in series_releases for fact in releases or ()], page_start, end)
            end = page_start

    def _fetch_releases(self, series: Series, first_date: date, last_date: date) -> list[Fact] | None:
        """Return None if ALFRED has no vintages of `series` in the date range."""
        if first_date > last_date:
            return []
        with translate_auth_errors(*self.variables), translate_response_errors(self.name):
            try:
                return list(
                    _build_release_facts(series, self._fetch_observations(series, first_date, last_date), first_date)
                )
            except PermanentError as error:
                if error.body_contains("does not exist in ALFRED"):
                    return None
                raise

    def _fetch_observations(self, series: Series, first_date: date, last_date: date) -> list[Any]:
        query = {
            "series_id": series.id,
            # FRED clamps older vintage dates to realtime_start, so that date does not indicate a release.
            "realtime_start": str(first_date - _DAY),
            "realtime_end": str(last_date),
            "observation_start": str(first_date - _LOOKBACK),
            "file_type": "json",
            "api_key": self._keys[0],
        }
        rows: list[Any] = []
        while True:
            body = self._client.get_json(f"{self._url}/fred/series/observations", query | {"offset": str(len(rows))})
            page = require_list(body["observations"])
            rows += page
            if len(rows) >= body["count"]:
                return rows
            if not page:
                raise ValueError(f"Expected {body['count']} observations, got {len(rows)}.")


def _build_release_facts(series: Series, rows: list[Any], first_date: date) -> Iterator[Fact]:
    """Apply the vintages in order, and yield a fact for every vintage that changes the formatted reading."""
    vintages: dict[date, ValuesByDate] = defaultdict(dict)
    for row in rows:
        value = math.nan if row["value"] == "." else float(row["value"])
        vintages[date.fromisoformat(row["realtime_start"])][date.fromisoformat(row["date"])] = value
    values: ValuesByDate = {}
    previous_text = ""
    for vintage in sorted(vintages):
        values = {day: value for day, value in (values | vintages[vintage]).items() if math.isfinite(value)}
        if not values or (level := _compute_level(series, values, day := max(values))) is None:
            continue
        text = _format_reading(series, values, day, level)
        if text != previous_text and vintage >= first_date:
            known_at = datetime.combine(vintage + _DAY, time(), _TIME_ZONE).astimezone(UTC)
            yield Fact("macro", known_at, series.title, text, FredMacro.name, series.id, figures={"value": level})
        previous_text = text


def _find_observation_date(values: ValuesByDate, day: date) -> date | None:
    days = (day - _DAY * offset for offset in range(_MAX_OBSERVATION_GAP.days))
    return next((candidate for candidate in days if candidate in values), None)


def _compute_level(series: Series, values: ValuesByDate, day: date) -> float | None:
    if not series.is_growth_rate:
        return values[day]
    prior_year_day = _find_observation_date(values, day - _YEAR)
    return 100 * (values[day] / values[prior_year_day] - 1) if prior_year_day else None


def _format_reading(series: Series, values: ValuesByDate, day: date, level: float) -> str:
    digits = 2 if series.period == "day" else 1
    period_labels = {
        "day": f"on {day}",
        "month": f"in {day:%Y-%m}",
        "quarter": f"in {day.year} Q{(day.month + 2) // 3}",
    }
    text = f"{level:z.{digits}f}%{' year on year' if series.is_growth_rate else ''} {period_labels[series.period]}"
    earlier_day = _find_observation_date(values, day - _QUARTER)
    earlier_level = _compute_level(series, values, earlier_day) if earlier_day else None
    return text if earlier_level is None else f"{text}, {level - earlier_level:+z.{digits}f} points in three months"
