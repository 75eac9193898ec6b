"""The values of the variables that conditions test. No row depends on a later row."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tradingagents.domain.arrays import Floats
from tradingagents.market_data.indicators import find_window_starts
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS, PriceHistory

_RETURN_DAYS = {"1d": 1, "1w": 7, "2w": 14, "1m": 30, "2m": 61, "3m": 91, "6m": 182, "1y": 365}
_VIX_HALF_LIFE = 60


def align_vix(vix: pd.Series | None, history: PriceHistory) -> dict[str, Floats]:
    """Return `vix`, and `vix_change` as its ratio to its recent average, as known at each close of `history`.

    The index of `vix` is the Unix second from which each value is known. A missing or stale value is NaN.
    """
    if vix is None or vix.empty:
        return {}
    known_at, values = vix.index.to_numpy(), vix.where(vix > 0)
    rows = np.searchsorted(known_at, history.closes_at, side="right") - 1
    is_usable = (rows >= 0) & (history.closes_at - known_at[rows] <= MAX_CLOSURE_DAYS * 86_400)
    columns = {"vix": values, "vix_change": values / values.ewm(halflife=_VIX_HALF_LIFE).mean()}
    return {name: np.where(is_usable, column.to_numpy()[rows], np.nan) for name, column in columns.items()}


def compute_condition_values(
    history: PriceHistory, indicators: Mapping[str, Floats], indices: Mapping[str, Floats]
) -> dict[str, Floats]:
    """Return the variables that come from prices, as arrays aligned with the bars of `history`; NaN if unknown.

    Args:
        history: The stock's prices.
        indicators: Its technical indicators.
        indices: The adjusted closes of its `market` and its `sector`, where available, aligned with its bars.
    """
    close, adjusted = history.columns["close"], pd.Series(history.columns["adj_close"])
    starts = {name: find_window_starts(history, days) for name, days in _RETURN_DAYS.items()}

    def compute_return(prices: Floats, window: str) -> Floats:
        return np.where(starts[window] >= 0, prices / prices[starts[window]] - 1, np.nan)

    yearly_volatility = np.where(indicators["volatility_1y"] > 0, indicators["volatility_1y"], np.nan)
    sessions_per_year = history.exchange.sessions_per_year
    values = {f"return_{window}": compute_return(history.columns["adj_close"], window) for window in _RETURN_DAYS}
    for window in ("1d", "1w", "1m", "3m", "1y"):
        years = max(_RETURN_DAYS[window] / 365, 1 / sessions_per_year)
        values[f"move_{window}"] = np.log1p(values[f"return_{window}"]) / (yearly_volatility * np.sqrt(years))
    for bar_count in (20, 50, 200):
        values[f"above_sma_{bar_count}"] = close / indicators[f"sma_{bar_count}"] - 1
    for window, bar_count in (("1m", 21), ("3m", 63)):
        low, high = adjusted.rolling(bar_count).min(), adjusted.rolling(bar_count).max()
        values[f"range_{window}"] = ((adjusted - low) / (high - low)).to_numpy()
    volume = pd.Series(history.columns["volume"]).where(history.columns["volume"] > 0)
    two_week_volatility = pd.Series(np.log(adjusted)).diff().rolling(10).std().to_numpy() * np.sqrt(sessions_per_year)
    values |= {
        "sma_cross": indicators["sma_50"] / indicators["sma_200"] - 1,
        "below_high": 1 - close / indicators["high_52w"],
        "above_low": close / indicators["low_52w"] - 1,
        "rsi": indicators["rsi_14"],
        "volatility": indicators["volatility_1m"],
        "volatility_change": indicators["volatility_1m"] / yearly_volatility,
        "volatility_2w": two_week_volatility / yearly_volatility,
        "volume_1w": indicators["volume_ratio"],
        "volume_1d": (volume / volume.rolling(60, min_periods=20).mean()).to_numpy(),
    }
    for name, prices in indices.items():
        values[f"{name}_return_1m"] = compute_return(prices, "1m")
        values[f"{name}_trend"] = prices / pd.Series(prices).rolling(200, min_periods=190).mean().to_numpy() - 1
    if "market" in indices:
        values["market_return_1w"] = compute_return(indices["market"], "1w")
        values["excess_return_1m"] = values["return_1m"] - values["market_return_1m"]
    return values
