from datetime import UTC, datetime

import numpy as np
import pytest

from tests.forecasting.test_lessons import END, compute_base_rate, generate_rows
from tradingagents.domain.episode_pool import EMPTY_POOL, NEVER, SECONDS_PER_DAY, EpisodePool
from tradingagents.domain.market import Outcome
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.forecasting.placebo import rescale_outcome, shuffle_outcomes


@pytest.fixture(scope="module")
def rows():
    return generate_rows(shift=0.017, weeks=200)


@pytest.mark.parametrize("seed", range(3))
def test_outcome_is_drawn_from_those_known_no_later(rows, seed):
    pool = EpisodePool.from_rows(rows[0], rows[1][:-20])
    real, shuffled = pool.outcomes[7], shuffle_outcomes(pool, seed).outcomes[7]
    is_known = real.known_at != NEVER
    row_by_return = {value: row for row, value in enumerate(real.returns.tolist())}
    source_rows = np.array([row_by_return[value] for value in shuffled.returns[is_known].tolist()])
    assert np.array_equal(shuffled.known_at, real.known_at)
    assert (real.known_at[source_rows] <= real.known_at[is_known]).all()
    assert np.array_equal(shuffled.drawdowns[is_known], real.drawdowns[source_rows])
    assert np.mean(source_rows == np.flatnonzero(is_known)) < 0.01


def test_later_episodes_and_insertion_order_do_not_change_a_forecast(rows):
    episodes, outcomes = rows
    count, now = 15 * 100, 700 * SECONDS_PER_DAY
    pools = EpisodePool.from_rows(episodes[:count][::-1], outcomes[:count]), EpisodePool.from_rows(*rows)
    earlier, full = (compute_base_rate(BaseRateModel(pool, placebo_seed=1), 20, now) for pool in pools)
    assert earlier == full
    assert full != compute_base_rate(BaseRateModel(pools[1], placebo_seed=2), 20, now)


@pytest.mark.parametrize("options", [{"use_lessons": False}, {"placebo_seed": 0}])
def test_ablation_removes_a_planted_effect(rows, options):
    pool = EpisodePool.from_rows(*rows)
    assert [lesson.measure for lesson in BaseRateModel(pool).list_lessons(END)] == ["return"]
    model = BaseRateModel(pool, **options)
    assert model.list_lessons(END) == ()
    assert compute_base_rate(model, 20) == compute_base_rate(model, 50)


def test_empty_pool_stays_empty():
    assert shuffle_outcomes(EMPTY_POOL, 0).outcomes == {}


def test_rescale_outcome():
    scaled = rescale_outcome(Outcome(7, datetime(2024, 1, 2, tzinfo=UTC), 0.1, None, -0.1, 0.2, 0.3), 2)
    assert (scaled.total_return, scaled.drawdown, scaled.run_up) == pytest.approx((0.21, -0.19, 0.44))
    assert (scaled.excess_return, scaled.volatility) == (None, 0.6)
