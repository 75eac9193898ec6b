"""The sizing stage: apply the account's limits to what a policy decided."""

from collections.abc import Sequence
from dataclasses import replace

from tradingagents.domain.decision import Briefing, Decision
from tradingagents.domain.orders import reconcile_decision
from tradingagents.domain.run import RunRecord
from tradingagents.portfolio.limits import Limits, apply_limits, fit_exposure
from tradingagents.portfolio.state import AccountState


def size_decision(decision: Decision, briefing: Briefing, limits: Limits, state: AccountState) -> Decision:
    """Return `decision` with figures that agree with its action, within the per-position `limits` for `state`."""
    view = briefing.market
    reconciled = reconcile_decision(decision, view.close, briefing.held_weight, briefing.allow_short)
    if not briefing.base_rate.forecasts:  # a baseline, to which no limit applies
        return reconciled
    return apply_limits(reconciled, briefing, limits, state.positions.get(view.ticker))


def size_portfolio(records: Sequence[RunRecord], state: AccountState, max_gross_exposure: float) -> list[RunRecord]:
    """Return `records` with their additions to `state` scaled to fit `max_gross_exposure`, a fraction of equity."""
    decisions = fit_exposure({record.ticker: record.decision for record in records}, state, max_gross_exposure)
    return [replace(record, decision=decisions[record.ticker]) for record in records]
