"""Fit the volatility coefficients and the base rate's priors, and print them as Python.

Usage: python scripts/fit_volatility.py DATA_DIRECTORY 2014-01-01 --every 2
       python scripts/fit_volatility.py DATA_DIRECTORY 2014-01-01 --without-dates
"""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from tradingagents.application import Application
from tradingagents.domain.arrays import Floats
from tradingagents.domain.drift import compute_drift
from tradingagents.domain.inputs import end_of_day
from tradingagents.forecasting.shrinkage import CALIBRATION_HORIZON, DRAWDOWN_LEVELS, QUANTILE_LEVELS
from tradingagents.forecasting.volatility import (
    HORIZONS,
    LEVELS,
    RELEASE_PREDICTORS,
    compute_predictors,
    count_bars_in_horizon,
    list_adjustment_predictors,
)
from tradingagents.market_data.prices import PRICE_COLUMNS
from tradingagents.market_data.stock import MIN_BARS
from tradingagents.services.memory_build import select_tickers

# A stride of 3 samples all weekdays; adjacent bars are almost redundant.
STRIDE = 3
NORMAL_QUANTILES = np.array([-1.645, -1.282, -0.674, 0.0, 0.674, 1.282, 1.645])


def read_stocks(directory: Path, cutoff: date, skipped: Sequence[str], step: int) -> list[pd.DataFrame]:
    """Return the risk inputs before `cutoff` of every `step`-th ticker in `directory`, except those in `skipped`."""
    with Application({"data_dir": directory}) as application:
        tickers = sorted(set(select_tickers(application, None, use_all=True)) - set(skipped))[::step]
        tables = [application.market.get_stock(ticker, end_of_day(cutoff)).get_risk_inputs() for ticker in tickers]
    tables = [bars[bars.index < pd.Timestamp(cutoff)] for bars in tables]
    return [bars for bars in tables if len(bars) > MIN_BARS + max(HORIZONS)]


def build_cases(bars: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Return sampled predictors of `bars`, with the log return and drawdown over the next `horizon` days."""
    log_close = np.log(bars["close"].to_numpy())
    days = bars.index.to_numpy(dtype="datetime64[D]").astype(np.int64)
    ends = np.searchsorted(days, days + horizon)
    starts = np.arange(MIN_BARS - 1, len(bars), STRIDE)
    starts = starts[ends[starts] < len(bars)]
    min_log_close = np.array([log_close[start : ends[start] + 1].min() for start in starts])
    table = pd.DataFrame(compute_predictors(bars), bars.index).iloc[starts]
    return table.assign(outcome=log_close[ends[starts]] - log_close[starts], drawdown=min_log_close - log_close[starts])


def fit_coefficients(
    table: pd.DataFrame, horizon: int, release_weights: Floats | None, *, has_dates: bool
) -> tuple[Floats, Floats, Floats]:
    """Minimise pinball loss on the cases in `table` for `horizon` days.

    Args:
        table: The result of `build_cases`.
        horizon: In calendar days.
        release_weights: The weights of RELEASE_PREDICTORS, or None to fit them.
        has_dates: Whether to fit the model that uses earnings dates.

    Returns:
        The coefficients, the release weights and each case's sigma.
    """
    levels = (
        table[list(LEVELS)].to_numpy()
        * np.sqrt(count_bars_in_horizon(table["bars_per_day"].to_numpy(), horizon))[:, None]
    )
    predictors = table[list_adjustment_predictors(horizon, has_dates=has_dates)].to_numpy()
    release_counts = table[f"releases_{horizon}"].fillna(0).to_numpy()
    releases = table[list(RELEASE_PREDICTORS)].to_numpy() * np.sqrt(release_counts)[:, None]
    reference = levels[:, LEVELS.index("level_60")]
    outcome = table["outcome"].to_numpy() - compute_drift(reference, horizon)
    # Without weights, the most volatile stocks and years would dominate the fit.
    sample_weights = 10 / (reference * len(table))
    split_indices = np.cumsum([len(LEVELS), predictors.shape[1], len(RELEASE_PREDICTORS)])

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        weights, slopes, move_weights, quantiles = np.split(parameters, split_indices)
        adjustment = np.exp(predictors @ slopes)
        base, release = (levels @ weights) * adjustment, releases @ move_weights
        scale = np.hypot(base, release)
        error = outcome - quantiles[:, None] * scale
        loss_slope = (QUANTILE_LEVELS[:, None] - (error < 0)) * sample_weights
        variance_gradient = -quantiles @ loss_slope / scale
        quantile_gradient = -loss_slope @ scale
        # The loss fixes only sigma times the quantiles. A penalty gives the 90% band the width of a normal one.
        excess_width = quantiles[-1] - quantiles[0] - np.ptp(NORMAL_QUANTILES)
        quantile_gradient[[0, -1]] += [-20 * excess_width, 20 * excess_width]
        gradient = [
            (variance_gradient * base * adjustment) @ levels,
            (variance_gradient * base**2) @ predictors,
            (variance_gradient * release) @ releases,
            quantile_gradient,
        ]
        return float((error * loss_slope).sum() + 10 * excess_width**2), np.concatenate(gradient)

    # A positive floor on the longest level keeps the scale positive.
    bounds = [(0.0, np.inf)] * (len(LEVELS) - 1) + [(0.001, np.inf)] + [(-np.inf, np.inf)] * predictors.shape[1]
    bounds += [(0.0, np.inf)] * 2 if release_weights is None else [(weight, weight) for weight in release_weights]
    bounds += [(-np.inf, np.inf)] * len(NORMAL_QUANTILES)
    start = np.concatenate([np.full(len(LEVELS), 0.25), np.zeros(predictors.shape[1]), np.ones(2), NORMAL_QUANTILES])
    solution = minimize(compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-8).x
    weights, slopes, move_weights, _ = np.split(solution, split_indices)
    sigmas = np.hypot((levels @ weights) * np.exp(predictors @ slopes), releases @ move_weights)
    return np.concatenate([weights, slopes]), move_weights, sigmas


def fit_constants(stocks: Sequence[pd.DataFrame], *, has_dates: bool) -> dict[str, Floats | dict[int, Floats]]:
    """Return the constants fitted on the risk inputs in `stocks`, by name, for the model with or without dates."""
    stocks = stocks if has_dates else [bars[PRICE_COLUMNS] for bars in stocks]
    closes = [bars.assign(open=np.nan, high=np.nan, low=np.nan) for bars in stocks]
    with_ranges, close_only, quantiles, drawdowns = {}, {}, {}, {}
    release_weights = None
    # The release weights are fitted on weekly outcomes, and serve every horizon.
    for horizon in sorted(HORIZONS, key=lambda horizon: horizon != CALIBRATION_HORIZON):
        table, close_table = (pd.concat([build_cases(bars, horizon) for bars in group]) for group in (stocks, closes))
        if has_dates:
            table, close_table = (cases.dropna(subset=f"releases_{horizon}") for cases in (table, close_table))
        with_ranges[horizon], release_weights, sigmas = fit_coefficients(
            table, horizon, release_weights, has_dates=has_dates
        )
        close_only[horizon], _, _ = fit_coefficients(close_table, horizon, release_weights, has_dates=has_dates)
        quantiles[horizon] = np.quantile((table["outcome"] - compute_drift(sigmas, horizon)) / sigmas, QUANTILE_LEVELS)
        drawdowns[horizon] = np.quantile(table["drawdown"] / sigmas, DRAWDOWN_LEVELS)
    if not has_dates or release_weights is None:
        return {"WITH_RANGES": with_ranges, "CLOSE_ONLY": close_only}
    return {
        "WITH_RANGES_AND_DATES": with_ranges,
        "CLOSE_ONLY_AND_DATES": close_only,
        "RELEASE_WEIGHTS": release_weights,
        "PRIOR_QUANTILES": quantiles,
        "PRIOR_DRAWDOWNS": drawdowns,
    }


def format_literal(values: Iterable[float] | Mapping[int, Floats]) -> str:
    """Format `values` to three decimals, as a tuple or as a dictionary of tuples."""
    if isinstance(values, Mapping):
        return "{\n" + "".join(f"    {key}: {format_literal(row)},\n" for key, row in sorted(values.items())) + "}"
    return repr(tuple(round(float(value), 3) + 0.0 for value in values))


def main() -> None:
    """Print the constants fitted on the directory given on the command line."""
    parser = argparse.ArgumentParser(description="Fit the volatility coefficients and base-rate priors.")
    parser.add_argument("data_directory", type=Path, help="a data directory with prices, earnings and the VIX")
    parser.add_argument("cutoff", type=date.fromisoformat, help="use only prices before this date")
    parser.add_argument("--skip", nargs="*", default=["SPY"], help="tickers to leave out (default: SPY)")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every N-th ticker, alphabetically")
    parser.add_argument("--without-dates", action="store_true", help="fit the model for assets with no earnings dates")
    arguments = parser.parse_args()
    stocks = read_stocks(arguments.data_directory, arguments.cutoff, arguments.skip, arguments.every)
    if not arguments.without_dates:
        stocks = [bars for bars in stocks if "reaction" in bars and bars["reaction"].notna().any()]
    if not stocks:
        parser.error(f"no ticker in {arguments.data_directory} has enough prices and earnings before the cut-off")
    for name, values in fit_constants(stocks, has_dates=not arguments.without_dates).items():
        print(f"{name} = {format_literal(values)}")


if __name__ == "__main__":
    main()
