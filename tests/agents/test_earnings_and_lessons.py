"""What the roles, the limits and the user get from a briefing with earnings, context and lessons."""

from dataclasses import replace
from datetime import date

import pytest
from pytest import approx

from cli.decision_view import print_decision
from tradingagents.agents.prompting import RoleContext, build_prompt
from tradingagents.agents.roles import FINMEM, ROLES, ROLES_BY_NAME
from tradingagents.domain.context import IndexState, MarketContext
from tradingagents.domain.decision import Decision
from tradingagents.domain.earnings import EarningsOutlook, EarningsReaction
from tradingagents.domain.lesson import Lesson
from tradingagents.learning.role_recall import RoleRecall
from tradingagents.policies.debate import create_analysis_policy
from tradingagents.portfolio.limits import Limits, apply_limits
from tradingagents.reports.analysis_page import render_analysis_page
from tradingagents.reports.markdown import render_analysis_markdown
from tradingagents.services.analysis import analyze_tickers

EARNINGS = EarningsOutlook(
    date(2024, 2, 16), "amc", False, (EarningsReaction(date(2023, 11, 21), "amc", -0.025, 0.19),)
)
CONTEXT = MarketContext(
    "Chips <b>", IndexState("XLK", 0.031, None, None, None), IndexState("VTI", 0.012, None, None, None), 14.2
)
LESSON = Lesson("oversold", "return", 7, 0.012, (0.008, 0.016), 1234)
HEADER = "Next earnings: 2024-02-16 (tomorrow), after the close, announced."
LIMITS = Limits("bootstrap", "seeking", position=1.0, gross=1.0, risk=0.02)


@pytest.fixture
def record(application):
    return analyze_tickers(application, application.create_context(), "AMD", "2024-02-15").records[0]


def replace_forecasts(briefing, **changes):
    forecasts = tuple(replace(forecast, **changes) for forecast in briefing.base_rate.forecasts)
    return replace(briefing, base_rate=replace(briefing.base_rate, forecasts=forecasts))


@pytest.fixture
def briefing(record):
    view = replace(record.briefing.market, earnings=EARNINGS, context=CONTEXT)
    briefing = replace(record.briefing, market=view, track_record="3 of 4 were right.")
    return replace_forecasts(briefing, release_probability=1.0, bad_case_gap=-0.2)


def add_lesson(briefing, lesson):
    memories = {
        role: tuple(RoleRecall(role, briefing.market.as_of, {lesson.condition: 1}, {}, 5).select_lessons([lesson]))
        for role in briefing.memories
    }
    return replace(briefing, memories=memories, base_rate=replace(briefing.base_rate, lessons=(lesson,)))


def build_prompts(briefing, settings):
    return {role.name: build_prompt(RoleContext(role, briefing, (), settings)).user for role in (*ROLES, FINMEM)}


def decide_by_rules(application, briefing):
    return create_analysis_policy(application, application.create_context()).policy.decide(briefing).decision


def test_every_role_sees_the_date_and_deciding_roles_see_the_rest(briefing, settings):
    prompts = build_prompts(add_lesson(briefing, LESSON), settings)
    assert all(HEADER in prompt.split("\n\n")[0] for prompt in prompts.values())
    for name in ("invest_judge", "trader", "risk_manager", "finmem"):
        for text in ("2023-11-21 -2.5% (+19.0%)", "XLK 1 month +3.1%", "VIX: 14.", "gap of -20.0%", "3 of 4 were"):
            assert text in prompts[name]
    assert '[1] lesson: "oversold -> 7-day returns were 1.20% above' in prompts["bull"]
    assert ["prior chance" in line for line in prompts["trader"].splitlines() if " days: " in line][:3] == [
        False,
        True,
        True,
    ]
    assert "History shows no tested effect" in prompts["bear"]


def test_missing_earnings_and_the_prior_are_named(record, application):
    prompts = build_prompts(record.briefing, application.settings)
    assert all("there is no earnings data" in prompt for prompt in prompts.values())
    assert "All of this is a built-in prior" in prompts["trader"]
    assert application.run_store.serialize_record(record)["earnings"] is None


def test_mask_hides_release_dates_and_funds(briefing, settings):
    prompt = build_prompt(RoleContext(ROLES_BY_NAME["trader"], briefing, (), settings.with_changes(mask=True))).user
    assert [text for text in ("2024", "2023", "XLK", "VTI", "AMD") if text in prompt] == []
    assert all(text in prompt for text in ("Next earnings: day +1", "day -86 -2.5%", "SECTOR 1 month"))


@pytest.mark.parametrize(
    ("weight", "stop_ratio", "probability", "expected"),
    [(1, 0.95, 1, 0.02 / 0.2), (1, 0.95, 0.01, 0.02 / 0.05), (1, 0.6, 1, 0.02 / 0.4), (-1, 1.05, 1, -0.02 / 0.25)],
)
def test_stop_does_not_limit_the_risk_of_a_gap(briefing, weight, stop_ratio, probability, expected):
    decision = Decision("BUY" if weight > 0 else "SELL", 0.6, weight, "", briefing.market.close * stop_ratio)
    limited = apply_limits(decision, replace_forecasts(briefing, release_probability=probability), LIMITS, None)
    assert limited.target_weight == approx(expected)
    assert ("would cost 2.0% of equity" in limited.notes[-1]) == (probability == 1 and stop_ratio != 0.6)


@pytest.mark.parametrize(("sign", "expected"), [(1, "BUY"), (-1, "SELL")])
def test_rules_follow_a_direction_lesson_against_the_signals(application, briefing, sign, expected):
    opposing_signals = {"bullish": ("a", "b", "c") * (sign < 0), "bearish": ("a", "b", "c") * (sign > 0)}
    view = replace(briefing.market, situation=replace(briefing.market.situation, **opposing_signals))
    quantiles = briefing.base_rate.get_forecast(7).quantiles | {"q50": sign * 0.01}
    briefing = replace_forecasts(replace(briefing, market=view), quantiles=quantiles)
    assert decide_by_rules(application, briefing).action not in (expected, "HOLD")
    decision = decide_by_rules(application, add_lesson(briefing, replace(LESSON, effect=sign * 0.012)))
    assert (decision.action, decision.cited["invest_judge"]) == (expected, (LESSON.id,))


def test_rules_size_and_stop_allow_for_the_gap(application, briefing):
    decision = decide_by_rules(application, add_lesson(replace_forecasts(briefing, bad_case_gap=-0.4), LESSON))
    assert decision.target_weight == approx(briefing.max_weight * 0.12 / 0.4 * 0.75, abs=1e-3)
    assert decision.stop_loss == approx(briefing.market.close * 0.6, abs=0.01)


def test_every_output_shows_earnings_context_and_lessons(application, record, briefing, capsys, tmp_path):
    record = replace(record, briefing=add_lesson(briefing, LESSON))
    print_decision(record, tmp_path / "report.html")
    page, markdown = render_analysis_page(record), render_analysis_markdown(record)
    for output in (" ".join(capsys.readouterr().out.split()), page, markdown):
        for text in ("2024-02-16 (tomorrow)", "gap of -20.0%", "+19.0%", "XLK 1 month +3.1%", "14.2", "1,234 cases"):
            assert text in output
    assert "Chips <b>" not in page + markdown
    result = application.run_store.serialize_record(record)
    assert result["earnings"] == {
        "next_date": "2024-02-16",
        "timing": "amc",
        "is_estimate": False,
        "past_reactions": [{"date": "2023-11-21", "timing": "amc", "move": -0.025, "surprise": 0.19}],
    }
    assert (result["context"]["vix"], result["lessons"][0]["case_count"]) == (14.2, 1234)
