"""The decisions of a backtest, and what followed them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tradingagents.domain.backtest import DecisionResult
from tradingagents.domain.run import RunRecord
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.learning.holding_period import measure_holding_periods


def summarize_decision(record: RunRecord) -> DecisionResult:
    """Return the decision of `record`, with the forecast for its horizon if there is one, and no outcome."""
    briefing, decision = record.briefing, record.decision
    forecast = next((item for item in briefing.base_rate.forecasts if item.horizon == briefing.horizon_days), None)
    return DecisionResult(
        ticker=briefing.market.ticker,
        day=briefing.market.date,
        action=decision.action,
        target_weight=decision.target_weight,
        held_weight=briefing.held_weight,
        confidence=decision.confidence,
        close=briefing.market.close,
        horizon=briefing.horizon_days,
        rationale=decision.rationale,
        quantiles=forecast.quantiles if forecast else {},
        share_rose=forecast.share_rose if forecast else None,
    )


def add_outcomes(decisions: Sequence[DecisionResult], period: BacktestPeriod) -> tuple[DecisionResult, ...]:
    """Return `decisions` with the returns of their holding periods, where those end within `period`."""
    indices_by_key: dict[tuple[str, int], list[int]] = defaultdict(list)
    for index, decision in enumerate(decisions):
        indices_by_key[decision.ticker, decision.horizon].append(index)
    results, end = list(decisions), period.closes_at
    for (ticker, horizon), indices in indices_by_key.items():
        periods = measure_holding_periods(period.stocks[ticker], [decisions[index].day for index in indices], horizon)
        for index, holding in zip(indices, periods, strict=True):
            if holding and holding.known_at <= end:
                realized_return = (1 + holding.entry_gap) * (1 + holding.total_return) - 1
                results[index] = replace(
                    decisions[index], forward_return=holding.total_return, realized_return=realized_return
                )
    return tuple(results)
