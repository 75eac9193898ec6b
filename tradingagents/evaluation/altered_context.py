"""A context source with the earnings or the series after a cutoff removed or scrambled.

This module checks the engine's point-in-time logic, so it must share none of it.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import pandas as pd

from tradingagents.domain.context import SecurityProfile
from tradingagents.domain.earnings import EarningsRelease
from tradingagents.evaluation.altered import Alteration
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.series import MacroSeries
from tradingagents.market_data.sources import ContextSource

_DATE_SHIFT = timedelta(days=9)
_SENTINEL_DELAY = timedelta(days=2)
_SENTINEL_VALUE = 98.76


@dataclass
class AlteredContext:
    """The data of `source`, with `alteration` applied after `cutoff` to `components`: `earnings`, `vix` or both."""

    source: ContextSource
    cutoff: datetime
    alteration: Alteration
    components: Collection[str]
    _altered_series: dict[MacroSeries, MacroSeries] = field(default_factory=dict)

    def get_profile(self, ticker: str) -> SecurityProfile | None:
        """Return the unaltered profile of `ticker`, which has no date."""
        return self.source.get_profile(ticker)

    def get_releases(self, stock: PriceHistory, through: datetime) -> tuple[EarningsRelease, ...] | None:
        """Return the releases of `stock` up to `through`, with unannounced dates and unknown results altered."""
        releases = self.source.get_releases(stock, through)
        if releases is None or "earnings" not in self.components:
            return releases
        announced = [release for release in releases if release.announced_at <= self.cutoff]
        if self.alteration == "removed":
            return tuple(self._replace_unknown_results(release, None) for release in announced) or None
        moved = [
            replace(
                release,
                date=release.date + _DATE_SHIFT,
                timing="amc" if release.timing == "bmo" else "bmo",
                known_at=release.known_at + _DATE_SHIFT,
            )
            for release in releases
            if release.announced_at > self.cutoff
        ]
        # The sentinel release exposes a leak even if the source has no release after the cutoff.
        known_at = self.cutoff + _SENTINEL_DELAY
        sentinel = EarningsRelease(
            stock.exchange.get_local_date(known_at), "amc", self.cutoff + timedelta(seconds=1), known_at
        )
        releases_by_date = {release.date: release for release in (sentinel, *moved, *announced)}
        return tuple(
            self._replace_unknown_results(releases_by_date[day], _SENTINEL_VALUE) for day in sorted(releases_by_date)
        )

    def get_series(self, name: str, through: datetime) -> MacroSeries | None:
        """Return the series `name` up to `through`, with the values published after the cutoff altered."""
        series = self.source.get_series(name, through)
        if series is None or "vix" not in self.components:
            return series
        if series not in self._altered_series:
            cutoff, values = to_seconds(self.cutoff), series.values
            past_values = values[values.index <= cutoff]
            if self.alteration == "scrambled":
                future_times = sorted({cutoff + 1, *values.index[values.index > cutoff]})
                past_values = pd.concat([past_values, pd.Series(_SENTINEL_VALUE, index=future_times)])
            self._altered_series[series] = MacroSeries(name, past_values)
        return self._altered_series[series]

    def _replace_unknown_results(self, release: EarningsRelease, value: float | None) -> EarningsRelease:
        if release.known_at <= self.cutoff:
            return release
        # The listed estimate is the final consensus, so it too is known only from the release.
        return replace(release, eps_estimate=value, eps_actual=value, surprise=value)
