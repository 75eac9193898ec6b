from datetime import date

import numpy as np
import pytest

from tests.support.data import generate_bars
from tradingagents.domain.events import ignore_progress
from tradingagents.evaluation.forecasts import walk_forward
from tradingagents.learning.sampling import SamplingPlan
from tradingagents.market_data.stock import MIN_BARS


def test_history_baseline_uses_exactly_the_outcomes_known_at_the_close(application, data):
    plan = SamplingPlan.from_arguments(date(2025, 1, 1), "2024-02-07", "2024-02-14", interval=7)
    (forecasts, *_), _ = walk_forward(application, ["AMD"], plan, ignore_progress)
    # No Wednesday of this period is a holiday. The first one after the indicators' warm-up is the first case.
    closes = generate_bars("AMD")["Close"].iloc[MIN_BARS - 1 :][:"2024-02-07"]
    returns = np.diff(np.log(closes[closes.index.day_of_week == 2]))
    expected = [*np.quantile(returns, [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]), np.mean(returns > 0)]
    assert forecasts.methods["history"][0] == pytest.approx(expected)
