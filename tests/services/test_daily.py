import itertools
import json
import os
import sys
from datetime import UTC, date, datetime
from pkgutil import resolve_name

import pytest

from tests.support.data import generate_bars, write_earnings, write_facts, write_prices
from tests.support.model import build_completion, build_valid_reply, get_prompt
from tests.support.server import Response, serve_http
from tradingagents.advisory.notifications import send_notification
from tradingagents.advisory.selection import select_for_analysis
from tradingagents.backup import create_backup, restore_backup
from tradingagents.domain.broker import BrokerOrder
from tradingagents.domain.daily import StockEvent
from tradingagents.domain.errors import InputError
from tradingagents.portfolio.broker_orders import record_broker_order
from tradingagents.reports.daily_page import render_daily_body
from tradingagents.reports.daily_text import format_order_status
from tradingagents.runs.daily_store import load_daily_record
from tradingagents.services.daily import run_daily
from tradingagents.services.watchlist import add_to_watchlist
from tradingagents.settings import RunOptions, load_settings


def write_flat_prices(root, ticker, jump_date=None, jump=0.0):
    """Closes alternate between 100 and 101, times 1 + `jump` from `jump_date` on."""
    bars = generate_bars(ticker, start="2023-06-01", end="2024-03-28")
    closes = bars["Close"] * 0 + [100 + index % 2 for index in range(len(bars))]
    if jump_date:
        closes[jump_date:] *= 1 + jump
    bars = bars.assign(Open=closes, High=closes + 0.5, Low=closes - 0.5, Close=closes, **{"Adj Close": closes})
    write_prices(root, ticker, bars)


@pytest.fixture
def market_directory(tmp_path):
    root = tmp_path / "market"
    os.environ["TRADINGAGENTS_DATA_DIR"] = str(root)
    for ticker in ("AAA", "BBB", "SPY"):
        write_flat_prices(root, ticker)
    return root


@pytest.fixture
def open_desk(market_directory, model, open_application):
    def open_with_watchlist(config=None, **options):
        defaults = model.config | {"depth": "quick", "load_historical_memories": False, "llm_max_retries": 0}
        application = open_application(defaults | (config or {}), **options)
        add_to_watchlist(application, "AAA BBB")
        return application

    return open_with_watchlist


@pytest.fixture
def receiver():
    """Yields an Apprise URL, and the messages that it has received."""
    messages = []
    with serve_http(lambda request: messages.append(request.json) or Response({})) as url:
        yield url.replace("http://", "json://") + "/private-token", messages


def run_morning(application, day, execute=False):
    return run_daily(application, application.create_context(RunOptions(execute=execute)), day)


def list_events(result):
    return sorted((event.ticker, event.kind) for event in result.record.events)


def test_a_quiet_morning_and_a_rerun_call_no_model_and_trade_nothing_twice(open_desk, model):
    application = open_desk()
    first = run_morning(application, "2024-02-05", execute=True)
    assert first.record.analysed == ("AAA", "BBB")
    assert len(model.requests) == 10
    assert {order.side for order in first.record.orders} == {"buy"}
    entries = application.ledger.list_entries()
    assert run_morning(application, "2024-02-05", execute=True).record == first.record
    assert application.ledger.list_entries() == entries
    second = run_morning(application, "2024-02-06", execute=True).to_json()
    assert (second["events"], second["analysed"], len(model.requests)) == ([], [], 10)
    assert [view["age_days"] for view in second["views"]] == [1, 1]
    assert sorted(second["risk"]["ranges"]) == ["30", "7", "90"]


@pytest.mark.parametrize(
    ("target", "call_index"),
    [
        ("runs.analysis_store.write_text", 1),  # between a run's record and its reports
        ("runs.analysis_store.write_text", 3),  # between two runs
        ("engine.step.store_decisions", 0),
    ],
)
def test_a_rerun_completes_an_interrupted_recording(
    market_directory, open_desk, model, monkeypatch, target, call_index
):
    def crash_at_index(*arguments):
        if next(indexes) == call_index:
            raise SystemExit
        function(*arguments)

    write_facts(market_directory, "filings", "AAA", [{"published_at": "2024-02-02", "form": "8-K", "title": "A deal"}])
    application, indexes, function = open_desk(), itertools.count(), resolve_name(f"tradingagents.{target}")
    monkeypatch.setattr(f"tradingagents.{target}", crash_at_index)
    with pytest.raises(SystemExit):
        run_morning(application, "2024-02-05", execute=True)
    call_count, entries = len(model.requests), application.ledger.list_entries()

    record = run_morning(application, "2024-02-05", execute=True).record

    assert (len(model.requests), application.ledger.list_entries()) == (call_count, entries)
    assert [decision.ticker for decision in application.memory.decisions.list_unsettled()] == ["AAA", "BBB"]
    assert [note.kind for note in application.memory.notes] == ["filing"]
    paths = application.settings.results_path.glob("[AB]*/*")
    assert sorted((path.parent.name, path.name) for path in paths) == [
        (view.run_id, name) for view in record.views for name in ("report.html", "report.md", "run.json")
    ]
    assert not list(application.settings.cache_path.glob("recordings/*/*"))


def test_a_rerun_saves_the_pool_of_an_interrupted_build(open_desk, monkeypatch):
    application = open_desk({"load_historical_memories": True, "llm_provider": "rules"})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(application.memory, "complete_index", sys.exit)
        run_morning(application, "2024-02-05")
    run_morning(application, "2024-02-05")
    assert application.memory_database.fetch_value("SELECT count(*) FROM packed_pool") == 1


def test_proposed_orders_are_placed_by_a_rerun_with_execute(open_desk, model):
    application = open_desk()
    proposed = run_morning(application, "2024-02-05").record
    assert not application.ledger.list_entries()
    placed = run_morning(application, "2024-02-05", execute=True).record
    assert (proposed.is_executed, placed.is_executed, len(model.requests)) == (False, True, 10)
    assert placed.orders == proposed.orders
    assert set(application.ledger.get_state().orders) == {order.ticker for order in placed.orders} != set()


def test_brief_names_the_orders_that_a_broker_has_instead(open_desk):
    application, day = open_desk(), date(2024, 2, 5)
    run_morning(application, day)
    record_broker_order(application.ledger, BrokerOrder("Alpaca", "id", day, date(2024, 2, 6), "AAA", "buy", 1))
    record = run_morning(application, day, execute=True).record
    assert (record.broker_tickers, list(application.ledger.get_state().orders)) == (("AAA",), ["BBB"])
    assert "no paper order: AAA. The others: placed" in format_order_status(record)


def test_a_release_is_flagged_once_and_its_jump_is_analysed(market_directory, open_desk):
    write_flat_prices(market_directory, "AAA", "2024-02-09", 0.15)
    write_earnings(market_directory, "AAA", [{"date": "2024-02-08", "timing": "amc"}])
    application = open_desk()
    run_morning(application, "2024-02-05")
    results = [run_morning(application, f"2024-02-{day:02}") for day in (6, 7, 8, 9, 12)]
    assert [list_events(result) for result in results] == [
        [],
        [("AAA", "earnings_ahead")],
        [],
        [("AAA", "earnings_released"), ("AAA", "move")],
        [],
    ]
    assert [result.record.analysed for result in results] == [(), (), (), ("AAA",), ()]


def test_missed_days_are_caught_up_and_titles_stay_text(market_directory, open_desk):
    write_flat_prices(market_directory, "AAA", "2024-02-07", -0.1)
    filings = [{"published_at": day, "form": "8-K", "title": f"<b>{day}</b>"} for day in ("2024-02-06", "2024-02-13")]
    write_facts(market_directory, "filings", "BBB", filings)
    news = [{"published_at": "2024-02-08T15:00:00Z", "title": f"BBB story {index}"} for index in range(4)]
    write_facts(market_directory, "news", "BBB", news)
    application = open_desk()
    run_morning(application, "2024-02-05")
    result = run_morning(application, "2024-02-09")
    assert list_events(result) == [("AAA", "move"), ("BBB", "filing"), ("BBB", "news")]
    page = result.report_path.read_text()
    assert "&lt;b&gt;2024-02-06&lt;/b&gt;" in page
    assert "2024-02-13" not in page
    assert page.index('id="orders"') < page.index('id="events"') < page.index('id="track-record"')
    body = render_daily_body(result.record, "/runs/{}")
    assert 'href="/runs/AAA-2024-02-09-' in body
    assert "<html" not in body


def test_a_fired_stop_is_reported_once_and_an_old_view_is_renewed(market_directory, open_desk, model):
    write_flat_prices(market_directory, "AAA", "2024-02-08", -0.1)
    model.script = lambda request: build_completion(build_valid_reply(request, stop_loss=95))
    application = open_desk({"max_turnover": 1})
    assert run_morning(application, "2024-02-05", execute=True).record.stops == {"AAA": 95, "BBB": 95}
    result = run_morning(application, "2024-02-08", execute=True)
    assert [(fired.ticker, fired.date, fired.reason) for fired in result.record.exits] == [
        ("AAA", date(2024, 2, 8), "stop")
    ]
    assert list_events(result) == [("AAA", "move"), ("AAA", "stop")]
    later = run_morning(application, "2024-02-20", execute=True)
    assert (later.record.exits, list_events(later), later.record.analysed) == ((), [("BBB", "stale")], ("BBB",))
    assert later.record.track_record.decision_count == 3


def test_a_failed_ticker_does_not_stop_the_brief_and_is_retried(open_desk, model, receiver):
    url, messages = receiver
    application = open_desk({"notify_urls": [url]})
    add_to_watchlist(application, "GONE")
    model.script = lambda request: Response({}, 500) if "BBB" in get_prompt(request) else None
    record = run_morning(application, "2024-02-05").record
    assert (record.analysed, list(record.failures)) == (("AAA",), ["BBB", "GONE"])
    assert messages[0]["title"] == "TradingAgents 2024-02-05: 1 order, 2 events, 2 failed"
    assert f"BUY {record.orders[0].shares} AAA" in messages[0]["message"]
    model.script, model.requests = lambda request: None, []
    assert run_morning(application, "2024-02-05").record.analysed == ("AAA", "BBB")
    assert len(model.requests) == 5


def test_this_morning_sees_overnight_results_and_updates_the_memory(market_directory, open_desk, model):
    write_earnings(market_directory, "AAA", [{"date": "2024-02-08", "timing": "amc"}])
    application = open_desk({"load_historical_memories": True}, clock=lambda: datetime(2024, 2, 9, 12, tzinfo=UTC))
    result = run_morning(application, None, execute=True)
    assert result.record.date == date(2024, 2, 9)
    assert ("AAA", "earnings_released") in list_events(result)
    assert max(application.memory.episodes.get_stored_horizons("BBB")) > date(2024, 1, 9)
    application.clock = lambda: datetime(2024, 2, 9, 13, tzinfo=UTC)
    assert run_morning(application, None, execute=True).record.orders == result.record.orders
    assert len(model.requests) == 10


def test_a_failed_run_is_notified(open_desk, receiver):
    url, messages = receiver
    with pytest.raises(InputError, match="no prices of AAA"):
        run_morning(open_desk({"notify_urls": [url]}), "2024-06-03")
    assert [(message["type"], "2024-03-28" in message["message"]) for message in messages] == [("failure", True)]


def test_notification_errors_and_bodies_hold_no_url(receiver, capsys):
    url, messages = receiver
    with serve_http(lambda request: Response({}, 500)) as broken_url:
        urls = ["unknown://private-token", broken_url.replace("http://", "json://") + "/private-token", url]
        problems = send_notification(load_settings({"notify_urls": urls}), "Title", f"<b>cannot reach {url}")
    assert ["URL 1" in problems[0], "URL 2" in problems[1], len(problems)] == [True, True, 2]
    assert messages[0]["message"] == "<b>cannot reach [hidden]"
    assert "private-token" not in str((problems, capsys.readouterr()))


@pytest.mark.parametrize(("reflection_call_count", "expected_count"), [(0, 7), (36, 3), (500, 2)])
def test_the_selection_keeps_a_quarter_of_the_calls(reflection_call_count, expected_count):
    day, tickers = date(2024, 2, 5), [f"T{index}" for index in range(30)]
    events = [StockEvent(ticker, "move", "", day, "", 90 - index) for index, ticker in enumerate(tickers)]
    selected = select_for_analysis(events[::-1], dict.fromkeys(tickers, 10), reflection_call_count, day)
    assert selected == tickers[:expected_count]


def test_an_event_beyond_the_cap_is_analysed_the_next_morning(market_directory, open_desk):
    for ticker, jump in {"AAA": 0.1, "BBB": 0.2, "CCC": 0.15}.items():
        write_flat_prices(market_directory, ticker, "2024-02-06", jump)
    application = open_desk()
    add_to_watchlist(application, "CCC")
    records = [run_morning(application, f"2024-02-0{day}").record for day in (5, 6, 6, 7)]
    assert [record.analysed for record in records[1:]] == [("BBB", "CCC"), ("BBB", "CCC"), ("AAA",)]
    assert [event.ticker for event in records[1].deferred] == ["AAA"]
    assert records[3].deferred == ()


def test_the_commands_and_their_backup(market_directory, run, tmp_path):
    assert run("daily", "--provider", "rules").status == 2
    assert run("watchlist", "add", "bbb", "AAA,aaa", "brk-b", "--json").json == {"tickers": ["AAA", "BBB", "BRK.B"]}
    assert run("watchlist", "add", "CCC", "../x").status == 2
    assert run("watchlist", "remove", "AAA", "CCC").status == 2
    assert run("watchlist", "remove", "BRK.B", "--json").json == {"tickers": ["AAA", "BBB"]}
    output = run("daily", "--date", "2024-02-05", "--provider", "rules", "--json").json
    assert output["analysed"] == ["AAA", "BBB"]
    assert f"Brief: {output['report']}" in run("daily", "--date", "2024-02-05", "--provider", "rules").out
    other_home = tmp_path / "other"
    restore_backup(create_backup(tmp_path / "desk.zip").path, {"home": other_home})
    assert json.loads((other_home / "watchlist.json").read_text())["tickers"] == ["AAA", "BBB"]
    assert load_daily_record(other_home / "results", None).date == date(2024, 2, 5)
