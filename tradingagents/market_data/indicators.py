"""Technical indicators. No row depends on a later row, so one pass serves every date."""

import numpy as np
import pandas as pd
import stockstats

from tradingagents.domain.arrays import Floats, Rows
from tradingagents.market_data.prices import PriceHistory

# Indicator name -> (stockstats column, minimum bar count).
_STOCKSTATS_COLUMNS = {
    "sma_20": ("close_20_sma", 20),
    "sma_50": ("close_50_sma", 50),
    "sma_200": ("close_200_sma", 200),
    "rsi_14": ("rsi_14", 15),
    "macd": ("macd", 26),
    "macd_signal": ("macds", 34),
    "bollinger_upper": ("boll_ub", 20),
    "bollinger_lower": ("boll_lb", 20),
    "atr_14": ("atr_14", 15),
}
RETURN_WINDOWS = {"return_1w": 7, "return_1m": 30, "return_3m": 91, "return_1y": 365}
PRICE_INDICATORS = frozenset({*_STOCKSTATS_COLUMNS, "high_52w", "low_52w"} - {"rsi_14"})


def find_window_starts(stock: PriceHistory, days: int) -> Rows:
    """Return, for each bar of `stock`, the last row at least `days` calendar days earlier, or -1."""
    return np.asarray(np.searchsorted(stock.days, stock.days - np.timedelta64(days, "D"), side="right") - 1)


def compute_indicators(stock: PriceHistory, benchmark: Floats | None) -> dict[str, Floats]:
    """Return one array per indicator, aligned with the bars of `stock`; NaN during warm-up or without input.

    `benchmark` holds the benchmark's adjusted closes, aligned with the same bars. Returns and volatilities are
    fractions.
    """
    bars = stock.bars
    close = bars["close"]
    high, low = bars["high"].fillna(close), bars["low"].fillna(close)
    stats = stockstats.wrap(pd.DataFrame({"close": close, "high": high, "low": low}))
    bar_counts = np.arange(1, len(bars) + 1)
    table = {
        name: np.where(bar_counts >= min_bars, stats[column].to_numpy(), np.nan)
        for name, (column, min_bars) in _STOCKSTATS_COLUMNS.items()
    }
    table["atr_14"] = np.where(bars["high"].notna(), table["atr_14"], np.nan)
    table["high_52w"] = high.rolling("365D").max().to_numpy()
    table["low_52w"] = low.rolling("365D").min().to_numpy()

    log_returns = pd.Series(np.log(bars["adj_close"])).diff()
    annualisation_factor = np.sqrt(stock.exchange.sessions_per_year)
    table["volatility_1m"] = log_returns.rolling(21).std().to_numpy() * annualisation_factor
    table["volatility_1y"] = log_returns.rolling("365D", min_periods=60).std().to_numpy() * annualisation_factor
    volume = bars["volume"].where(bars["volume"] > 0)
    table["volume_ratio"] = (volume.rolling(5).mean() / volume.rolling(60, min_periods=20).mean()).to_numpy()

    adjusted_close = stock.columns["adj_close"]
    table["record_years"] = years = (stock.days - stock.days[0]).astype(float) / 365.25
    table["record_annual_return"] = (adjusted_close / adjusted_close[0]) ** (1 / np.maximum(years, 1)) - 1
    table["record_worst_fall"] = np.minimum.accumulate(adjusted_close / np.maximum.accumulate(adjusted_close)) - 1

    for name, days in RETURN_WINDOWS.items():
        start_rows = find_window_starts(stock, days)
        for prefix, series in (("", stock.columns["adj_close"]), ("benchmark_", benchmark)):
            if series is not None:
                table[prefix + name] = np.where(start_rows >= 0, series / series[start_rows] - 1, np.nan)
    return table
