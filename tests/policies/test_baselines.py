from types import SimpleNamespace

import pytest

from tradingagents.policies.baselines import BaselinePolicy


@pytest.mark.parametrize(
    ("name", "indicators", "held_weight", "action", "target_weight"),
    [
        ("buy-and-hold", {}, 0.0, "BUY", 0.5),
        ("buy-and-hold", {}, 0.7, "BUY", 0.7),
        ("vol-target", {"volatility_1m": 0.30}, 0.0, "BUY", 0.25),
        ("vol-target", {"volatility_1m": 0.05}, 0.0, "BUY", 0.5),
        ("vol-target", {"volatility_1m": 0.30}, 0.27, "HOLD", 0.27),
        ("vol-target", {"volatility_1m": 0.30}, 0.28, "SELL", 0.25),
        ("sma", {}, 0.2, "HOLD", 0.2),
        ("sma", {"sma_200": 99.0}, 0.0, "BUY", 0.5),
        ("sma", {"sma_200": 100.0}, 0.5, "SELL", 0.0),
    ],
)
def test_baseline_action_and_target_weight(name, indicators, held_weight, action, target_weight):
    briefing = SimpleNamespace(market=SimpleNamespace(close=100.0, indicators=indicators), held_weight=held_weight)
    decision = BaselinePolicy(name, 0.5).decide(briefing).decision
    assert (decision.action, decision.target_weight) == (action, pytest.approx(target_weight))
