"""Several statements in one account: source accounts, dates, splits and other assets."""

import io
import sys
from datetime import UTC, datetime, time
from pathlib import Path

import pytest
from pytest import approx

from tests.support.account import DAYS, write_bars
from tradingagents.domain.account import Entry
from tradingagents.domain.errors import InputError
from tradingagents.services.holdings import HoldingsService


@pytest.fixture
def harness(open_harness, data):
    for ticker in "XYZ":
        write_bars(data, ticker, 100, 100, 100, 100)
    return open_harness()


@pytest.fixture
def account(harness):
    return harness.open_account()


def write_file(name, rows, header="Symbol,Quantity,Average Cost"):
    Path(name).write_text(f"{header}\n{rows}\n")
    return name


def get_balances(account):
    state = account.show()
    assert state["equity"] == approx(state["paid_in"] + state["profit"])
    return {position["ticker"]: position["shares"] for position in state["positions"]} | {"cash": state["cash"]}


def test_statement_replaces_only_its_own_account(account):
    account.import_holdings(write_file("alpha-2024-01-31.csv", "X,10,50\nY,4,\nCash,700,"))
    account.import_holdings(write_file("beta.csv", "X,30\nCash,20", "Ticker,Shares"))
    assert get_balances(account) == {"X": 40, "Y": 4, "cash": 720}
    assert account.show()["positions"][0]["entry_price"] == approx((10 * 50 + 30 * 100) / 40)
    account.import_holdings(write_file("alpha-2024-02-29 (1).csv", "Z,1,\nCash,5,"))
    assert get_balances(account) == {"X": 30, "Z": 1, "cash": 25}
    assert [item["name"] for item in account.show()["accounts"]] == ["alpha", "beta"]


def test_same_layout_is_another_account_unless_its_name_or_holdings_match(account):
    for name, rows in (("a.csv", "X,1,"), ("b.csv", "Y,2,"), ("c.csv", "X,3,\nZ,4,")):
        account.import_holdings(write_file(name, rows))
    assert get_balances(account) == {"X": 3, "Y": 2, "Z": 4, "cash": 0}


def test_named_accounts_may_offset_and_are_never_guessed_between(account):
    account.import_holdings(write_file("p.csv", "X,5,"), account="IRA")
    account.import_holdings(write_file("p.csv", "X,-5,"), account="Margin")
    assert get_balances(account) == {"cash": 0}
    with pytest.raises(InputError, match="any of: IRA, Margin"):
        account.import_holdings("p.csv")
    account.import_holdings(write_file("p.csv", "Y,1,"), account="Margin")
    assert get_balances(account) == {"X": 5, "Y": 1, "cash": 0}


def test_paper_sale_survives_the_statement_of_another_account(harness, account):
    account.import_holdings(write_file("a.csv", "Y,1,\nCash,100,"), DAYS[0], "A")
    account.import_holdings(write_file("b.csv", "X,10,\nCash,50,"), DAYS[0], "B")
    harness.decide(0, "X", "SELL", 0)
    account.import_holdings(write_file("a.csv", "X,2,\nY,1,\nCash,100,"), DAYS[2], "A")
    assert get_balances(account) == approx({"X": 2, "Y": 1, "cash": 1150})
    account.import_holdings("b.csv", DAYS[2], "B")
    assert get_balances(account) == approx({"X": 12, "Y": 1, "cash": 150})


@pytest.mark.parametrize(
    ("order", "name", "rows", "expected"),
    [
        (("Z", "BUY", 0.1), "A", "X,10,\nCash,1000,", {"Z": 5, "cash": 1500}),
        (("Z", "BUY", 0.1), "A", "X,10,\nZ,5,\nCash,500,", {"Z": 5, "cash": 1500}),
        (("Z", "BUY", 0.1), "B", "Y,10,\nZ,5,\nCash,500,", {"Z": 5, "cash": 1500}),
        (("Z", "BUY", 0.1), "C", "W,10,\nZ,2,", {"Z": 2, "cash": 1800}),
        (("X", "BUY", 0.3), "A", "X,10,\nCash,1000,", {"cash": 2000}),
        (("Y", "BUY", 0.3), "B", "Y,10,\nCash,1000,", {"cash": 2000}),
        (("Y", "BUY", 0.3), "A", "X,10,\nCash,1000,", {"Y": 15, "cash": 1500}),
        (("W", "BUY", 0.3), "C", "W,10,", {"cash": 2000}),
        (("W", "SELL", 0.1), "C", "W,10,", {"cash": 2000}),
        (("W", "SELL", 0.1), "C", "W,7,", {"W": 7, "cash": 2300}),
        (("W", "SELL", 0.1), "C", "W,5,\nCash,500,", {"W": 5, "cash": 2500}),
        (("W", "SELL", 0.1), "A", "X,10,\nCash,1000,", {"W": 5, "cash": 2500}),
        (("Y", "SELL", 0.1), "B", "Y,10,", {"cash": 2000}),
    ],
)
def test_import_after_a_paper_fill_conserves_equity(harness, account, data, order, name, rows, expected):
    write_bars(data, "W", 100, 100, 100, 100)
    for source, source_rows in {"A": "X,10,\nCash,1000,", "B": "Y,10,\nCash,1000,", "C": "W,10,"}.items():
        account.import_holdings(write_file("p.csv", source_rows), DAYS[0], source)
    harness.decide(0, *order)
    for day in DAYS[2:4]:
        account.import_holdings(write_file("p.csv", rows), day, name)
        assert get_balances(account) == approx({"W": 10, "X": 10, "Y": 10} | expected)
        assert account.show()["equity"] == approx(5000)


def test_paper_purchase_keeps_its_fee_and_gain_across_an_import(open_harness, data):
    write_bars(data, "X", 100, 100, 100)
    write_bars(data, "Z", 100, 100, 120)
    harness = open_harness(cost_bps=100)
    account = harness.open_account()
    account.import_holdings(write_file("p.csv", "X,10,\nCash,1000,"), DAYS[0])
    harness.decide(0, "Z", "BUY", 0.25)
    equity = harness.advance_to(2).equity
    account.import_holdings("p.csv", DAYS[2])
    assert account.show()["equity"] == approx(equity) == approx(2095, abs=1)


def test_corrected_cost_takes_effect(account):
    for cost in (50, 60):
        account.import_holdings(write_file("p.csv", f"X,10,{cost}"))
    state = account.show()
    assert (state["positions"][0]["entry_price"], state["equity"], state["profit"]) == (60, 1000, 0)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("X,12,\nCash,9,", {"X": 12, "cash": 9}), ("Z,1,\nCash,9,", {"X": 10, "Y": 5, "Z": 1, "cash": 309})],
    ids=["same account", "another account"],
)
def test_version_1_import_is_not_doubled(harness, account, rows, expected):
    at = datetime.combine(DAYS[0], time(21), UTC)
    with harness.ledger.append_entries() as pending:
        for ticker, shares in (("X", 10), ("Y", 5)):
            pending.add_entry(Entry("transfer", at, DAYS[0], "user", ticker, shares, 100, text="USD", until=DAYS[0]))
        pending.add_entry(Entry("deposit", at, DAYS[0], "user", cash=300))
    for _ in range(2):
        account.import_holdings(write_file("p.csv", rows))
        assert get_balances(account) == expected


@pytest.mark.parametrize("ratio", [4, 28, 1.5, 0.1])
def test_quantity_is_converted_to_prices_adjusted_for_a_later_split(account, data, ratio):
    write_bars(data, "X", 157.74 / ratio, 160 / ratio)
    account.import_holdings(write_file("p.csv", "X,100,157.74,140", "Symbol,Quantity,Price,Average Cost"), DAYS[0])
    (position,) = account.show()["positions"]
    assert (position["value"], position["shares"], position["entry_price"]) == approx(
        (15_774, 100 * ratio, 140 / ratio)
    )


def test_quantity_is_carried_across_a_recorded_split(account, data):
    write_bars(data, "X", 100, 25, 26, Stock_Splits=[0, 4, 0])
    account.import_holdings(write_file("p.csv", f"{DAYS[0]},X,10", "As Of,Symbol,Quantity"), DAYS[2])
    assert (get_balances(account), account.show()["equity"]) == ({"X": 40, "cash": 0}, approx(1040))


def test_undated_statement_is_dated_by_its_prices(account, data):
    write_bars(data, "X", 39, 39.435, 41, 43)
    write_bars(data, "Y", 130, 131.94, 133, 137)
    assert account.import_holdings(write_file("p.csv", "X,100,157.74\nY,20,131.94", "Symbol,Quantity,Price")) == 2
    assert (account.show()["date"], account.show()["equity"]) == (str(DAYS[1]), approx(18_412.80))


def test_older_statement_is_carried_forward_but_replaces_no_newer_one(account):
    account.import_holdings(write_file("a.csv", "X,1,"), DAYS[2])
    account.import_holdings(write_file("b.csv", "Y,2,"), DAYS[0])
    with pytest.raises(InputError, match="already has one"):
        account.import_holdings(write_file("a.csv", "X,9,"), DAYS[1])
    assert (get_balances(account), account.show()["date"]) == ({"X": 1, "Y": 2, "cash": 0}, str(DAYS[2]))


def test_other_assets_count_in_equity_and_fund_nothing(harness, account):
    header = "Symbol,Quantity,Market Value"
    account.import_holdings(write_file("p.csv", "FUNDX,1,8000\nCash,,1000", header), DAYS[0])
    account.import_holdings(write_file("p.csv", "FUNDX,1,9000\nCash,,1000", header), DAYS[0])
    with pytest.raises(InputError, match=r"only 1,000\.00 is free"):
        account.withdraw(1001)
    harness.decide(0, "X", "BUY", 0.1)
    state = harness.advance_to(1)
    assert (state.equity, state.cash, state.get_weight("X"), state.drawdown) == approx((10_000, 900, 0.1, 0))


def test_held_ticker_without_prices_is_not_dropped(account, data):
    account.import_holdings(write_file("p.csv", "X,1,\nY,1,"))
    (data / "prices" / "X.csv").unlink()
    with pytest.raises(InputError, match="X is held"):
        account.import_holdings("p.csv")


def test_commit_refuses_an_outdated_preview(account):
    service = HoldingsService(account.application)
    preview = service.preview_import(write_file("p.csv", "X,1,\nCash,5,"))
    account.deposit(100)
    with pytest.raises(InputError, match="changed since the preview"):
        service.commit_import(preview)
    assert get_balances(account) == {"cash": 100}


def test_dry_run_and_a_declined_prompt_remove_nothing(account, run, monkeypatch):
    account.import_holdings(write_file("p.csv", "X,1,\nY,2,"))
    write_file("p.csv", "X,1,")
    changes = run("portfolio", "import", "p.csv", "--dry-run", "--json").json["import"]["changes"]
    assert changes == [{"kind": "shares", "name": "Y", "before": 2, "after": None, "is_removal": True}]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", io.StringIO("n\n"))
        for stream in (sys.stdin, sys.stderr):
            patch.setattr(stream, "isatty", lambda: True)
        assert "This removes shares" in run("portfolio", "import", "p.csv").err
    assert get_balances(account) == {"X": 1, "Y": 2, "cash": 0}
    assert run("portfolio", "import", "p.csv").status == 0
    assert get_balances(account) == {"X": 1, "cash": 0}


def test_replace_option_removes_another_source(account, run):
    account.import_holdings(write_file("a.csv", "X,1,\nCash,7,"))
    state = run("portfolio", "import", write_file("b.csv", "Y,2,"), "--replace", "a", "--json").json
    assert ([item["name"] for item in state["accounts"]], get_balances(account)) == (["b"], {"Y": 2, "cash": 0})
