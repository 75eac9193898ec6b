"""Reports of how a file of earnings releases, a macroeconomic series or the list of securities is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tradingagents.data_sources.files.context_files import read_profiles, read_releases, read_series
from tradingagents.data_sources.files.file_names import get_stem
from tradingagents.data_sources.files.file_reports import FileReport
from tradingagents.infrastructure.storage import from_seconds
from tradingagents.market_data.calendar import get_exchange


@dataclass(frozen=True)
class EarningsFileReport(FileReport):
    """The `releases` of a file, oldest first, each with the fields of `EarningsRelease`."""

    releases: list[dict[str, Any]]

    def format_summary(self) -> str:
        """Return the count of releases, their dates, and the counts that have a timing and a surprise."""
        if not self.releases:
            return "0 releases"
        timed, surprised = (sum(row[field] is not None for row in self.releases) for field in ("timing", "surprise"))
        period = f"{self.releases[0]['date']} to {self.releases[-1]['date']}"
        return f"{len(self.releases):,} releases, {period}; {timed:,} with a timing, {surprised:,} with a surprise"

    def format_details(self) -> list[str]:
        """Return when the latest release's date and results count as known."""
        return [
            f"Latest: {row['date']}; date known from {row['announced_at']}, results from {row['known_at']}"
            for row in self.releases[-1:]
        ]


@dataclass(frozen=True)
class SeriesFileReport(FileReport):
    """How the `series` was read. The times are in UTC. They and `last_value` are None if it has no `values`."""

    series: str
    values: int
    first_known_at: str | None = None
    last_known_at: str | None = None
    last_value: float | None = None

    def format_summary(self) -> str:
        """Return the count of values, when the first and the last count as published, and the last."""
        period = f", known from {self.first_known_at} to {self.last_known_at}; last {self.last_value}"
        return f"{self.values:,} values of {self.series}{period if self.values else ''}"


@dataclass(frozen=True)
class SecuritiesFileReport(FileReport):
    """The count of `securities` that have a sector, and the ETF of each sector, or None, in `sector_etfs`."""

    securities: int
    sector_etfs: dict[str, str | None]

    def format_summary(self) -> str:
        """Return the counts of securities and sectors."""
        return f"{self.securities:,} securities in {len(self.sector_etfs):,} sectors"

    def format_details(self) -> list[str]:
        """Return a line for each sector, with its ETF."""
        return [f"{sector}: {etf or 'no ETF'}" for sector, etf in self.sector_etfs.items()]


def check_earnings_file(path: Path, ticker: str | None = None) -> EarningsFileReport:
    """Return how `path` is read, on the exchange of `ticker` or else of its name. Raises InputError if invalid."""
    return EarningsFileReport(
        [
            {field: getattr(release, field).isoformat() for field in ("date", "announced_at", "known_at")}
            | {field: getattr(release, field) for field in ("timing", "eps_estimate", "eps_actual", "surprise")}
            for release in read_releases(path, get_exchange(ticker or get_stem(path).upper()))
        ]
    )


def check_series_file(path: Path, _ticker: str | None = None) -> SeriesFileReport:
    """Return how the series in `path` is read. Raises InputError if the file is invalid."""
    series = read_series(path)
    if series.values.empty:
        return SeriesFileReport(series.name, 0)
    first, last = (from_seconds(int(series.values.index[index])).isoformat() for index in (0, -1))
    return SeriesFileReport(series.name, len(series.values), first, last, float(series.values.iloc[-1]))


def check_securities_file(path: Path, _ticker: str | None = None) -> SecuritiesFileReport:
    """Return how the securities in `path` are read. Raises InputError if the file is invalid."""
    profiles = sorted(read_profiles(path).values(), key=lambda profile: (profile.sector, profile.sector_etf or ""))
    return SecuritiesFileReport(len(profiles), {profile.sector: profile.sector_etf for profile in profiles})
