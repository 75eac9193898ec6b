"""An analysis of today has the last close's prices, and the facts and advice known until now."""

from datetime import date

import pytest

from tests.support.account import write_bars
from tests.support.data import generate_bars, write_facts, write_prices
from tests.support.vendors import parse_utc
from tradingagents.agents.evidence_text import format_facts
from tradingagents.application import Application
from tradingagents.policies.debate import create_analysis_policy
from tradingagents.services.memory import add_advice

FRIDAY = date(2024, 2, 9)


def run_analysis(settings, now, day=None, execute=False):
    with Application(settings.with_rules_provider(), clock=lambda: parse_utc(now)) as application:
        context = application.create_context()
        engine = create_analysis_policy(application, context).create_engine(application, context)
        (record,) = engine.run_step(["NVDA"], day, execute).records
        return record


def list_prompts(record):
    return [turn.prompt for turn in record.transcript]


def test_weekend_has_late_news_and_advice_and_past_date_has_neither(settings, data):
    titles = {"2024-02-02T22:00:00Z": "NVDA wins a contract", "2024-02-09T22:00:00Z": "NVDA recalls its chips"}
    write_facts(data, "news", "NVDA", [{"published_at": time, "title": title} for time, title in titles.items()])
    with Application(settings, clock=lambda: parse_utc("2024-02-10 14:00")) as application:
        add_advice(application, "trader", [("Any market", "Halve every position")])
    saturday = run_analysis(settings, "2024-02-10 15:00")
    view = saturday.briefing.market
    assert (view.date, [fact.title for fact in view.feeds["news"].items]) == (FRIDAY, list(titles.values()))
    assert [turn.role for turn in saturday.transcript if "Halve every" in turn.prompt] == ["trader"]
    assert list_prompts(run_analysis(settings, "2024-02-11 15:00")) == list_prompts(saturday)
    past_prompts = "".join(list_prompts(run_analysis(settings, "2024-02-11 15:00", FRIDAY)))
    assert ("recalls its" in past_prompts, "Halve every" in past_prompts) == (False, False)


@pytest.mark.parametrize(
    ("now", "expected_day"), [("2024-02-08 21:05", 8), ("2024-02-09 12:00", 8), ("2024-02-09 16:00", 9)]
)
def test_missing_bar_does_not_date_decision_before_an_open_that_has_passed(settings, data, now, expected_day):
    write_prices(data, "NVDA", generate_bars("NVDA")[:"2024-02-07"])
    view = run_analysis(settings, now).briefing.market
    assert (view.date.day, view.is_before_open, view.bars[-1].day.day) == (expected_day, False, 7)


def test_long_source_and_form_count_against_budget(settings, data):
    row = {"published_at": "2024-02-09T12:00:00Z", "title": "NVDA wins a contract", "source": "s" * 10**6}
    write_facts(data, "news", "NVDA", [row])
    write_facts(data, "filings", "NVDA", [row | {"form": "f" * 10**6}])
    record = run_analysis(settings, "2024-02-11", FRIDAY)
    assert format_facts(record.briefing.market, ["news", "filing"]).count("wins a contract") == 2
    assert max(map(len, list_prompts(record))) < 10_000


@pytest.mark.parametrize(("day_index", "hour", "expected_price"), [(1, 23, 102), (2, 12, 102), (2, 16, 103)])
def test_order_placed_without_last_bar_fills_at_next_open(open_harness, data, day_index, hour, expected_price):
    write_bars(data, "X", 100)
    harness = open_harness()
    harness.set_time(day_index, hour)
    harness.decide(day_index, "X", "BUY", 0.1)
    write_bars(data, "X", 100, 101, 102, 103, 104)
    harness = open_harness()
    harness.advance_to(4)
    assert [price for _, price, _ in harness.fills] == [expected_price]
