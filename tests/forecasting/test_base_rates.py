from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradingagents.domain.episode_pool import EMPTY_POOL, EpisodePool
from tradingagents.domain.market import FEATURE_COUNT, Situation
from tradingagents.forecasting.base_rates import ANALOG_COUNT, BaseRateModel
from tradingagents.forecasting.shrinkage import OutcomeSample, count_independent_cases, get_prior

SIGMAS = (0.02, 0.04, 0.08, 0.14)
SECONDS_PER_DAY = 86_400


def generate_rows(count, seed=0):
    """Return weekly episode and outcome rows. Returns have three times the spread if the first feature is positive."""
    random = np.random.default_rng(seed)
    episodes, outcomes = [], []
    for key in range(1, count + 1):
        features = random.normal(size=FEATURE_COUNT).round(1)
        state = np.array([*SIGMAS, *features]).tobytes()
        episodes.append((key, "A", str(date(1970, 1, 1) + timedelta(7 * key)), state))
        total_return = np.expm1(random.normal(0, 0.06 if features[0] > 0 else 0.02))
        outcomes.append((key, 7, (7 * key + 7) * SECONDS_PER_DAY, total_return, min(total_return, 0)))
    return episodes, outcomes


def compute_forecast(pool, first_feature, now, ticker="A", horizon=7):
    situation = Situation("", (), (), SIGMAS, (first_feature, *[0.0] * (FEATURE_COUNT - 1)))
    return BaseRateModel(pool).compute_base_rate(
        ticker, situation, pool.find_nearest(situation.features, now, ANALOG_COUNT), now, [horizon]
    )


@given(st.integers(0, 1000), st.integers(0, 300), st.integers(1, 50))
def test_search_is_exact_and_uses_only_known_outcomes(seed, weeks, count):
    pool = EpisodePool.from_rows(*generate_rows(200, seed))
    distance = (pool.features**2).sum(axis=0)
    known_rows = [row for row in range(200) if pool.ids[row] < weeks]
    nearest = pool.find_nearest([0.0] * FEATURE_COUNT, 7 * weeks * SECONDS_PER_DAY, count)
    assert set(nearest) <= set(known_rows)
    assert distance[nearest] == pytest.approx(np.sort(distance[known_rows])[:count], rel=1e-5)


@given(st.integers(2, 300))
def test_forecast_ignores_later_episodes_and_insertion_order(weeks):
    episodes, outcomes = generate_rows(300)
    earlier = EpisodePool.from_rows(episodes[: weeks - 1][::-1], outcomes[: weeks - 1])
    assert compute_forecast(earlier, 1, 7 * weeks * SECONDS_PER_DAY) == compute_forecast(
        EpisodePool.from_rows(episodes, outcomes), 1, 7 * weeks * SECONDS_PER_DAY
    )


def test_large_pool_learns_the_spread():
    rate = compute_forecast(EpisodePool.from_rows(*generate_market_rows({"A": 2}, weeks=4000)), 0, 28_010 * 86_400)
    quantiles = rate.get_forecast(7).quantiles
    assert not rate.leans_on_volatility
    assert np.log1p(quantiles["q95"]) - np.log1p(quantiles["q05"]) == pytest.approx(3.29 * 2 * SIGMAS[1], rel=0.06)


def test_drift_is_bounded_by_the_volatility():
    situation = Situation("", (), (), tuple(sigma / 100 for sigma in SIGMAS), (0.0,) * FEATURE_COUNT)
    forecast = BaseRateModel(EMPTY_POOL).compute_base_rate("BIL", situation, EMPTY_POOL.ids, 0, [90]).get_forecast(90)
    assert forecast.quantiles["q25"] < 0 < forecast.quantiles["q50"] < 0.5 * SIGMAS[3] / 100
    assert 0.5 < forecast.share_rose < 0.7


def test_serialised_pool_gives_same_forecast():
    pool = EpisodePool.from_rows(*generate_rows(300))
    assert compute_forecast(EpisodePool.from_bytes(pool.to_bytes()), 1, 10**9) == compute_forecast(pool, 1, 10**9)


def test_empty_pool_uses_prior():
    rate = compute_forecast(EMPTY_POOL, 0, 0)
    assert (
        rate.leans_on_volatility,
        rate.get_forecast(7).independent_cases,
        rate.get_forecast(7).share_rose_all_history,
    ) == (
        True,
        0,
        None,
    )
    assert rate.get_forecast(7).quantiles["q95"] - rate.get_forecast(7).quantiles["q05"] == pytest.approx(
        3.29 * 0.04, rel=0.05
    )


def generate_market_rows(widths, first_week=0, weeks=150, interval=7):
    """Return episode and 7-day outcome rows. `widths` is each ticker's return spread, in sigmas."""
    random = np.random.default_rng(0)
    episodes, outcomes = [], []
    for ticker, size in widths.items():
        for day in range(7 * first_week, 7 * (first_week + weeks), interval):
            key = 100 * day + ord(ticker) - ord("A")
            state = np.array([*SIGMAS, *random.normal(size=FEATURE_COUNT)]).tobytes()
            episodes.append((key, ticker, str(date(1970, 1, 1) + timedelta(day)), state))
            total_return = np.expm1(random.normal(0, size * SIGMAS[1]))
            outcomes.append((key, 7, (day + 7) * SECONDS_PER_DAY, total_return, min(total_return, 0)))
    return episodes, outcomes


def create_pool(*markets):
    return EpisodePool.from_rows(*([row for part in parts for row in part] for parts in zip(*markets, strict=True)))


def compute_relative_width(pool, week, ticker="A"):
    """Return the width of the 90-day interval relative to that of an empty pool."""
    actual, empty = (
        compute_forecast(candidate, 0, 7 * week * SECONDS_PER_DAY, ticker, 90).get_forecast(90).quantiles
        for candidate in (pool, EMPTY_POOL)
    )
    return np.log((1 + actual["q95"]) / (1 + actual["q05"])) / np.log((1 + empty["q95"]) / (1 + empty["q05"]))


def test_weekly_outcomes_calibrate_longer_horizons_with_decay():
    pool = create_pool(
        generate_market_rows(dict.fromkeys("ABCDE", 1.5)),
        generate_market_rows(dict.fromkeys("ABCDE", 0.7), first_week=150, weeks=250),
    )
    assert compute_relative_width(pool, 150) > 1.15
    assert compute_relative_width(pool, 400) < 0.85
    assert compute_relative_width(pool, 1200) == pytest.approx(1, abs=0.001)


def test_ticker_with_larger_residuals_gets_wider_interval():
    pool = create_pool(generate_market_rows({"A": 1.6, "B": 0.6, "C": 1, "D": 1}))
    assert (
        compute_relative_width(pool, 150, "A") / 1.05
        > compute_relative_width(pool, 150, "UNSEEN")
        > 1.05 * compute_relative_width(pool, 150, "B")
    )


def test_later_ticker_does_not_change_earlier_intervals():
    early = generate_market_rows({"B": 1.5, "D": 0.7})
    combined = create_pool(generate_market_rows({"A": 3, "C": 3}, first_week=150), early)
    for ticker in "ABCD":
        assert compute_relative_width(combined, 150, ticker) == compute_relative_width(create_pool(early), 150, ticker)


def test_daily_samples_have_same_weight_as_weekly_samples():
    daily, weekly = (
        compute_relative_width(create_pool(generate_market_rows({"A": 100}, interval=interval)), 151)
        for interval in (1, 7)
    )
    assert daily == pytest.approx(weekly, rel=0.01)


@pytest.mark.parametrize("size", [0, 100])
def test_few_outliers_barely_change_width(size):
    assert compute_relative_width(create_pool(generate_market_rows({"A": size}, weeks=3)), 3) == pytest.approx(
        1, abs=0.07
    )


def test_effective_sample_size_discounts_overlap_and_correlation():
    assert count_independent_cases(np.zeros(90, int), np.arange(90), 90) == 1
    assert count_independent_cases(np.arange(100), np.zeros(100, int), 7) < 4
    assert count_independent_cases(np.zeros(10, int), np.arange(10) * 7, 7) == 10


@given(st.integers(0, 100), st.integers(0, 400))
def test_running_sample_size_equals_the_direct_count(seed, today):
    tickers, days = np.random.default_rng(seed).integers(0, [[6], [300]], (2, 200))
    sample = OutcomeSample(30, tickers, days, days + 30, np.zeros(200), np.zeros(200))
    is_known = days + 30 <= today
    expected = count_independent_cases(tickers[is_known], days[is_known], 30)
    assert sample.update_distribution(get_prior(30), today).cases == pytest.approx(expected)


def test_boundary_of_outcome_visibility_is_its_known_at():
    episodes, _ = generate_rows(1)
    known_at = 14 * SECONDS_PER_DAY
    pool = EpisodePool.from_rows(episodes, [(1, 7, known_at, 0.05, 0.0)])
    before, after = (compute_forecast(pool, 0, now).get_forecast(7) for now in (known_at - 1, known_at))
    assert (before.analogs, before.share_rose_all_history) == (0, None)
    assert (after.analogs, after.share_rose_all_history) == (1, 1.0)
