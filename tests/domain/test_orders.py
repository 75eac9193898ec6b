import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradingagents.domain.decision import Decision
from tradingagents.domain.orders import reconcile_decision
from tradingagents.domain.text import format_price

weights = st.floats(-1, 1)


@given(st.sampled_from(["BUY", "HOLD", "SELL"]), weights, weights, st.booleans())
def test_weight_is_consistent_with_action(action, requested_weight, held_weight, allow_short):
    weight = reconcile_decision(
        Decision(action, 0.5, requested_weight, ""), 100, held_weight, allow_short
    ).target_weight
    assert {"BUY": weight >= held_weight, "HOLD": weight == held_weight, "SELL": weight <= held_weight}[action]
    assert allow_short or weight >= min(held_weight, 0)


@pytest.mark.parametrize(("stop", "expected"), [(92.0, 92.0), (105.0, None), (0.08, None), (-3.0, None)])
def test_invalid_stop_is_dropped_with_note(stop, expected):
    decision = reconcile_decision(Decision("BUY", 0.5, 0.1, "", stop_loss=stop), 100, 0)
    assert (decision.action, decision.stop_loss, bool(decision.notes)) == ("BUY", expected, expected is None)


def test_prices_keep_their_significant_digits():
    assert [format_price(price) for price in (1203.62, 5.5, 1.04926, 0.00001234)] == [
        "1203.62",
        "5.50",
        "1.0493",
        "0.00001234",
    ]
