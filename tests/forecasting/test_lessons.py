from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from benchmarks.lessons import RULES, measure_learned_share
from tradingagents.domain.condition_sums import sum_by_condition
from tradingagents.domain.conditions import CONDITIONS, evaluate_conditions, format_condition
from tradingagents.domain.episode_pool import SECONDS_PER_DAY, EpisodePool
from tradingagents.domain.market import FEATURE_COUNT, ReleaseRisk, Situation
from tradingagents.domain.state import States, decode_situation, encode_state
from tradingagents.domain.variables import VARIABLES
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.forecasting.lesson_statistics import ConditionStatistics

BASE = Situation("", (), (), (0.02, 0.04, 0.08, 0.14), (0.0,) * FEATURE_COUNT)
END = 10**9


def generate_rows(shift=0.0, scale=1.0, weeks=300):
    """Return rows for 15 stocks. Where RSI <= 30, weekly log returns get `shift` added and are `scale` times wider."""
    random, episodes, outcomes = np.random.default_rng(0), [], []
    for week in range(weeks):
        for ticker in "ABCDEFGHIJKLMNO":
            rsi = random.uniform(10, 90)
            state = encode_state(replace(BASE, variables={"rsi": rsi, "volume_1d": random.uniform(0.3, 3)}))
            log_return = random.normal(0, 0.04)
            total_return = np.expm1(shift + scale * log_return if rsi <= 30 else log_return)
            outcomes.append((len(episodes), 7, (7 * week + 7) * SECONDS_PER_DAY, total_return, min(total_return, 0)))
            episodes.append((len(episodes), ticker, str(date(1970, 1, 1) + timedelta(7 * week)), state))
    return episodes, outcomes


def compute_base_rate(model, rsi, now=END):
    return model.compute_base_rate("Z", replace(BASE, variables={"rsi": rsi}), model.pool.ids[:0], now, [7])


@pytest.mark.parametrize("shift", [0.017, -0.017])
def test_planted_return_is_listed_and_moves_the_median(shift):
    episodes, outcomes = generate_rows(shift)
    model = BaseRateModel(EpisodePool.from_rows(episodes, outcomes))
    oversold, neutral = compute_base_rate(model, 20), compute_base_rate(model, 50)
    (lesson,) = (lesson for lesson in oversold.lessons if lesson.measure == "return")
    assert (lesson.condition, lesson.horizon, neutral.lessons) == ("RSI <= 30", 7, ())
    assert lesson.interval[0] < shift < lesson.interval[1]
    assert lesson.case_count == sum(decode_situation("", (), (), row[3]).variables["rsi"] <= 30 for row in episodes)
    first, second = oversold.get_forecast(7), neutral.get_forecast(7)
    assert first.quantiles["q50"] - second.quantiles["q50"] == pytest.approx(shift, rel=0.2)
    assert np.sign(shift) * (first.share_rose - second.share_rose) > 0.1


def test_planted_volatility_widens_the_range():
    model = BaseRateModel(EpisodePool.from_rows(*generate_rows(scale=1.5)))
    assert [(lesson.condition, lesson.measure) for lesson in model.list_lessons(END)] == [("RSI <= 30", "volatility")]
    wide, narrow = (compute_base_rate(model, rsi).get_forecast(7).quantiles for rsi in (20, 50))
    assert (wide["q95"] - wide["q05"]) / (narrow["q95"] - narrow["q05"]) == pytest.approx(1.5, rel=0.1)


@pytest.mark.parametrize("weeks", [30, 150, 201])
def test_lessons_ignore_later_outcomes_and_insertion_order(weeks):
    episodes, outcomes = generate_rows(0.02)
    now, count = 7 * weeks * SECONDS_PER_DAY, 15 * weeks
    earlier = BaseRateModel(EpisodePool.from_rows(episodes[:count][::-1], outcomes[:count]))
    expected = compute_base_rate(earlier, 20, now)
    assert compute_base_rate(BaseRateModel(EpisodePool.from_rows(episodes, outcomes)), 20, now) == expected
    assert bool(expected.lessons) == (weeks > 40)


@pytest.mark.parametrize("horizon", [7, 90])
def test_overlapping_correlated_noise_gives_no_direction_lesson(horizon):
    week_count, stock_count, window = 500, 10, round(horizon / 7)
    bounds = np.array([[*variable.upper_bounds, *variable.lower_bounds][-1] for variable in VARIABLES])
    days = np.repeat(7 * np.arange(week_count), stock_count)
    false_count = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        shocks = 0.6 * random.normal(size=(week_count + window, 1)) + 0.8 * random.normal(
            size=(week_count + window, 10)
        )
        paths = shocks.cumsum(axis=0)
        returns = ((paths[window:] - paths[:-window]) / window**0.5).ravel()
        # Each variable lasts for 20 weeks, and is mostly common to the stocks.
        levels = random.normal(size=(len(bounds), 25, 1)) + 0.5 * random.normal(size=(len(bounds), 25, stock_count))
        values = (bounds[:, None] * np.repeat(levels, 20, axis=1).reshape(len(bounds), -1)).astype(np.float32)
        known_at = (days + horizon) * SECONDS_PER_DAY
        statistics = ConditionStatistics(
            horizon, sum_by_condition(horizon, values, days, known_at, returns, np.full(len(days), 0.04))
        )
        false_count += len(statistics.get_effects(END)[0].conditions) > 0
    assert false_count <= 1


def test_packed_pool_gives_the_same_lessons_without_summing_again(monkeypatch):
    pool = EpisodePool.from_rows(*generate_rows(scale=1.5))
    expected, content = BaseRateModel(pool).list_lessons(END), pool.to_bytes()
    assert expected
    with monkeypatch.context() as patch:
        patch.delattr("tradingagents.domain.episode_pool.sum_by_condition")
        assert BaseRateModel(EpisodePool.from_bytes(content)).list_lessons(END) == expected
    monkeypatch.setattr("tradingagents.domain.episode_pool.compute_method_digest", lambda: "other")
    assert BaseRateModel(EpisodePool.from_bytes(content)).list_lessons(END) == expected


def test_effect_planted_in_prices_is_learned():
    assert 0.5 < measure_learned_share(7, 20, 9, RULES["Below the 100-day average"], -0.017) < 1.2


def test_conditions_include_their_bound_and_exclude_unknown_values():
    state = encode_state(replace(BASE, variables={"rsi": 35, "vix": 25}))
    holds = evaluate_conditions(States.from_bytes([state]).variables)[:, 0]
    assert {format_condition(index) for index in np.flatnonzero(holds)} == {
        *("RSI <= 35", "RSI <= 40", "RSI <= 45", "VIX >= 20", "VIX >= 25", "RSI <= 35 and VIX >= 25")
    }
    assert len({format_condition(index) for index in range(len(CONDITIONS))}) == len(CONDITIONS)


@pytest.mark.parametrize("risk", [None, ReleaseRisk(0.03, 3.0, (0.0, 1.0, 1.0, 1.25))])
@pytest.mark.parametrize("variables", [{}, {"rsi": 41.5, "vix_change": 1.0}])
def test_state_round_trips(risk, variables):
    situation = replace(BASE, release_risk=risk, variables=variables)
    state = encode_state(situation)
    assert decode_situation("", (), (), state) == situation
    for horizon in (1, 5, 7, 45, 200):
        assert States.from_bytes([state]).compute_scales(horizon)[0] == pytest.approx(situation.get_usual_move(horizon))
