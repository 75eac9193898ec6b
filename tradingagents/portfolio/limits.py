"""Risk limits, enforced on every model decision. They restrict increases and never force a sale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import takewhile
from typing import Literal

from tradingagents.domain.decision import Briefing, Decision
from tradingagents.domain.orders import get_gap_loss
from tradingagents.portfolio.position import Position
from tradingagents.portfolio.state import AccountState, TradeStats
from tradingagents.settings import Settings, Stage

Character = Literal["seeking", "averse"]

DEFAULT_MAX_POSITION = 0.2
MIN_KELLY_TRADES = 30
KELLY_FLOOR = 0.005
AVERSE_SCALE = 0.5
CHARACTER_SESSIONS = 3
# The adaptive profile turns averse at this fraction of the drawdown that starts a halt.
AVERSE_DRAWDOWN_FRACTION = 0.5


@dataclass(frozen=True)
class Limits:
    """Caps, as fractions of equity: one `position`, `gross` exposure, and the `risk` of a position to its stop."""

    stage: str
    character: Character
    position: float
    gross: float
    risk: float
    halted_until: date | None = None


NO_LIMITS = Limits("none", "seeking", 1.0, math.inf, math.inf)


def get_stage(equity: float, stages: Sequence[Stage]) -> Stage:
    """Return the first of `stages` whose upper bound exceeds `equity`, or else the last."""
    return next((stage for stage in stages if stage.equity_below is None or equity < stage.equity_below), stages[-1])


def get_sector_limit(settings: Settings) -> float:
    """Return the cap on one sector, as a fraction of equity: `max_sector` of `settings`, or twice `max_position`."""
    return settings.max_sector or 2 * (settings.max_position or DEFAULT_MAX_POSITION)


def compute_kelly_fraction(stats: TradeStats) -> float:
    """Return the Kelly fraction for `stats`: 0 without a win, 1 without a loss, negative for a negative edge."""
    losses = stats.trades - stats.wins
    if not stats.returns_won or not stats.returns_lost:
        return 1.0 if stats.returns_won else 0.0
    payoff = (stats.returns_won / stats.wins) / (stats.returns_lost / losses)
    return stats.wins / stats.trades - losses / stats.trades / payoff


def compute_limits(state: AccountState, settings: Settings, day: date, lookback_day: date) -> Limits:
    """Return the limits that `settings` impose on `state` on `day`.

    The three-day risk profile is averse if the unit value has fallen since `lookback_day`.
    """
    stage = get_stage(state.equity if state.is_open else settings.starting_cash, settings.stages)
    risk = stage.risk_per_trade
    if state.closed.trades >= MIN_KELLY_TRADES:
        risk = min(risk, max(stage.kelly_fraction * compute_kelly_fraction(_add_open_trades(state)), KELLY_FLOOR))
    is_averse = {
        "seeking": False,
        "averse": True,
        "adaptive": _get_recent_drawdown(state) >= AVERSE_DRAWDOWN_FRACTION * settings.max_drawdown,
        "three-day": state.unit_value < state.get_value_on(lookback_day)[0] * (1 - 1e-9),
    }[settings.risk_profile]
    scale = AVERSE_SCALE if is_averse else 1.0
    return Limits(
        stage=stage.name,
        character="averse" if is_averse else "seeking",
        position=scale * (settings.max_position or DEFAULT_MAX_POSITION),
        gross=settings.max_gross_exposure,
        risk=scale * risk,
        halted_until=state.halted_until if state.is_halted(day) else None,
    )


def _add_open_trades(state: AccountState) -> TradeStats:
    # Stops close the losers while the winners stay open, so the closed trades alone understate the edge.
    stats = replace(state.closed)
    for position in state.positions.values():
        if position.thesis.strategy != "imported" and position.most_invested:
            stats.add_result(position.profit, position.profit / position.most_invested)
    return stats


def _get_recent_drawdown(state: AccountState) -> float:
    """Return the largest fractional fall below the peak within RECENT_PERIOD, counting only days after that peak."""
    values = [state.unit_value, *(value for value, _ in reversed(state.recent_values.values()))]
    peak = state.peak_unit_value
    return 1 - min(takewhile(lambda value: value < peak, values), default=peak) / peak


def _get_retained_weight(decision: Decision, held_weight: float) -> float:
    """Return the absolute part of the target weight that `held_weight` already covers."""
    return min(abs(held_weight), abs(decision.target_weight)) if held_weight * decision.target_weight > 0 else 0.0


def _cap_weight(decision: Decision, held_weight: float, max_weight: float, reason: str) -> Decision:
    requested_weight = decision.target_weight
    size = max(max_weight, _get_retained_weight(decision, held_weight))
    if abs(requested_weight) <= size + 1e-9:
        return decision
    weight = math.copysign(size, requested_weight) + 0.0 if size else 0.0
    note = f"Target weight cut from {requested_weight:.1%} to {weight:.1%} by {reason}."
    return replace(decision, target_weight=weight, notes=(*decision.notes, note))


def _get_loss_to_stops(position: Position, bad_case: float, gap_loss: float) -> float:
    # The mean fractional loss per share. A share without a stop loses `bad_case`, and no stop limits `gap_loss`.
    stops = [(lot.shares / position.shares, lot.stop) for lot in position.exits if lot.stop]
    return bad_case + sum(
        fraction * (max(abs(stop / position.price - 1), gap_loss) - bad_case) for fraction, stop in stops
    )


def apply_limits(decision: Decision, briefing: Briefing, limits: Limits, position: Position | None) -> Decision:
    """Return `decision` with its target weight cut to `limits`, and a note for each cut.

    `briefing` has the close, the held weight and the bad cases. The shares of the current `position` count toward the
    equity at risk with their own stops. With an earnings release inside the horizon, every share risks at least the
    bad-case gap, and a note says so if the decision's stop is nearer.
    """
    held_weight, close = briefing.held_weight, briefing.market.close
    if limits.halted_until:
        decision = _cap_weight(decision, held_weight, 0.0, f"the drawdown halt, which lifts on {limits.halted_until}")
    decision = _cap_weight(
        decision, held_weight, limits.position, f"the largest position allowed, {limits.position:.1%}"
    )
    retained = _get_retained_weight(decision, held_weight)
    stop, forecast = decision.stop_loss, briefing.base_rate.get_forecast(briefing.horizon_days)
    gap_loss, bad_case = get_gap_loss(forecast, is_short=decision.target_weight < 0), -forecast.bad_case_drawdown
    exit_loss = abs(stop / close - 1) if stop else bad_case
    loss = max(exit_loss, gap_loss)
    held_risk = retained * _get_loss_to_stops(position, max(bad_case, gap_loss), gap_loss) if position else 0.0
    max_weight = retained + (limits.risk - held_risk) / loss if loss else math.inf
    cause = "bad-case earnings gap" if gap_loss > exit_loss else "stop" if stop else "bad-case drawdown"
    reason = f"the cap of {limits.risk:.1%} of equity at risk to the {cause} ({limits.stage} stage)"
    decision = _cap_weight(decision, held_weight, max_weight, reason)
    if not (stop and decision.target_weight and gap_loss > exit_loss + 0.001):
        return decision
    note = (
        f"The stop is {exit_loss:.1%} away, but earnings can gap the price by {gap_loss:.1%} in the bad case, "
        f"which would cost {abs(decision.target_weight) * gap_loss:.1%} of equity."
    )
    return replace(decision, notes=(*decision.notes, note))


def fit_exposure(decisions: dict[str, Decision], state: AccountState, max_gross: float) -> dict[str, Decision]:
    """Return `decisions` with their additions to `state` scaled to fit `max_gross`, a fraction of equity.

    All additions get the same factor, so the result does not depend on the order of the tickers.
    """
    held_weights = {ticker: state.get_weight(ticker) for ticker in (*state.positions, *decisions)}
    planned = held_weights | {
        ticker: order.weight for ticker, order in state.orders.items() if order.weight is not None
    }
    retained = {ticker: _get_retained_weight(decision, held_weights[ticker]) for ticker, decision in decisions.items()}
    added = {ticker: abs(decision.target_weight) - retained[ticker] for ticker, decision in decisions.items()}
    headroom = max(max_gross - sum(map(abs, (planned | retained).values())), 0.0)
    if sum(added.values()) <= headroom + 1e-9:
        return decisions
    scale, reason = headroom / sum(added.values()), f"the limit of {max_gross:.0%} on gross exposure"
    return {
        ticker: _cap_weight(decision, held_weights[ticker], retained[ticker] + scale * added[ticker], reason)
        for ticker, decision in decisions.items()
    }
