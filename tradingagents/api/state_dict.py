"""A run record as the dict that `propagate` returns."""

from typing import Any

from tradingagents.domain.run import RunRecord
from tradingagents.reports.formatting import format_decision, format_turn

_REPORTS = {"market": "market", "social": "sentiment", "news": "news", "fundamentals": "fundamentals"}


def build_state_dict(record: RunRecord) -> dict[str, Any]:
    def said(*roles: str) -> str:
        turns = [turn for turn in record.transcript if turn.role in roles]
        return "\n\n".join(f"{turn.title}: " * (len(roles) > 1) + format_turn(turn) for turn in turns)

    def debate(voices: tuple[str, ...], judge: str) -> dict[str, Any]:
        return {f"{voice}_history": said(voice) for voice in voices} | {
            "history": said(*voices),
            "judge_decision": said(judge),
            "count": sum(turn.role in voices for turn in record.transcript),
        }

    view = record.briefing.market
    return {
        "company_of_interest": view.ticker,
        "trade_date": view.date.isoformat(),
        **{f"{name}_report": said(role) for role, name in _REPORTS.items()},
        "investment_debate_state": debate(("bull", "bear"), "invest_judge"),
        "investment_plan": said("invest_judge"),
        "trader_investment_plan": said("trader"),
        "risk_debate_state": debate(("aggressive", "neutral", "conservative"), "risk_manager"),
        "final_trade_decision": format_decision(record),
        "run": record,
    }
