"""A ticker's full daily history. Policies never receive one; they get a `MarketView`."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.infrastructure.storage import from_seconds, to_seconds
from tradingagents.market_data.calendar import Exchange

DAY = np.timedelta64(1, "D")
COLUMNS = ["open", "high", "low", "close", "adj_close", "volume", "dividend", "split"]
PRICE_COLUMNS = ["open", "high", "low", "close"]
# Per bar, 1.0 if the source itself gave a split value (0 and 1 included), or an adjusted close from a column that
# differs from the close; otherwise 0.0. `find_jumps` needs them, because defaults fill `split` and `adj_close`.
EVIDENCE_COLUMNS = ["has_split_record", "has_adjusted_close"]

# The maximum length of a holiday closure. A longer gap is missing data.
MAX_CLOSURE_DAYS = 10


def complete_bars(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame`, which needs only `close`, with all COLUMNS and sorted by date. Nothing is backfilled.

    EVIDENCE_COLUMNS are added from the values that `frame` has, unless it has those columns already.
    """
    names = [*COLUMNS, *EVIDENCE_COLUMNS]
    frame = frame.reindex(columns=names).sort_index()
    frame = frame[frame["close"].to_numpy(float) > 0]
    # As arrays, because an operation on a DataFrame has far more overhead than work here.
    bars = dict(zip(names, frame.to_numpy(float).T, strict=True))
    bars |= {name: np.where(bars[name] > 0, bars[name], np.nan) for name in (*PRICE_COLUMNS, "adj_close")}
    close, adjustment = bars["close"], bars["adj_close"] / bars["close"]
    has_adjustment = ~np.isnan(adjustment)
    # By more than rounding to cents.
    is_adjusted = (np.abs(adjustment - 1) > 1e-4 + 0.005 / close).any()
    defaults = {
        "has_split_record": ~np.isnan(bars["split"]),
        "has_adjusted_close": has_adjustment & is_adjusted,
        "adj_close": close * pd.Series(adjustment).ffill().to_numpy() if has_adjustment.any() else close,
    }
    bars |= {name: np.where(np.isnan(bars[name]), default, bars[name]) for name, default in defaults.items()}
    bars["split"] = np.where(bars["split"] > 0, bars["split"], 1.0)
    return pd.DataFrame(bars, frame.index)[~np.isnan(bars["adj_close"])]


@dataclass(frozen=True, eq=False)
class PriceHistory:
    """Daily bars, adjusted for all splits; `adj_close` also for dividends. `split` is 1 on a day without a split."""

    ticker: str
    bars: pd.DataFrame
    exchange: Exchange
    source: str
    name: str = ""
    name_known_at: datetime | None = None
    is_stale: bool = False  # a cached copy, served because the vendor is unavailable

    def __len__(self) -> int:
        return len(self.bars)

    @cached_property
    def days(self) -> NDArray[np.datetime64]:
        """The bar dates, as a datetime64[D] array."""
        return self.bars.index.to_numpy().astype("datetime64[D]")

    @cached_property
    def dates(self) -> list[date]:
        """The bar dates, as `date` objects."""
        return list(self.days.tolist())

    @cached_property
    def closes_at(self) -> Ints:
        """The bar close times, in Unix seconds."""
        return self.exchange.get_close_times(self.dates)

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """One array per name in COLUMNS."""
        return {name: self.bars[name].to_numpy() for name in COLUMNS}

    @cached_property
    def split_factors(self) -> Floats:
        """Per row, the factor that converts split-adjusted prices to those quoted on that day."""
        return np.append(np.cumprod(self.columns["split"][:0:-1])[::-1], 1.0)

    def compute_digest(self, day: date) -> str:
        """Return a digest of the dates, the values and the share basis of the bars up to and including `day`."""
        count = int(np.searchsorted(self.days, np.datetime64(day), side="right"))
        arrays = self.days, *self.columns.values(), self.split_factors
        return hashlib.sha256(b"".join(array[:count].tobytes() for array in arrays)).hexdigest()

    def get_total_return_bars(self) -> pd.DataFrame:
        """Return the PRICE_COLUMNS, adjusted for dividends as well as splits."""
        factors = self.columns["adj_close"] / self.columns["close"]
        return pd.DataFrame({name: self.columns[name] * factors for name in PRICE_COLUMNS}, self.bars.index)

    def get_close_time(self, row: int) -> datetime:
        """Return the close time of the bar at `row`, in UTC."""
        return from_seconds(int(self.closes_at[row]))

    def find_row(self, instant: datetime) -> int:
        """Return the index of the last bar that closed at or before `instant`, or -1."""
        return int(self.closes_at.searchsorted(to_seconds(instant), side="right")) - 1

    def truncate_at(self, instant: datetime) -> PriceHistory:
        """Return the history without the bars that close after `instant`, whose closes are intraday quotes."""
        count = self.find_row(instant) + 1
        if count == len(self):
            return self
        return replace(self, bars=self.bars.iloc[:count])

    def align_closes(self, other: PriceHistory) -> Floats:
        """Return the adjusted close known at each close of `other`; NaN where it is missing or stale."""
        rows = np.searchsorted(self.closes_at, other.closes_at, side="right") - 1
        age = other.days - self.days[rows]
        is_usable = (rows >= 0) & (age <= np.timedelta64(MAX_CLOSURE_DAYS, "D"))
        return np.where(is_usable, self.columns["adj_close"][rows], np.nan)
