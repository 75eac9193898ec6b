"""Scenarios for several stocks together: the standardised returns of past windows, rescaled to today's forecasts."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.forecasting.shrinkage import QUANTILE_LEVELS, SAME_WINDOW_CORRELATION

# One window starts on each weekday, so this is about five years.
MAX_WINDOWS = 1300
_MIN_SCENARIOS = 500
# A stock with fewer known windows is simulated entirely.
_MIN_KNOWN_WINDOWS = 120
# A stock's windows are rescaled so that their median and this interval equal those of its forecast.
_MATCHED_LEVELS = (0.10, 0.50, 0.90)
_MATCHED_COLUMNS = np.searchsorted(QUANTILE_LEVELS, _MATCHED_LEVELS)
_NORMAL_INTERVAL_WIDTH = 2.5631
_MAX_DEVIATIONS = 8.0
_BAD_CASE_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class PortfolioRiskModel:
    """Equally likely scenarios of the simple `returns` of `tickers`, with shape (len(tickers), scenarios).

    In every method, `weights` are signed fractions of equity by ticker, and the rest is cash, which earns nothing. A
    ticker that is not in `tickers` counts as cash. Results are fractions of equity.
    """

    tickers: tuple[str, ...]
    returns: Floats

    def compute_returns(self, weights: Mapping[str, float]) -> Floats:
        """Return the return of the portfolio with `weights` in each scenario."""
        return np.asarray(self._to_vector(weights) @ self.returns)

    def compute_bad_case(self, weights: Mapping[str, float]) -> float:
        """Return the 5% point of the return of the portfolio with `weights`. It is negative for a loss."""
        return _compute_sorted_quantiles(np.sort(self.compute_returns(weights)), [_BAD_CASE_LEVEL]).item()

    def compute_quantiles(self, weights: Mapping[str, float]) -> Floats:
        """Return the quantiles at QUANTILE_LEVELS of the return of the portfolio with `weights`."""
        return _compute_sorted_quantiles(np.sort(self.compute_returns(weights)), QUANTILE_LEVELS)

    def compute_tail_returns(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Return each holding's mean part of the worst 5% of scenarios. Their sum is the expected shortfall."""
        count = round(_BAD_CASE_LEVEL * self.returns.shape[1])
        worst = np.argsort(self.compute_returns(weights), kind="stable")[:count]
        parts = self._to_vector(weights) * self.returns[:, worst].mean(axis=1)
        return {ticker: part for ticker, part in zip(self.tickers, parts.tolist(), strict=True) if weights.get(ticker)}

    def _to_vector(self, weights: Mapping[str, float]) -> Floats:
        return np.array([weights.get(ticker, 0.0) for ticker in self.tickers], np.float64)


def normalize_windows(tickers: Sequence[str], windows: Floats) -> Floats:
    """Return complete scenarios, in which each stock has a median of 0 and the 80% interval of a standard normal.

    A missing value is simulated from the other stocks' mean in that window, and noise that is seeded by the ticker.

    Args:
        tickers: The ticker of each row of `windows`. There is at least one.
        windows: Standardised log returns, with one column for each of at most MAX_WINDOWS past windows, latest first.
            NaN is unknown.
    """
    values = np.stack([_normalize_row(row) for row in windows])
    values = values[:, np.isfinite(values).any(axis=0)]
    values = np.pad(values, ((0, 0), (0, max(_MIN_SCENARIOS - values.shape[1], 0))), constant_values=np.nan)
    is_known = np.isfinite(values)
    if is_known.all():
        return values
    counts, correlation = is_known.sum(axis=0), SAME_WINDOW_CORRELATION
    # The sum of n values with a common correlation has a variance of n (1 + correlation (n - 1)).
    sums = np.nansum(values, axis=0) / np.sqrt(np.maximum(counts * (1 + correlation * (counts - 1)), 1))
    factor = np.where(counts > 0, sums, _generate_noise("")[: len(counts)])
    for ticker, row, is_row_known in zip(tickers, values, is_known, strict=True):
        if not is_row_known.all():
            simulated = correlation**0.5 * factor + (1 - correlation) ** 0.5 * _generate_noise(ticker)[: len(row)]
            row[~is_row_known] = _normalize_row(simulated)[~is_row_known]
    return values


def create_risk_model(tickers: Sequence[str], scenarios: Floats, forecasts: Floats) -> PortfolioRiskModel:
    """Return the model of `tickers` in which the `scenarios` of `normalize_windows` match `forecasts`.

    `forecasts` has one row of log-return quantiles at QUANTILE_LEVELS for each ticker.
    """
    low, median, high = forecasts[:, _MATCHED_COLUMNS].T[:, :, None]
    return PortfolioRiskModel(tuple(tickers), np.expm1(median + (high - low) / _NORMAL_INTERVAL_WIDTH * scenarios))


def _normalize_row(row: Floats) -> Floats:
    known = np.sort(row[np.isfinite(row)])
    if len(known) >= _MIN_KNOWN_WINDOWS:
        low, median, high = _compute_sorted_quantiles(known, _MATCHED_LEVELS)
        if high > low:
            scaled = (row - median) * (_NORMAL_INTERVAL_WIDTH / (high - low))
            return np.asarray(scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS))
    return np.full(len(row), np.nan)


def _compute_sorted_quantiles(ordered: Floats, levels: Sequence[float] | Floats) -> Floats:
    return np.asarray(np.interp(np.multiply(levels, len(ordered) + 1) - 1, np.arange(len(ordered)), ordered))


@lru_cache(256)
def _generate_noise(ticker: str) -> Floats:
    return np.random.default_rng(zlib.crc32(ticker.encode())).standard_normal(MAX_WINDOWS)


EMPTY_RISK_MODEL = PortfolioRiskModel((), np.zeros((0, _MIN_SCENARIOS)))
