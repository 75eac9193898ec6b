"""Recorded decisions with chosen values."""

from datetime import date

from tradingagents.domain.decision import Decision
from tradingagents.domain.settlement import RecordedDecision


def build_decision(
    ticker="AMD", day=date(2024, 2, 5), action="BUY", confidence=0.6, policy="desk", horizon=7, **fields
):
    decision = Decision(action, confidence, 0.1, "Reasons")
    return RecordedDecision(ticker, day, policy, horizon, "uptrend", 0.1, None, decision, {}, **fields)
