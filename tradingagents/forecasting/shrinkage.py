"""Shrinkage of past outcomes toward a prior, weighted by effective sample size.

Returns and drawdowns are logs. In an `OutcomeDistribution` they are in units of each episode's own sigma, and
returns are net of `compute_drift`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.domain.base_rate import QUANTILES
from tradingagents.domain.inputs import SECONDS_PER_DAY

QUANTILE_LEVELS = np.array([*QUANTILES.values()])
DRAWDOWN_LEVELS = np.array([0.50, 0.05])
_MEDIAN_INDEX = 3

# By horizon in days, from `scripts/fit_volatility.py` on US stocks before 2014.
PRIOR_QUANTILES = {
    1: (-1.633, -1.23, -0.618, 0.015, 0.655, 1.261, 1.637),
    7: (-1.677, -1.24, -0.606, 0.048, 0.684, 1.253, 1.607),
    30: (-1.748, -1.271, -0.578, 0.108, 0.725, 1.255, 1.576),
    90: (-1.762, -1.261, -0.554, 0.138, 0.75, 1.252, 1.556),
}
PRIOR_DRAWDOWNS = {
    1: (0.0, -1.617),
    7: (-0.357, -1.79),
    30: (-0.45, -2.001),
    90: (-0.464, -2.184),
}

# A margin for out-of-sample distribution shift, by horizon. Tuned for 90% walk-forward coverage.
_WIDENING = {7: 0.03, 30: 0.04, 90: 0.11}
_MAX_WIDENING_REDUCTION = 0.25
# Measured between the standardised returns of two stocks over one window; alike at every horizon.
SAME_WINDOW_CORRELATION = 0.3
# By horizon. A long window's spread depends on a few market regimes, so its outcomes get less weight.
_SPREAD_PRIOR_CASES = {7: 500, 30: 2000}
# The precision of drift depends on elapsed time, not on sampling frequency. This is about 270 stock-years.
_DRIFT_PRIOR_CASE_DAYS = 100_000
# A median this many standard errors from the prior's is believed sooner. Its error is 1.25 sigmas / sqrt(cases).
_DRIFT_THRESHOLD = 3 * 1.25

# Weekly outcomes calibrate every horizon: longer outcomes are too few and become known too late.
CALIBRATION_HORIZON = 7
_HALF_LIFE_DAYS = 365
_CALIBRATION_PRIOR_CASES = 100
_TICKER_PRIOR_WEEKS = 250
# Near calibration, returns 1% wider miss the bands about 1.4% more often.
_WIDTH_ELASTICITY = 0.7


@dataclass(frozen=True)
class OutcomeDistribution:
    """Outcomes over one horizon: returns at QUANTILE_LEVELS, and drawdowns at DRAWDOWN_LEVELS."""

    quantiles: Floats
    drawdowns: Floats
    cases: float

    @property
    def median(self) -> float:
        """The median return."""
        return float(self.quantiles[_MEDIAN_INDEX])

    def scale_spread(self, factor: float) -> OutcomeDistribution:
        """Return the distribution with the same median and shape, and `factor` times the spread."""
        median = self.median
        return replace(self, quantiles=median + factor * (self.quantiles - median), drawdowns=factor * self.drawdowns)


@dataclass(frozen=True)
class Calibration:
    """Spread factors from recent outcomes: `overall` against the prior, and `by_ticker` code against `overall`.

    `weight`, from 0 to 1, is the weight of those outcomes against the prior.
    """

    overall: float = 1.0
    by_ticker: Mapping[int, float] = field(default_factory=dict)
    weight: float = 0.0

    def get_widening(self, horizon: int) -> float:
        """Return the spread factor, above 1, that allows for distribution shift over `horizon` calendar days."""
        margin = float(np.interp(horizon, [*_WIDENING], [*_WIDENING.values()]))
        return 1 + margin * (1 - _MAX_WIDENING_REDUCTION * self.weight)


def get_prior(horizon: int) -> OutcomeDistribution:
    """Return the unwidened prior for `horizon` calendar days, clamped to the range of fitted horizons."""
    return OutcomeDistribution(
        quantiles=_interpolate_horizons(PRIOR_QUANTILES, horizon),
        drawdowns=_interpolate_horizons(PRIOR_DRAWDOWNS, horizon),
        cases=0.0,
    )


def compute_rise_probability(quantiles: Floats) -> Floats:
    """Return the probability of a positive return for each row of `quantiles`, interpolated between their levels."""
    fractions_below = np.clip(-quantiles[:, :-1] / np.maximum(np.diff(quantiles), 1e-12), 0, 1)
    return np.asarray(1 - QUANTILE_LEVELS[0] - (fractions_below * np.diff(QUANTILE_LEVELS)).sum(axis=1))


class CalibrationSample:
    """How often outcomes fell outside the prior's 50%, 80% and 90% intervals, by ticker and week.

    Counting exceedances bounds the influence of one crash or one bad price.

    Args:
        tickers: Each outcome's ticker code. There is at least one outcome.
        days: Each outcome's start, as a day number.
        known_at: When each outcome became known, in epoch seconds.
        returns: Standardised log returns over CALIBRATION_HORIZON.
    """

    def __init__(self, tickers: Ints, days: Ints, known_at: Ints, returns: Floats) -> None:
        edges = get_prior(CALIBRATION_HORIZON).quantiles
        misses = sum((returns < edges[band]) * 1.0 + (returns > edges[-1 - band]) for band in range(_MEDIAN_INDEX))
        self._first_day, code_count = days.min(), tickers.max() + 1
        # A ticker counts once in a week, however densely it was sampled.
        cells, cell_indices = np.unique(
            (days - self._first_day) // CALIBRATION_HORIZON * code_count + tickers, return_inverse=True
        )
        self._weeks, self._tickers = np.divmod(cells, code_count)
        order = np.argsort(known_at, kind="stable")
        self._known_at, self._cell_indices = known_at[order], cell_indices[order]
        self._misses = np.asarray(misses / (2 * QUANTILE_LEVELS[:_MEDIAN_INDEX].sum()))[order]

    def fit_calibration(self, now: int) -> Calibration:
        """Return the calibration from the outcomes known at `now`, in epoch seconds; older ones weigh less."""
        cell_indices = self._cell_indices[: np.searchsorted(self._known_at, now, side="right")]
        if not len(cell_indices):
            return Calibration()
        outcome_counts = np.bincount(cell_indices)
        cells = np.flatnonzero(outcome_counts > 0)
        miss_rates = np.bincount(cell_indices, self._misses[: len(cell_indices)])[cells] / outcome_counts[cells]
        week = self._weeks[cells]
        ticker_counts = np.bincount(week)
        ages = now // SECONDS_PER_DAY - self._first_day - np.arange(len(ticker_counts)) * CALIBRATION_HORIZON
        week_weights = 0.5 ** (ages / _HALF_LIFE_DAYS)
        cases = float((week_weights * _discount_correlation(ticker_counts)).sum())
        return _compute_calibration(self._tickers[cells], miss_rates, week_weights[week], cases)


def _compute_calibration(ticker: Ints, miss_rates: Floats, weights: Floats, cases: float) -> Calibration:
    sample_weight = cases / (cases + _CALIBRATION_PRIOR_CASES)
    rate = float(np.average(miss_rates, weights=weights))
    overall = 1 + sample_weight * (rate - 1)
    # Dividing by the larger rate keeps the factor finite and positive, even if nothing or everything missed.
    weeks, ticker_misses = np.bincount(ticker, weights), np.bincount(ticker, weights * miss_rates)
    ticker_factors = 1 + (ticker_misses - rate * weeks) / (max(rate, overall) * (weeks + _TICKER_PRIOR_WEEKS))
    return Calibration(
        overall**_WIDTH_ELASTICITY, dict(enumerate((ticker_factors**_WIDTH_ELASTICITY).tolist())), sample_weight
    )


def count_independent_cases(tickers: Ints, days: Ints, horizon: int) -> float:
    """Return the effective sample size of episodes with the codes `tickers` and the day numbers `days`.

    Time is divided into blocks of `horizon` days. A ticker counts once per block, and the tickers of a block are
    correlated, so a block contributes at most about 3.3.
    """
    if len(days) == 0:
        return 0.0
    blocks = (days - days.min()) // horizon
    is_present = np.zeros((blocks.max() + 1, tickers.max() + 1), dtype=np.bool_)
    is_present[blocks, tickers] = True
    return float(_discount_correlation(is_present.sum(axis=1)).sum())


def _discount_correlation(ticker_counts: Ints) -> Floats:
    return np.asarray(ticker_counts / (1 + SAME_WINDOW_CORRELATION * (ticker_counts - 1)))


def compute_spread_weight(cases: float, horizon: int) -> float:
    """Return the weight, from 0 to 1, of `cases` independent outcomes in the spread over `horizon` days."""
    return cases / (cases + float(np.interp(horizon, [*_SPREAD_PRIOR_CASES], [*_SPREAD_PRIOR_CASES.values()])))


class OutcomeSample:
    """Outcomes over `horizon` calendar days, sorted once, so that those known at any instant are quick to summarise.

    Args:
        horizon: In calendar days.
        tickers: Each outcome's ticker code.
        days: Each outcome's start, as a day number.
        known_at: When each outcome became known, in epoch seconds.
        returns: Standardised log returns, net of `compute_drift`.
        drawdowns: Standardised log drawdowns.
    """

    def __init__(
        self, horizon: int, tickers: Ints, days: Ints, known_at: Ints, returns: Floats, drawdowns: Floats
    ) -> None:
        self._horizon = horizon
        self._sorted = [(values[order := np.argsort(values)], known_at[order]) for values in (returns, drawdowns)]
        # The running total of `count_independent_cases`: a ticker's first outcome in a block adds to it.
        order = np.argsort(known_at, kind="stable")
        blocks = (days[order] - (days.min() if len(days) else 0)) // horizon
        firsts = np.sort(np.unique(blocks * (tickers.max(initial=0) + 1) + tickers[order], return_index=True)[1])
        by_block = np.argsort(blocks[firsts], kind="stable")
        sorted_blocks, ranks = blocks[firsts][by_block], np.empty(len(firsts), np.int64)
        ranks[by_block] = np.arange(len(firsts)) - np.searchsorted(sorted_blocks, sorted_blocks)
        self._case_times = known_at[order][firsts]
        self._case_totals = np.cumsum(_discount_correlation(ranks + 1) - _discount_correlation(ranks))

    def update_distribution(self, prior: OutcomeDistribution, now: int) -> OutcomeDistribution:
        """Return `prior` updated with the outcomes known at `now`, in epoch seconds."""
        if not (count := np.searchsorted(self._case_times, now, side="right")):
            return replace(prior, cases=0.0)
        cases, horizon = float(self._case_totals[count - 1]), self._horizon
        returns, drawdowns = (values[known_at <= now] for values, known_at in self._sorted)
        sample_weight = compute_spread_weight(cases, horizon)
        drift_weight = cases * horizon / (cases * horizon + _DRIFT_PRIOR_CASE_DAYS)
        shift = _compute_quantiles(returns, QUANTILE_LEVELS) - prior.quantiles
        median_shift = shift[_MEDIAN_INDEX]
        if (z_squared := cases * median_shift**2) > _DRIFT_THRESHOLD**2:
            drift_weight = max(drift_weight, 1 - _DRIFT_THRESHOLD**2 / z_squared)
        drawdown_shift = _compute_quantiles(drawdowns, DRAWDOWN_LEVELS) - prior.drawdowns
        return OutcomeDistribution(
            quantiles=prior.quantiles + drift_weight * median_shift + sample_weight * (shift - median_shift),
            drawdowns=prior.drawdowns + sample_weight * drawdown_shift,
            cases=cases,
        )


def _compute_quantiles(ordered: Floats, levels: Floats) -> Floats:
    # The i-th of n values has level i / (n + 1), so that a small sample does not narrow the tails.
    positions = np.clip(levels * (len(ordered) + 1) - 1, 0, len(ordered) - 1)
    lower, upper = ordered[np.floor(positions).astype(int)], ordered[np.ceil(positions).astype(int)]
    return np.asarray(lower + positions % 1 * (upper - lower))


def _interpolate_horizons(table: Mapping[int, Sequence[float]], horizon: int) -> Floats:
    columns = np.array([*table.values()]).T
    return np.array([np.interp(np.log(horizon), np.log([*table]), column) for column in columns])
