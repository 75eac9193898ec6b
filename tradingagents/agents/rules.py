"""The `rules` provider: fixed rules produce every role's reply, with no language model.

docs/models.md states the rules. They are a demo and a baseline, and were not tuned on any returns.
"""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from tradingagents.agents.prompting import RoleContext
from tradingagents.agents.roles import Stage
from tradingagents.domain.decision import Action, Briefing
from tradingagents.domain.descriptions import format_gap_risk, format_lesson_effect
from tradingagents.domain.lesson import Lesson
from tradingagents.domain.orders import get_gap_loss
from tradingagents.domain.text import format_change, format_price, truncate_text
from tradingagents.market_data.tone import format_tone, score_tone

ReplyFields = dict[str, Any]

_ACTION_THRESHOLD = 2
# The position is scaled down when the bad-case 30-day drawdown or earnings gap exceeds this fraction.
_FULL_SIZE_DRAWDOWN = 0.12
# The risk manager scales an addition by this factor if a release inside the horizon is more likely than not.
_RELEASE_SIZE_FACTOR = 0.75
_RISK_WEIGHT_FACTORS = {"aggressive": 1.25, "neutral": 1.0, "conservative": 0.5}
_STANCES_BY_TONE = {"positive": "bullish", "negative": "bearish", "mixed": "neutral"}


def build_rule_based_reply(context: RoleContext) -> ReplyFields:
    """Return the fields of the reply of the role in `context`, computed by the rule for its stage."""
    return _RULES_BY_STAGE[context.role.stage](context)


def _join_signals(signals: Sequence[str]) -> str:
    return ", ".join(signals) or "none"


def _select_direction_lessons(briefing: Briefing) -> list[Lesson]:
    """Return today's lessons about returns, at the horizon nearest to the decision's among those that have any."""
    lessons = [lesson for lesson in briefing.base_rate.lessons if lesson.measure == "return"]
    horizons = sorted({lesson.horizon for lesson in lessons})
    nearest = min(horizons, key=lambda horizon: abs(horizon - briefing.horizon_days), default=None)
    return [lesson for lesson in lessons if lesson.horizon == nearest]


def _cite_lessons(context: RoleContext, lessons: Sequence[Lesson]) -> list[int]:
    lesson_ids = {lesson.id for lesson in lessons}
    return [number for number, memory in enumerate(context.memories, 1) if memory.id in lesson_ids]


def _format_strongest_lesson(lessons: Sequence[Lesson]) -> str:
    return f" With {lessons[0].condition}, {format_lesson_effect(lessons[0])}" if lessons else ""


def _format_reversal_condition(briefing: Briefing) -> str:
    view = briefing.market
    window, key = ("50", "sma_50") if "sma_50" in view.indicators else ("20", "sma_20")
    side = "below" if view.close >= view.indicators[key] else "above"
    return f"A close {side} the {window}-day average, {format_price(view.indicators[key])}."


def _get_last_reply(context: RoleContext, stage: Stage) -> ReplyFields:
    return dict(context.get_stage_turns(stage)[-1].reply or {})


def _build_report(context: RoleContext) -> ReplyFields:
    view = context.briefing.market
    if not context.role.feeds:
        situation = view.situation
        net_signal_count = len(situation.bullish) - len(situation.bearish)
        return {
            "findings": f"Bullish: {_join_signals(situation.bullish)}. Bearish: {_join_signals(situation.bearish)}.",
            "summary": f"At {format_price(view.close)}: {situation.description}.",
            "stance": "bullish" if net_signal_count > 0 else "bearish" if net_signal_count < 0 else "neutral",
            "would_change": _format_reversal_condition(context.briefing),
        }
    facts = [fact for feed in view.select_feeds(context.role.feeds).values() for fact in feed.items]
    tones = [(score_tone(f"{fact.title} {fact.text}"), fact) for fact in facts]
    tone_label = format_tone(fmean(value for value, _ in tones))
    strongest_tones = sorted(tones, key=lambda pair: -abs(pair[0]))[:3]
    return {
        "findings": "\n".join(
            f"{view.get_fact_date(fact)}, {format_tone(value)}: "
            f"{truncate_text(f'{fact.title} {fact.text}'.strip(), 240)}"
            for value, fact in strongest_tones
        ),
        "summary": f"By a count of words, the {len(facts)} items shown are {tone_label} in tone.",
        "stance": _STANCES_BY_TONE[tone_label],
        "would_change": "New items of another tone.",
    }


def _build_case(context: RoleContext) -> ReplyFields:
    briefing, situation = context.briefing, context.briefing.market.situation
    is_bull = context.role.name == "bull"
    side, signals = ("bullish", situation.bullish) if is_bull else ("bearish", situation.bearish)
    tail_return = briefing.base_rate.get_forecast(briefing.horizon_days).quantiles["q90" if is_bull else "q10"]
    lessons = [lesson for lesson in _select_direction_lessons(briefing) if (lesson.effect > 0) == is_bull]
    case_numbers = [
        number
        for number, memory in enumerate(context.memories, 1)
        if memory.outcome and (memory.outcome.total_return > 0) == is_bull
    ]
    return {
        "argument": f"The {side} signals: {_join_signals(signals)}. One time in ten, the {briefing.horizon_days}-day "
        f"return goes beyond {format_change(tail_return)}.{_format_strongest_lesson(lessons)}",
        "summary": f"{side.capitalize()} signals: {_join_signals(signals)}.",
        "conviction": round((len(signals) + 1) / (len(situation.bullish) + len(situation.bearish) + 2), 2),
        "would_change": _format_reversal_condition(briefing),
        "memories": [*_cite_lessons(context, lessons), *case_numbers],
    }


def _build_plan(context: RoleContext) -> ReplyFields:
    briefing, situation = context.briefing, context.briefing.market.situation
    lessons = _select_direction_lessons(briefing)
    effect = sum(lesson.effect for lesson in lessons)
    lessons = [lesson for lesson in lessons if lesson.effect * effect > 0]
    vote = (effect > 0) - (effect < 0)
    forecast = briefing.base_rate.get_forecast(briefing.horizon_days)
    # An effect is relative to the usual return, so it decides only if the forecast's median has its sign.
    if vote * forecast.quantiles["q50"] > 0:
        score, reason = vote * _ACTION_THRESHOLD, "Lessons are tested and signals are not, so the lessons decide."
    else:
        score = len(situation.bullish) - len(situation.bearish) + vote
        reason = f"The score is {score:+d}, and it takes {_ACTION_THRESHOLD} either way to act."
    action: Action = "BUY" if score >= _ACTION_THRESHOLD else "SELL" if score <= -_ACTION_THRESHOLD else "HOLD"
    return {
        "rationale": f"Bullish: {_join_signals(situation.bullish)}. Bearish: {_join_signals(situation.bearish)}."
        f"{_format_strongest_lesson(lessons)} {reason}",
        "action": action,
        "confidence": 0.5 if action == "HOLD" else min(0.5 + 0.02 * abs(score), 0.6),
        "would_change": _format_reversal_condition(briefing),
        "memories": _cite_lessons(context, lessons),
    }


def _build_trade(context: RoleContext) -> ReplyFields:
    return _build_order(context.briefing, _get_last_reply(context, "plan")) | {"memories": []}


def _build_order(briefing: Briefing, plan: ReplyFields) -> ReplyFields:
    close, forecast = briefing.market.close, briefing.base_rate.get_forecast(briefing.horizon_days)
    monthly_drawdown = briefing.base_rate.get_forecast(30).bad_case_drawdown
    gap_loss = get_gap_loss(forecast, is_short=plan["action"] == "SELL")
    size = round(briefing.max_weight * min(1, _FULL_SIZE_DRAWDOWN / max(-monthly_drawdown, gap_loss)), 3)
    current_weight = briefing.held_weight
    sell_weight = min(current_weight, -size if briefing.allow_short else 0.0)
    weight = {"BUY": max(size, current_weight), "HOLD": current_weight, "SELL": sell_weight}[plan["action"]]
    order = plan | {"target_weight": max(-1.0, min(weight, 1.0))}
    if weight == 0:
        return order
    sizing_rationale = (
        f" The size allows for a bad-case 30-day drawdown of {format_change(monthly_drawdown)}. "
        f"The stop and the target are the bad and the good case at {forecast.horizon} days. {format_gap_risk(forecast)}"
    ).rstrip()
    moves = (
        min(forecast.bad_case_drawdown, -get_gap_loss(forecast)),
        max(forecast.quantiles["q95"], get_gap_loss(forecast, is_short=True))
        if weight < 0
        else forecast.quantiles["q95"],
    )
    low, high = (float(format_price(close * (1 + move))) for move in moves)
    stop, target = (low, high) if weight > 0 else (high, low)
    return order | {"rationale": plan["rationale"] + sizing_rationale, "stop_loss": stop, "take_profit": target}


def _build_risk_view(context: RoleContext) -> ReplyFields:
    briefing, proposed_weight = context.briefing, _get_last_reply(context, "trade")["target_weight"]
    max_weight = briefing.max_weight
    weight = round(
        max(-max_weight, min(max_weight, proposed_weight * _RISK_WEIGHT_FACTORS.get(context.role.name, 1.0))), 3
    )
    forecast = briefing.base_rate.get_forecast(briefing.horizon_days)
    bad_case = max(-forecast.bad_case_drawdown, get_gap_loss(forecast, is_short=weight < 0))
    return {
        "argument": f"At {weight:.1%} of equity, a bad-case move costs {abs(weight * bad_case):.2%} of the account.",
        "target_weight": weight,
        "would_change": "A change in volatility.",
    }


def _build_verdict(context: RoleContext) -> ReplyFields:
    briefing, order = context.briefing, _get_last_reply(context, "trade")
    added_weight = order["target_weight"] - briefing.held_weight
    is_adding = added_weight * order["target_weight"] > 0
    if not is_adding or briefing.base_rate.get_forecast(briefing.horizon_days).release_probability <= 0.5:
        return order
    return order | {
        "rationale": f"{order['rationale']} So the addition is cut by a quarter.",
        "target_weight": round(briefing.held_weight + _RELEASE_SIZE_FACTOR * added_weight, 3),
    }


_RULES_BY_STAGE: dict[Stage, Callable[[RoleContext], ReplyFields]] = {
    "analysis": _build_report,
    "debate": _build_case,
    "plan": _build_plan,
    "trade": _build_trade,
    "risk": _build_risk_view,
    "verdict": _build_verdict,
    "solo": lambda context: _build_order(context.briefing, _build_plan(context)),
}
