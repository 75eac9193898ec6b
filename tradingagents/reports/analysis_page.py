"""The HTML report of an analysis."""

from typing import Any, NamedTuple

from markupsafe import Markup

from tradingagents.domain.base_rate import Forecast
from tradingagents.domain.decision import Briefing, Turn
from tradingagents.domain.descriptions import format_lesson_effect, format_memory_origin
from tradingagents.domain.run import RunRecord
from tradingagents.reports.analysis_tables import (
    build_cost_table,
    build_range_table,
    build_reaction_table,
    format_indicators,
)
from tradingagents.reports.charts.fan import render_fan_chart
from tradingagents.reports.charts.outcomes import render_outcomes_chart
from tradingagents.reports.pages import format_public_settings, render_template

_DEBATE_ROLES = ("bull", "bear")
_ANALYST_ROLES = ("market", "news", "social", "fundamentals")
_RISK_ROLES = ("aggressive", "neutral", "conservative")
_MEMORY_ROLE_TITLES = {
    "bull": "Bull researcher",
    "bear": "Bear researcher",
    "invest_judge": "Research manager",
    "trader": "Trader",
    "risk_manager": "Risk manager",
}
_FEED_TITLES = {
    "news": "News",
    "post": "Social posts",
    "filing": "Filings",
    "statement": "Statements",
    "estimate": "Expectations",
    "insider": "Insiders' trades",
    "macro": "The economy",
}


class _OutcomePanel(NamedTuple):
    forecast: Forecast
    chart: Markup
    analog_count: int
    cases: list[tuple[str, float]]


def render_analysis_page(record: RunRecord) -> str:
    """Return the self-contained HTML report of `record`."""
    return render_template("analysis.html", **build_analysis_values(record))


def build_analysis_values(record: RunRecord) -> dict[str, Any]:
    """Return the variables that the template analysis_body.html needs for `record`."""
    briefing = record.briefing
    forecasts = sorted(briefing.base_rate.forecasts, key=lambda forecast: forecast.horizon)
    return {
        "record": record,
        "briefing": briefing,
        "view": briefing.market,
        "decision": record.decision,
        "main_forecast": min(forecasts, key=lambda forecast: abs(forecast.horizon - briefing.horizon_days)),
        "fan_chart": render_fan_chart(record),
        "range_table": build_range_table(forecasts, briefing.market.close),
        "reaction_table": build_reaction_table(briefing.market),
        "lessons": [(lesson.condition, format_lesson_effect(lesson)) for lesson in briefing.base_rate.lessons],
        "format_memory_origin": format_memory_origin,
        "outcome_panels": [_build_outcome_panel(briefing, forecast) for forecast in forecasts],
        "sections": _group_turns(record),
        "unverified_turns": [turn for turn in record.transcript if turn.unverified],
        "role_titles": _MEMORY_ROLE_TITLES,
        "feed_titles": _FEED_TITLES | ({"custom": "Other data"} if "custom" in briefing.market.feeds else {}),
        "indicators": format_indicators(briefing.market),
        "cost_table": build_cost_table(record),
        "settings": format_public_settings(record.settings),
    }


def _build_outcome_panel(briefing: Briefing, forecast: Forecast) -> _OutcomePanel:
    # Several roles may recall one episode.
    cases = {
        f"{memory.ticker} {memory.date}": memory.outcome.total_return
        for memories in briefing.memories.values()
        for memory in memories
        if memory.outcome and memory.outcome.horizon == forecast.horizon
    }
    sorted_cases = sorted(cases.items(), key=lambda case: case[1])
    analogs = briefing.analog_returns.get(forecast.horizon, ())
    return _OutcomePanel(forecast, render_outcomes_chart(forecast, analogs, sorted_cases), len(analogs), sorted_cases)


def _group_turns(record: RunRecord) -> list[tuple[str, str, list[Turn]]]:
    """Return the heading, CSS layout class and turns of each section. Unlisted roles go in the last section."""
    transcript, analysts = record.transcript, (*_ANALYST_ROLES, *record.settings.get("analysts", ()))
    grouped_roles = (*_DEBATE_ROLES, *analysts, *_RISK_ROLES)
    sections = [
        ("Bull and bear", "two-columns", [turn for turn in transcript if turn.role in _DEBATE_ROLES]),
        ("Analysts", "two-columns", [turn for turn in transcript if turn.role in analysts]),
        ("Risk voices", "three-columns", [turn for turn in transcript if turn.role in _RISK_ROLES]),
        ("From plan to order", "three-columns", [turn for turn in transcript if turn.role not in grouped_roles]),
    ]
    return [section for section in sections if section[2]]
