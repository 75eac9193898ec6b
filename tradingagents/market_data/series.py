"""A macroeconomic series, indexed by the time from which each value counts as published."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from pandas.tseries.holiday import USFederalHolidayCalendar

from tradingagents.infrastructure.storage import to_seconds
from tradingagents.market_data.prices import DAY

VIX_SERIES = "VIXCLS"
RISK_FREE_SERIES = "DTB3"

_ZONE = "America/New_York"
_DAILY_SPACING_DAYS = 4
# The longest spacing of observations -> the days from an observation's date to its publication. FRED dates a month,
# a quarter or a year by its first day, so each lag includes the period itself.
_LAG_DAYS = {14: 14, 31: 92, 92: 183}
_ANNUAL_LAG_DAYS = 731


@dataclass(frozen=True, eq=False)
class MacroSeries:
    """The `values` of the series `name`, in its own unit, indexed by the ascending Unix second of publication."""

    name: str
    values: pd.Series

    @classmethod
    def from_observations(cls, name: str, observations: pd.Series) -> MacroSeries:
        """Return the series of `observations`, which are indexed by ascending dates. NaN is missing.

        FRED's files have no publication times, so each value is delayed by a lag that depends on the frequency.
        """
        days = observations.index.to_numpy().astype("datetime64[D]")
        spacing = np.median(np.diff(days).astype(int)) if len(days) > 1 else np.inf
        if name == VIX_SERIES:
            published = days  # Cboe fixes it at 16:15, which is after the close of stocks.
        elif name == RISK_FREE_SERIES or spacing <= _DAILY_SPACING_DAYS:
            holidays = USFederalHolidayCalendar().holidays().to_numpy().astype("datetime64[D]")
            published = np.busday_offset(days, 1, roll="backward", holidays=holidays)
        else:
            published = days + DAY * next(
                (lag for limit, lag in _LAG_DAYS.items() if spacing <= limit), _ANNUAL_LAG_DAYS
            )
        midnights = pd.DatetimeIndex(published + DAY).tz_localize(_ZONE).as_unit("s").astype("int64")
        values = pd.Series(observations.to_numpy(dtype=float), index=midnights).dropna()
        return cls(name, values[~values.index.duplicated(keep="last")])

    def get_value(self, instant: datetime, max_age_days: float = np.inf) -> float | None:
        """Return the latest value published by `instant`, or None if there is none within `max_age_days`."""
        seconds, times = to_seconds(instant), self.values.index.to_numpy()
        index = int(np.searchsorted(times, seconds, side="right")) - 1
        if index < 0 or seconds - times[index] > max_age_days * 86_400:
            return None
        return float(self.values.iloc[index])
