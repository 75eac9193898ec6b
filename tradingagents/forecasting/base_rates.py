"""The base rate: a built-in prior, updated with the memory's outcomes and moved by its lessons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.domain.base_rate import QUANTILES, BaseRate, Forecast
from tradingagents.domain.conditions import evaluate_conditions, format_condition
from tradingagents.domain.drift import compute_drift
from tradingagents.domain.episode_pool import NEVER, EpisodePool
from tradingagents.domain.lesson import Lesson, Measure
from tradingagents.domain.market import Situation
from tradingagents.domain.state import States, encode_state
from tradingagents.forecasting import shrinkage
from tradingagents.forecasting.lesson_statistics import NO_EFFECTS, ConditionStatistics, Effects
from tradingagents.forecasting.placebo import shuffle_outcomes

ANALOG_COUNT = 500

# If the memory's weight is below this at every horizon, `leans_on_volatility` is set.
_MIN_MEMORY_WEIGHT = 0.5
# Windows in which releases cause this fraction of the variance have their own distribution. A forecast blends the two.
_RELEASE_SHARE, _RELEASE_BLEND_WIDTH = 0.3, 0.2
_SPREAD_FACTOR_LIMITS = (0.5, 2.0)
_MEASURES: tuple[Measure, Measure] = ("return", "volatility")


class _Pooled(NamedTuple):
    ordinary: shrinkage.OutcomeDistribution
    release: shrinkage.OutcomeDistribution
    cases: float
    share_rose: float | None


@dataclass(frozen=True, eq=False)
class ForecastArrays:
    """One horizon's forecasts for many cases, as log returns.

    Attributes:
        quantiles: Shape (cases, len(QUANTILES)).
        drawdowns: The typical and the bad case, with shape (cases, 2).
        share_rose: The probability of a positive return.
    """

    quantiles: Floats
    drawdowns: Floats
    share_rose: Floats


class BaseRateModel:
    """Computes base rates and lessons from the episodes in `pool`, using only outcomes known at the given time.

    Without `use_lessons` it finds no lesson, so no condition moves a forecast. With `placebo_seed` the outcomes are
    shuffled.

    Attributes:
        source_pool: The argument `pool`.
        pool: The pool that forecasts use, which is the placebo if there is one.
    """

    def __init__(self, pool: EpisodePool, use_lessons: bool = True, placebo_seed: int | None = None) -> None:
        self.source_pool = pool
        self.pool = pool if placebo_seed is None else shuffle_outcomes(pool, placebo_seed)
        self._use_lessons = use_lessons
        self._get_pooled = lru_cache(64)(self._compute_pooled)  # the same for every ticker on a day
        self._get_calibration = lru_cache(64)(self._fit_calibration)
        self._get_statistics = lru_cache(None)(self._compute_statistics)
        self._get_samples = lru_cache(None)(self._build_samples)
        self._get_residuals = lru_cache(None)(self.pool.compute_residuals)

    def compute_base_rate(
        self, ticker: str, situation: Situation, analogs: Ints, now: int, horizons: Sequence[int]
    ) -> BaseRate:
        """Return one forecast per horizon, and the lessons that moved them.

        Args:
            ticker: Selects the per-ticker calibration.
            situation: Supplies the sigmas that scale standardised returns, and the values that conditions test.
            analogs: Row indices into the pool. They are only counted.
            now: The cutoff, in Unix seconds.
            horizons: In calendar days.
        """
        forecasts, risk = [], situation.release_risk
        arrays = self.forecast_states([ticker], States.from_bytes([encode_state(situation)]), now, horizons)
        for horizon, forecast in arrays.items():
            pooled, outcomes = self._get_pooled(horizon, now), self.pool.outcomes.get(horizon)
            rows = analogs[outcomes.known_at[analogs] <= now] if outcomes else analogs[:0]
            analog_cases = shrinkage.count_independent_cases(self.pool.tickers[rows], self.pool.days[rows], horizon)
            typical, bad_case = np.expm1(forecast.drawdowns[0]).tolist()
            release_probability = min(risk.get_count(horizon), 1.0) if risk else 0.0
            gap_sigmas = self._get_pooled(shrinkage.CALIBRATION_HORIZON, now).release.quantiles[0]
            forecasts.append(
                Forecast(
                    horizon=horizon,
                    quantiles=dict(zip(QUANTILES, np.expm1(forecast.quantiles[0]).tolist(), strict=True)),
                    share_rose=forecast.share_rose.item(),
                    share_rose_all_history=pooled.share_rose,
                    typical_drawdown=typical,
                    bad_case_drawdown=bad_case,
                    analogs=len(rows),
                    independent_cases=round(analog_cases),
                    memory_weight=shrinkage.compute_spread_weight(pooled.cases, horizon),
                    release_probability=release_probability,
                    bad_case_gap=float(np.expm1(gap_sigmas * risk.move)) if risk and release_probability else 0.0,
                )
            )
        leans_on_volatility = all(forecast.memory_weight < _MIN_MEMORY_WEIGHT for forecast in forecasts)
        return BaseRate(tuple(forecasts), leans_on_volatility, self.list_lessons(now, situation, horizons))

    def forecast_states(
        self, tickers: Sequence[str], states: States, now: int, horizons: Sequence[int]
    ) -> dict[int, ForecastArrays]:
        """Return, for `horizons` in calendar days, the forecasts at `now` (Unix seconds) of `tickers` in `states`."""
        calibration, holds = self._get_calibration(now), evaluate_conditions(states.variables)
        codes = self.pool.ticker_codes
        ticker_factors = np.array([calibration.by_ticker.get(codes.get(ticker, -1), 1.0) for ticker in tickers])
        return {
            horizon: self._forecast_horizon(
                states, holds, ticker_factors * calibration.get_widening(horizon), now, horizon
            )
            for horizon in horizons
        }

    def _forecast_horizon(
        self, states: States, holds: NDArray[np.bool_], spread_factors: Floats, now: int, horizon: int
    ) -> ForecastArrays:
        sigmas, release_shares = states.compute_scales(horizon)
        ordinary, release, *_ = self._get_pooled(horizon, now)
        blend = np.clip((release_shares[:, None] - _RELEASE_SHARE) / _RELEASE_BLEND_WIDTH + 0.5, 0, 1)
        shifts, widenings = (effects.compute_shift(holds) for effects in self._get_effects(horizon, now))
        spreads = (sigmas * spread_factors * np.clip(1 + widenings, *_SPREAD_FACTOR_LIMITS))[:, None]
        medians = compute_drift(sigmas, horizon) + sigmas * (ordinary.median + shifts)
        deviations = (1 - blend) * (ordinary.quantiles - ordinary.median) + blend * (release.quantiles - release.median)
        quantiles = medians[:, None] + spreads * deviations
        # The lowest close comes halfway through the window on average, so it gets half of a lesson's shift.
        drawdowns = spreads * ((1 - blend) * ordinary.drawdowns + blend * release.drawdowns)
        drawdowns = np.minimum(drawdowns + (sigmas * shifts / 2)[:, None], 0)
        return ForecastArrays(quantiles, drawdowns, shrinkage.compute_rise_probability(quantiles))

    def list_lessons(
        self, now: int, situation: Situation | None = None, horizons: Sequence[int] | None = None
    ) -> tuple[Lesson, ...]:
        """Return the significant lessons, with the largest ratio of effect to interval first.

        Args:
            now: Only outcomes known by then, in Unix seconds, are used.
            situation: If given, only lessons whose condition holds in it are returned.
            horizons: In calendar days; by default those of the memory.
        """
        states = None if situation is None else States.from_bytes([encode_state(situation)])
        holds = None if states is None else evaluate_conditions(states.variables)[:, 0]
        lessons = []
        for horizon in horizons or self.pool.outcomes:
            for measure, effects in zip(_MEASURES, self._get_effects(horizon, now), strict=True):
                units = effects.mean_sigmas if measure == "return" else 1.0
                columns = effects.conditions, effects.coefficients * units, effects.margins * units, effects.case_counts
                for condition, effect, margin, case_count in zip(*(column.tolist() for column in columns), strict=True):
                    if holds is None or holds[condition]:
                        interval = effect - margin, effect + margin
                        lesson = Lesson(
                            format_condition(condition), measure, horizon, effect, interval, int(case_count)
                        )
                        lessons.append((abs(effect) / margin, lesson))
        return tuple(lesson for _, lesson in sorted(lessons, key=lambda entry: -entry[0]))

    def get_analog_returns(self, situation: Situation, analogs: Ints, now: int) -> dict[int, tuple[float, ...]]:
        """Return, by horizon, the `analogs`' returns known at `now` (Unix seconds), rescaled to `situation`'s sigma."""
        returns = {}
        for horizon, results in self.pool.outcomes.items():
            if len(known_rows := analogs[results.known_at[analogs] <= now]):
                scaled_returns = np.expm1(results.returns[known_rows] * situation.get_usual_move(horizon))
                returns[horizon] = tuple(scaled_returns.round(4).tolist())
        return returns

    def _get_effects(self, horizon: int, now: int) -> tuple[Effects, Effects]:
        statistics = self._get_statistics(horizon)
        return statistics.get_effects(now) if statistics else (NO_EFFECTS, NO_EFFECTS)

    def _compute_statistics(self, horizon: int) -> ConditionStatistics | None:
        sums = self.pool.get_condition_sums(horizon) if self._use_lessons else None
        return ConditionStatistics(horizon, sums) if sums else None

    def _select_outcomes(self, horizon: int, rows: NDArray[np.bool_]) -> tuple[Ints, Ints, Ints, Floats]:
        """Return the ticker codes, days, `known_at` and residuals of `rows`."""
        known_at, residuals = self.pool.outcomes[horizon].known_at, self._get_residuals(horizon)
        return self.pool.tickers[rows], self.pool.days[rows], known_at[rows], residuals[rows]

    @cached_property
    def _calibration_sample(self) -> shrinkage.CalibrationSample | None:
        horizon = shrinkage.CALIBRATION_HORIZON
        if (outcomes := self.pool.outcomes.get(horizon)) is None:
            return None
        return shrinkage.CalibrationSample(*self._select_outcomes(horizon, outcomes.known_at != NEVER))

    def _fit_calibration(self, now: int) -> shrinkage.Calibration:
        return self._calibration_sample.fit_calibration(now) if self._calibration_sample else shrinkage.Calibration()

    def _build_samples(self, horizon: int) -> list[shrinkage.OutcomeSample]:
        """Return the outcomes of ordinary windows, and those of windows that a release dominates."""
        outcomes = self.pool.outcomes[horizon]
        has_outcome, is_release = outcomes.known_at != NEVER, outcomes.release_shares >= _RELEASE_SHARE
        return [
            shrinkage.OutcomeSample(horizon, *self._select_outcomes(horizon, rows), outcomes.drawdowns[rows])
            for rows in (has_outcome & ~is_release, has_outcome & is_release)
        ]

    def _compute_pooled(self, horizon: int, now: int) -> _Pooled:
        prior = shrinkage.get_prior(horizon).scale_spread(self._get_calibration(now).overall)
        results = self.pool.outcomes.get(horizon)
        if results is None or not (is_known := results.known_at <= now).any():
            return _Pooled(prior, prior, 0.0, None)
        ordinary_sample, release_sample = self._get_samples(horizon)
        ordinary = ordinary_sample.update_distribution(prior, now)
        release = release_sample.update_distribution(ordinary, now)
        share_rose = np.count_nonzero(is_known & (results.returns > 0)) / np.count_nonzero(is_known)
        return _Pooled(ordinary, release, max(ordinary.cases, release.cases), float(share_rose))
