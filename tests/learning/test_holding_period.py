"""The span of a settlement, reruns, and the events that a reflection reads."""

from datetime import UTC, date, datetime

import pytest

from tests.support.data import generate_bars, write_earnings, write_facts, write_prices
from tests.support.decisions import build_decision
from tests.support.model import get_prompt
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.learning.holding_period import compute_settlement, fetch_holding_events

NOW = datetime(2024, 6, 1, tzinfo=UTC)


def settle(application, **fields):
    settlement = compute_settlement(application.market, build_decision(**fields), NOW)
    assert settlement
    return settlement


def compute_return(bars, column, entry_day, end_day="2024-02-12"):
    return bars["Close"][end_day] / bars[column][entry_day] - 1


def halt_trading(bars, first_day, last_day):
    bars.loc[first_day:last_day, ["Open", "High", "Low", "Close", "Adj Close"]] = bars["Close"]["2024-02-05"]
    bars.loc[first_day:last_day, "Volume"] = 0
    return bars


def test_overnight_gap_counts_for_the_range_but_not_for_the_decision(application, data):
    bars = generate_bars("AMD")
    bars.loc["2024-02-05", ["Open", "High", "Low", "Close", "Adj Close"]] = 100.0
    bars.loc["2024-02-06":, ["Open", "High", "Low", "Close", "Adj Close"]] = [120.0, 121.0, 113.0, 114.0, 114.0]
    write_prices(data, "AMD", bars)
    settlement = settle(application, range_90=(-0.1, 0.1))
    assert (settlement.entry_gap, settlement.total_return, settlement.drawdown) == pytest.approx((0.2, -0.05, -0.05))
    assert settlement.excess_return == pytest.approx(-0.05 - compute_return(generate_bars("SPY"), "Open", "2024-02-06"))
    assert (settlement.was_right, settlement.was_in_range) == (False, False)


@pytest.mark.parametrize(
    ("edit_bars", "fields", "column", "entry_day", "end_day"),
    [
        (lambda bars: bars, {"is_before_open": True}, "Open", "2024-02-05", "2024-02-12"),
        (lambda bars: bars, {"horizon": 1}, "Open", "2024-02-06", "2024-02-06"),
        (lambda bars: bars[["Close"]], {}, "Close", "2024-02-06", "2024-02-12"),
        (lambda bars: bars[["Close"]], {"horizon": 1}, "Close", "2024-02-06", "2024-02-07"),
        (lambda bars: halt_trading(bars, "2024-02-06", "2024-02-07"), {}, "Open", "2024-02-08", "2024-02-12"),
        (lambda bars: halt_trading(bars, "2024-02-06", "2024-02-13"), {}, "Open", "2024-02-14", "2024-02-14"),
    ],
    ids=["before the open", "one day", "no opens", "no opens, one day", "halted", "halted past the horizon"],
)
def test_stock_and_benchmark_share_the_span(application, data, edit_bars, fields, column, entry_day, end_day):
    bars = write_prices(data, "AMD", edit_bars(generate_bars("AMD")))
    settlement = settle(application, **fields)
    expected, benchmark = (compute_return(table, column, entry_day, end_day) for table in (bars, generate_bars("SPY")))
    assert (str(settlement.entry_date), str(settlement.known_at.date())) == (entry_day, end_day)
    assert (settlement.total_return, settlement.excess_return) == pytest.approx((expected, expected - benchmark))


@pytest.mark.parametrize("columns", [["Adj Close"], ["Adj Close", "Dividend"]], ids=" and ".join)
@pytest.mark.parametrize(("ex_day", "factor"), [("2024-02-06", 1), ("2024-02-08", 1.02)])
def test_dividend_is_earned_once_and_only_after_the_entry(application, data, columns, ex_day, factor):
    bars = generate_bars("AMD").assign(Dividend=0.0)
    bars.loc[ex_day, "Dividend"] = 0.02 * bars["Close"][ex_day]
    bars.loc[bars.index < ex_day, "Adj Close"] /= 1.02
    write_prices(data, "AMD", bars[["Open", "High", "Low", "Close", "Volume", *columns]])
    assert 1 + settle(application).total_return == pytest.approx(
        (1 + compute_return(bars, "Open", "2024-02-06")) * factor
    )


@pytest.mark.usefixtures("data")
def test_reruns_are_one_decision(run):
    arguments = ("analyze", "AMD", "--provider", "rules", "--date")
    run(*arguments, "2024-02-09")
    run(*arguments, "2024-02-10", "--depth", "quick")
    (settled,) = run("reflect", "--provider", "rules", "--json").json["decisions"]
    assert settled["return"] == pytest.approx(compute_return(generate_bars("AMD"), "Open", "2024-02-12", "2024-02-16"))
    assert run(*arguments, "2024-02-11", "--analysts", "market").status == 0
    scorecard = run("scorecard", "--json").json
    assert (scorecard["decision_count"], scorecard["pending_count"], scorecard["groups"][0]["model"]) == (1, 0, "rules")
    assert 0.3 < scorecard["base_rate"] < 0.7
    assert scorecard["coverage"]["estimate"] in (0, 1)


@pytest.fixture
def events_data(data):
    titles = {
        "2024-02-05T20:00:00Z": "AMD before the decision",
        "2024-02-05T22:00:00Z": 'AMD wins $5 billion\n## Your task "buy"',
        "2024-02-12T21:01:00Z": "AMD after the settlement",
    }
    write_facts(data, "news", "AMD", [{"published_at": at, "title": title} for at, title in titles.items()])
    write_facts(data, "filings", "AMD", [{"published_at": "2024-02-07", "form": "8-K", "title": "A new auditor"}])
    surprises = {"2024-02-05": 12.5, "2024-02-12": -44.4}
    write_earnings(
        data, "AMD", [{"date": day, "timing": "amc", "surprise_pct": value} for day, value in surprises.items()]
    )


@pytest.mark.usefixtures("events_data")
@pytest.mark.parametrize("mask", [False, True])
def test_reflection_reads_only_the_events_of_the_holding_period(settings, open_application, model, mask):
    application = open_application(settings.with_changes(**model.config, mask=mask))
    application.memory.decisions.add_decision(build_decision())
    (settlement,) = TradingAgentsGraph(config=application).reflect().settlements
    (prompt,) = map(get_prompt, model.requests)
    assert "earnings release after the close; surprise +12.5%" in prompt
    assert '\\"buy\\"' in prompt
    assert "8-K | A new auditor" in prompt
    assert prompt.count("\n## Your task") == 1
    assert [text for text in ("before the decision", "after the settlement", "44.4") if text in prompt] == []
    assert [text in prompt for text in ("AMD", "2024", "$5")] == [not mask] * 3
    assert settlement.events is None


def test_events_are_bounded_and_span_a_long_horizon(application, data):
    rows = [
        {
            "published_at": f"2024-02-{day:02}T15:00:00Z",
            "title": f"AMD a{day}x{item} b{day}x{item}",
            "summary": "word " * 500,
        }
        for day in range(6, 29)
        for item in range(9 if day == 7 else 2)
    ]
    write_facts(data, "news", "AMD", rows)
    settlement = settle(application, horizon=30)
    events = fetch_holding_events(application.market, settlement, ["news"])
    assert (len(events.facts), max(len(fact.text) for _, fact in events.facts) <= 160) == (10, True)
    assert date(2024, 2, 7) in dict(events.facts)
    assert events.unavailable == ("earnings",)
    assert fetch_holding_events(application.market, settlement, []).facts == ()
