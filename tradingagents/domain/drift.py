"""The prior's drift, against which outcomes are measured."""

import numpy as np

from tradingagents.domain.arrays import Floats

# The prior's yearly log drift, and its upper bound as a multiple of the yearly volatility.
_YEARLY_DRIFT, _MAX_SHARPE_RATIO = 0.1, 0.5
_MAX_DRIFT_HORIZON = 90


def compute_drift(sigmas: Floats, horizon: int) -> Floats:
    """Return the prior's log drift over `horizon` calendar days, for `sigmas` over that horizon.

    Beyond the longest fitted horizon, it grows only with the square root of time.
    """
    years = min(horizon, _MAX_DRIFT_HORIZON) / 365
    drift = _YEARLY_DRIFT * years * max(horizon / _MAX_DRIFT_HORIZON, 1) ** 0.5
    return np.asarray(np.minimum(drift, _MAX_SHARPE_RATIO * years**0.5 * sigmas))
