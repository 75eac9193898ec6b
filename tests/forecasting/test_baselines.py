import numpy as np
import pytest

from tradingagents.forecasting.baselines import compute_har_scale


def test_boundary_of_har_fit_includes_today_and_excludes_tomorrow():
    # A constant-only regression fits the mean log target: that of the 100 cases known today is log(0.02).
    target = np.log([0.01] * 50 + [0.04] * 50 + [9.0] * 10)
    known_on = np.array([9] * 50 + [10] * 50 + [11] * 10)
    assert compute_har_scale(np.ones((110, 1)), target, known_on, today=10) == pytest.approx([0.02] * 110)
