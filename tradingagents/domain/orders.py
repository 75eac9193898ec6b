"""Reconciliation of a decision's weight, stop and target with its action, and the loss that a stop cannot limit."""

from dataclasses import replace

from tradingagents.domain.base_rate import Forecast
from tradingagents.domain.decision import Decision
from tradingagents.domain.text import format_price

# A stop or target that differs from the close by this factor is a percentage or a typo.
_MAX_LEVEL_RATIO = 5.0
# A bad case is a 5% point, so a release that is less likely than that cannot set one.
_MIN_RELEASE_PROBABILITY = 0.05


def get_gap_loss(forecast: Forecast, is_short: bool = False) -> float:
    """Return the fraction of a position lost in the bad-case earnings gap of `forecast`, or 0 if none is likely.

    If `is_short`, the gap is a rise of the same logarithmic size.
    """
    if forecast.release_probability < _MIN_RELEASE_PROBABILITY:
        return 0.0
    fall = abs(forecast.bad_case_gap)
    return fall / (1 - fall) if is_short else fall


def reconcile_decision(decision: Decision, close: float, held_weight: float, allow_short: bool = False) -> Decision:
    """Return `decision` with a consistent weight, no invalid stop or target, and a note for each change.

    A BUY never lowers the weight, a SELL never raises it, and a HOLD keeps it.

    Args:
        decision: The policy's decision.
        close: The last close, against which the stop and target are validated.
        held_weight: The current position, as a signed fraction of equity.
        allow_short: Whether a SELL may open or increase a short position.
    """
    notes = list(decision.notes)
    requested_weight = decision.target_weight
    min_weight = -1.0 if allow_short else min(held_weight, 0.0)
    weight = {
        "BUY": max(requested_weight, held_weight),
        "SELL": max(min(requested_weight, held_weight), min_weight),
        "HOLD": held_weight,
    }[decision.action]
    if abs(weight - requested_weight) > 0.005:
        notes.append(
            f"Target weight changed from {requested_weight:.1%} to {weight:.1%}, "
            f"to agree with a {decision.action} while holding {held_weight:.1%}."
        )
    is_short = weight < 0 or (weight == 0 and decision.action == "SELL")

    def validate_level(name: str, value: float | None, is_below: bool) -> float | None:
        if value is None:
            return None
        if not close / _MAX_LEVEL_RATIO < value < close * _MAX_LEVEL_RATIO:
            notes.append(f"No {name}: {format_price(value)} is too far from the close of {format_price(close)}.")
        elif value == close or (value < close) != is_below:
            side = "below" if is_below else "above"
            notes.append(f"No {name}: {format_price(value)} is not {side} the close of {format_price(close)}.")
        else:
            return value
        return None

    stop = validate_level("stop", decision.stop_loss, is_below=not is_short)
    target = validate_level("target", decision.take_profit, is_below=is_short)
    return replace(decision, target_weight=weight, stop_loss=stop, take_profit=target, notes=tuple(notes))
