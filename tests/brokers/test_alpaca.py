"""`broker sync` and `broker submit`, against a simulated Alpaca on loopback."""

import io
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.alpaca import KEY_ID, SECRET_KEY, FakeAlpaca
from tests.support.data import generate_bars, write_prices
from tests.support.server import Response, serve_http
from tradingagents.application import Application
from tradingagents.brokers.alpaca import PAPER_URL
from tradingagents.brokers.live_trading import is_live_url
from tradingagents.brokers.sizing import fit_order
from tradingagents.domain.account import Entry, Order, Thesis
from tradingagents.domain.broker import BrokerAccount
from tradingagents.domain.daily import DailyRecord
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.runs.daily_store import save_daily_record
from tradingagents.services.broker import BrokerService
from tradingagents.services.holdings import HoldingsService
from tradingagents.services.portfolio import PortfolioService
from tradingagents.settings import load_settings

DAY = date(2024, 2, 15)
MORNING = datetime(2024, 2, 16, 13, tzinfo=UTC)
MIDDAY = datetime(2024, 2, 16, 17, tzinfo=UTC)
EVENING = datetime(2024, 2, 16, 23, tzinfo=UTC)
ACCOUNT = "Alpaca paper PA1"


class TerminalInput(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def alpaca(tmp_path, monkeypatch):
    """Has 1,000 in cash and 30 NVDA. Every price is 100."""
    for ticker in ("NVDA", "AMD", "TSLA", "SPY"):
        bars = generate_bars(ticker, "2023-01-03", "2024-02-20")
        write_prices(tmp_path / "market", ticker, bars.assign(**dict.fromkeys(bars.columns[:5], 100.0)))
    monkeypatch.setattr("tradingagents.infrastructure.http._compute_backoff", lambda _: 0)
    fake = FakeAlpaca(1000, {"NVDA": 30})
    with serve_http(fake) as url:
        os.environ["TRADINGAGENTS_DATA_DIR"], os.environ["TRADINGAGENTS_BROKER_URL"] = str(tmp_path / "market"), url
        os.environ |= {"APCA_API_KEY_ID": KEY_ID, "APCA_API_SECRET_KEY": SECRET_KEY}
        yield fake
    assert fake.violations == []


def create_order(side, ticker, shares):
    return PlannedOrder(ticker, side, shares, 100.0, 0.0, 0.1, "test")


def save_orders(*orders, day=DAY):
    record = DailyRecord(day, tuple(create_order(*order) for order in orders))
    save_daily_record(load_settings().results_path, record, "")


def sync_account(now=MORNING, **arguments):
    with Application(clock=lambda: now) as application, BrokerService(application) as service:
        return service.commit_sync(service.preview_sync(**arguments)).to_json()


def submit_orders(now=MORNING, **arguments):
    with Application(clock=lambda: now) as application, BrokerService(application) as service:
        result = service.submit_orders(application.create_context(), service.preview_submission(**arguments))
    return {order["ticker"]: (order["status"], order["filled_shares"]) for order in result.to_json()["orders"]}


def get_balances(now=EVENING):
    with Application(clock=lambda: now) as application:
        state = PortfolioService(application).get_snapshot().state
    return {"cash": state.cash} | {ticker: position.shares for ticker, position in state.positions.items()}


def list_statuses(ticker):
    with Application(clock=lambda: EVENING) as application:
        entries = PortfolioService(application).list_journal()
    return [entry.broker_order.status for entry in entries if entry.broker_order and entry.ticker == ticker]


def import_other_account():
    Path("ira.csv").write_text("Symbol,Quantity,Value\nNVDA,50,5000\nTSLA,7,700\nCash,5000,5000\n", encoding="utf-8")
    with Application(clock=lambda: MORNING) as application:
        service = HoldingsService(application)
        service.commit_import(service.preview_import("ira.csv", DAY, "IRA"))


def place_paper_order(ticker, entry_day=DAY):
    order = Order(ticker, DAY, "BUY", 0.15, 100.0, DAY, Thesis("test"))
    at = datetime(entry_day.year, entry_day.month, entry_day.day, 21, 0, 1, tzinfo=UTC)
    with Application(clock=lambda: MORNING) as application, application.ledger.append_entries() as pending:
        pending.add_entry(Entry("order", at, entry_day, "run", ticker, text="USD", order=order))


def test_sync_on_the_day_of_a_split_does_not_multiply_the_position(alpaca, tmp_path):
    sync_account()
    bars = generate_bars("NVDA", "2023-01-03", "2024-02-15")
    write_prices(tmp_path / "market", "AMD", bars.assign(**dict.fromkeys(bars.columns[:5], 410.0)))
    alpaca.shares["AMD"] = 40
    with pytest.raises(InputError, match=r"values AMD at 24% of its close of 2024-02-15.*--date 2024-02-15"):
        sync_account(MIDDAY)
    assert get_balances() == {"cash": 1000, "NVDA": 30}
    sync_account(MIDDAY, day=DAY)
    assert get_balances()["AMD"] == 40


def test_sync_replaces_only_its_own_source_account(alpaca):
    import_other_account()
    alpaca.shares |= {"AMD": -2.5, "NVDA240621C00100000": 1}
    assert [position["shares"] for position in sync_account()["positions"]] == [30, -2.5, 1]
    assert get_balances() == {"cash": 6000, "NVDA": 80, "TSLA": 7, "AMD": -2.5}
    alpaca.cash, alpaca.shares = 4000, {}
    assert sync_account()["import"]["accounts"] == {"added": [], "replaced": [ACCOUNT], "kept": ["IRA"]}
    assert get_balances() == {"cash": 9000, "NVDA": 50, "TSLA": 7}


def test_sync_takes_over_version_1_holdings_only_on_request(alpaca):
    with Application(clock=lambda: MORNING) as application, application.ledger.append_entries() as pending:
        pending.add_entry(Entry("transfer", datetime(2024, 2, 15, 21, tzinfo=UTC), DAY, "", "NVDA", 9, 100, text="USD"))
    with pytest.raises(InputError, match="earlier import"):
        sync_account()
    assert get_balances() == {"cash": 0, "NVDA": 9}
    sync_account(replaced_accounts=("earlier import",))
    assert get_balances() == {"cash": 1000, "NVDA": 30}


def test_sync_works_when_the_clock_is_past_the_latest_close(alpaca):
    sync_account()
    place_paper_order("AMD", date(2024, 2, 16))
    alpaca.shares["NVDA"] = 40
    sync_account(MIDDAY)
    assert get_balances(MIDDAY) == {"cash": 1000, "NVDA": 40}


def test_sync_keeps_the_cost_of_a_purchase_that_only_the_paper_account_filled(alpaca):
    sync_account()
    place_paper_order("AMD")
    balances = get_balances()
    sync_account(EVENING)
    assert get_balances() == pytest.approx(balances)
    assert balances == pytest.approx({"cash": 400, "NVDA": 30, "AMD": 6}, rel=0.01)


def test_sales_go_first_and_orders_fit_the_broker_account(alpaca):
    import_other_account()
    sync_account()
    save_orders(("buy", "AMD", 60), ("sell", "TSLA", 7), ("sell", "NVDA", 70))
    assert submit_orders() == {"TSLA": ("skipped", 0), "NVDA": ("filled", 30), "AMD": ("filled", 39)}
    assert alpaca.posts == [("sell", "NVDA", 30), ("buy", "AMD", 39)]  # 4,000 at a limit of 102
    assert get_balances() == {"cash": 5100, "NVDA": 50, "TSLA": 7, "AMD": 39}


def test_open_purchases_reserve_cash(alpaca):
    alpaca.fill_limits = {"AMD": 0, "TSLA": 0}
    save_orders(("buy", "AMD", 6), ("buy", "TSLA", 6))
    submit_orders()
    assert alpaca.posts == [("buy", "AMD", 6), ("buy", "TSLA", 3)]


def test_purchase_is_deferred_until_the_sale_fills(alpaca):
    alpaca.fill_limits["NVDA"] = 0
    save_orders(("buy", "AMD", 20), ("sell", "NVDA", 30))
    assert submit_orders() == {"NVDA": ("open", 0), "AMD": ("deferred", 0)}
    timer = threading.Timer(0.5, alpaca.fill_order, ("NVDA", 30))
    timer.start()
    assert submit_orders(MIDDAY) == {"NVDA": ("filled", 30), "AMD": ("filled", 20)}
    assert alpaca.posts == [("sell", "NVDA", 30), ("buy", "AMD", 20)]


def test_changed_daily_record_sends_only_new_tickers(alpaca):
    save_orders(("sell", "NVDA", 10))
    submit_orders()
    save_orders(("buy", "NVDA", 3), ("buy", "AMD", 1))
    submit_orders()
    save_orders(("buy", "AMD", 2), day=date(2024, 2, 16))
    assert submit_orders(MIDDAY) == {"AMD": ("skipped", 0)}
    assert alpaca.posts == [("sell", "NVDA", 10), ("buy", "AMD", 1)]
    assert submit_orders(EVENING) == {"AMD": ("filled", 2)}


@pytest.mark.parametrize("is_processed", [True, False])
@pytest.mark.parametrize("response", [Response({}, 504), Response({}, 500), Response({}, seconds_per_byte=2)])
def test_lost_reply_places_one_order(alpaca, monkeypatch, response, is_processed):
    def lose_reply(process_request):
        if is_processed:
            process_request()
        return response

    monkeypatch.setattr("tradingagents.brokers.alpaca.REQUEST_TIMEOUT_SECONDS", 1.5)
    alpaca.post_hooks = [lose_reply]
    save_orders(("sell", "NVDA", 10))
    assert submit_orders() == {"NVDA": ("filled", 10)}
    assert (alpaca.shares["NVDA"], len(alpaca.posts)) == (20, 1 if is_processed else 2)


def test_duplicate_reply_is_not_a_rejection(alpaca):
    alpaca.post_hooks = [lambda process_request: process_request() and process_request()]
    save_orders(("sell", "NVDA", 10))
    assert submit_orders() == {"NVDA": ("filled", 10)}


def test_outage_stops_the_submission_and_keeps_the_intent(alpaca):
    alpaca.post_hooks = [lambda _: Response({}, 504)] * 3
    save_orders(("sell", "NVDA", 10), ("buy", "AMD", 1))
    with pytest.raises(UnavailableError, match="NVDA order is unknown"):
        submit_orders()
    assert (list_statuses("NVDA"), list_statuses("AMD")) == (["pending"], [])
    sync_account(EVENING)
    assert list_statuses("NVDA") == ["pending", "not_found"]


@pytest.mark.parametrize("is_after_write", [False, True])
@pytest.mark.parametrize("write_index", range(4))
def test_crash_at_each_ledger_write_then_rerun(alpaca, monkeypatch, write_index, is_after_write):
    from tradingagents.portfolio.broker_orders import record_broker_order

    def crash_at_index(ledger, order):
        is_crash = next(indexes) == write_index
        if is_after_write or not is_crash:
            order = record_broker_order(ledger, order)
        if is_crash:
            raise SystemExit
        return order

    indexes = iter(range(100))
    monkeypatch.setattr("tradingagents.services.broker.record_broker_order", crash_at_index)
    save_orders(("sell", "NVDA", 10), ("buy", "AMD", 5))
    with pytest.raises(SystemExit):
        submit_orders()
    assert submit_orders() == {"NVDA": ("filled", 10), "AMD": ("filled", 5)}
    assert alpaca.posts == [("sell", "NVDA", 10), ("buy", "AMD", 5)]
    assert list_statuses("NVDA") == list_statuses("AMD") == ["pending", "filled"]


def test_lost_ledger_sends_nothing_again(alpaca, tmp_path):
    save_orders(("sell", "NVDA", 10))
    submit_orders()
    os.environ["TRADINGAGENTS_ACCOUNT_FILE"] = str(tmp_path / "restored.sqlite")
    assert submit_orders() == {"NVDA": ("filled", 10)}
    assert len(alpaca.posts) == 1


def test_concurrent_submissions_trade_once(alpaca):
    sync_account()
    save_orders(("sell", "NVDA", 10), ("buy", "AMD", 5))
    with ThreadPoolExecutor() as executor:
        list(executor.map(submit_orders, [MORNING] * 3))
    assert alpaca.shares == {"NVDA": 20, "AMD": 5}
    assert list_statuses("NVDA").count("filled") == list_statuses("AMD").count("filled") == 1


def test_rejections_and_partial_fills_count_once(alpaca):
    import_other_account()
    sync_account()
    place_paper_order("AMD")
    place_paper_order("SPY")
    alpaca.fill_limits["AMD"], alpaca.rejections["SPY"] = 2, f"not tradable for {SECRET_KEY}"
    save_orders(("buy", "AMD", 5), ("buy", "SPY", 1))
    for _ in range(2):
        assert submit_orders() == {"AMD": ("partially_filled", 2), "SPY": ("rejected", 0)}
    place_paper_order("AMD")  # a rerun of `daily --execute`
    assert get_balances(MIDDAY) == {"cash": 5800, "NVDA": 80, "TSLA": 7, "AMD": 2}
    alpaca.fill_order("AMD", 1, "expired")
    assert [len(sync_account(EVENING)["orders"]) for _ in range(2)] == [1, 0]
    assert get_balances() == {"cash": 5700, "NVDA": 80, "TSLA": 7, "AMD": 3}
    assert list_statuses("AMD") == ["pending", "partially_filled", "expired"]
    assert list_statuses("SPY") == ["pending", "rejected"]
    assert len(alpaca.posts) == 2
    assert SECRET_KEY.encode() not in load_settings().account_path.read_bytes()


def test_orders_expire_at_the_next_session_close(alpaca):
    save_orders(("sell", "NVDA", 1))
    with pytest.raises(InputError, match="stale"):
        submit_orders(EVENING)
    assert alpaca.requests == []
    save_orders(("sell", "NVDA", 1), day=date(2024, 2, 16))  # the Monday after it is a holiday
    assert submit_orders(datetime(2024, 2, 20, 13, tzinfo=UTC)) == {"NVDA": ("filled", 1)}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (PAPER_URL, False),
        ("http://127.0.0.1:80", False),
        ("http://[::1]", False),
        ("http://localhost", False),
        ("https://api.alpaca.markets", True),
        ("https://paper-api.alpaca.markets.example", True),
        ("https://paper-api.alpaca.markets@api.alpaca.markets", True),
        ("https://127.0.0.1.example", True),
        ("https://192.0.2.1/paper-api.alpaca.markets", True),
    ],
)
def test_live_url_classification(url, expected):
    assert is_live_url(url, PAPER_URL) is expected


@pytest.mark.parametrize("source", ["none", "working directory", "redirected home", "home", "environment"])
def test_live_trading_needs_a_trusted_setting(alpaca, monkeypatch, tmp_path, source):
    monkeypatch.setattr("tradingagents.brokers.alpaca.is_live_url", lambda *_: True)
    save_orders(("sell", "NVDA", 1))
    if source == "environment":
        os.environ["TRADINGAGENTS_ALLOW_LIVE_TRADING"] = "true"
    elif source != "none":
        path = tmp_path / (".env" if source == "working directory" else "home/.env")
        path.write_text("TRADINGAGENTS_ALLOW_LIVE_TRADING=true", encoding="utf-8")
    if source == "redirected home":
        Path(".env").write_text(f"TRADINGAGENTS_HOME={os.environ.pop('TRADINGAGENTS_HOME')}", encoding="utf-8")
    if source in ("home", "environment"):
        assert submit_orders() == {"NVDA": ("filled", 1)}
        with pytest.raises(InputError, match="only to a paper endpoint"):
            submit_orders(allow_stale=True)
    else:
        with pytest.raises(InputError, match="ALLOW_LIVE_TRADING"):
            submit_orders()
        assert alpaca.requests == []


def test_keys_are_not_sent_to_the_address_of_another_source(alpaca):
    Path(".env").write_text(f"TRADINGAGENTS_BROKER_URL={os.environ.pop('TRADINGAGENTS_BROKER_URL')}", encoding="utf-8")
    with pytest.raises(InputError, match="was not sent"):
        sync_account()
    assert alpaca.requests == []


def test_rejected_key_is_redacted(alpaca):
    os.environ["APCA_API_SECRET_KEY"] = "incorrect-value"
    with pytest.raises(UnavailableError, match=r"401.*APCA_API_SECRET_KEY") as raised:
        sync_account()
    assert "incorrect-value" not in str(raised.value)


@given(st.floats(0, 1e6), st.floats(0, 100), st.floats(0.01, 5000), st.integers(1, 10_000))
def test_fitted_order_never_exceeds_the_account(cash, held_shares, price, shares):
    account = BrokerAccount("a", "USD", cash, cash, (), {"KO": held_shares}, frozenset(), True)
    purchase, sale = (fit_order(PlannedOrder("KO", side, shares, price, 0, 0, ""), account) for side in ("buy", "sell"))
    assert 0 <= purchase.shares <= shares
    assert purchase.shares * purchase.limit_price <= cash + 1e-6
    assert 0 <= sale.shares <= min(shares, held_shares)


def test_command_line_needs_a_confirmation(alpaca, run):
    assert run("broker", "submit").status == 2
    assert run("broker", "sync", "--date", DAY, "--json").json["positions"][0]["ticker"] == "NVDA"
    alpaca.rejections["AMD"] = "[/bold] halted"
    save_orders(("sell", "NVDA", 10), ("buy", "AMD", 1))
    assert "stale" in run("broker", "submit", "--yes").err
    refusal = run("broker", "submit", "--allow-stale")
    assert (refusal.status, "--yes" in refusal.err) == (2, True)
    assert "ready" in run("broker", "submit", "--allow-stale", "--dry-run").out
    assert alpaca.posts == []
    result = run("broker", "submit", "--allow-stale", "--yes", "--json")
    assert (result.status, [order["status"] for order in json.loads(result.out)["orders"]]) == (
        1,
        ["filled", "rejected"],
    )
    os.environ["COLUMNS"] = "200"
    assert "rejected. 403, [/bold] halted" in run("portfolio", "journal").out
    assert run("portfolio", "show", "--json").json["cash"] == 2000


@pytest.mark.parametrize(("answer", "post_count"), [("y", 1), ("n", 0), ("", 0)])
def test_terminal_asks_before_sending(alpaca, run, monkeypatch, answer, post_count):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("sys.stdin", TerminalInput(answer + "\n"))
    save_orders(("sell", "NVDA", 10))
    assert "paper endpoint?" in run("broker", "submit", "--allow-stale").err
    assert len(alpaca.posts) == post_count
