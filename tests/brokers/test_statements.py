"""Positions files in the shapes that brokers export."""

import random
from pathlib import Path

import pytest
from pytest import approx

from tests.support.account import DAYS, write_bars
from tradingagents.brokers.holdings_file import read_statement
from tradingagents.domain.errors import InputError
from tradingagents.graph.paper_account import PaperAccount

STATEMENTS = Path(__file__).with_name("statements")
SECTIONED_BY_ASSET_CLASS = """,

Account Type,Account #,Beginning mkt Value,Ending mkt Value
Joint,Z7654321,1.00,2.00,,
Symbol/CUSIP,Description,Quantity,Price,Beginning Value,Ending Value,Cost Basis,,
Z7654321,,,,,,,,
Stocks,,,,,,,,
AAPL,APPLE,3,170.00,1.00,510.00,300.00,,
SubTotal of Stocks,,,,,510.00,300.00,,
Bonds,,,,,,,,
912797AB1,BILL,2000,99.5,N/A,1990.00,1900.00,,
SubTotal of Bonds,,,,,1990.00,1900.00,,
Options,,,,,,,,
,PUT (XYZ) A&amp;B JUN 21 24 $10 (100 SHS),2,0.50,1.00,100.00,90.00,,
SubTotal of Options,,,,,100.00,90.00,,
Core Account,,,,,,,,
CASH,250.25,1,900.00,250.25,N/A,,,
SubTotal of Core Account,,,,,250.25,,,
"""
SECTIONED_BY_ACCOUNT = """"Positions for All-Accounts as of 04:10 PM ET, 02/01/2024"

"Individual ...123"
"Symbol","Description","Quantity","Price","Market Value","Security Type",
"AAPL","APPLE","10","$170.00","$1,700.00","Equity",
"AAPL 06/21/2024 200.00 C","CALL APPLE","-1","$2.00","-$200.00","Option",
"Cash & Cash Investments","--","--","--","$50.00","Cash and Money Market",
"Account Total","--","--","--","$1,550.00","--",

"Roth IRA ...456"
"Symbol","Description","Quantity","Price","Market Value","Security Type",
"AAPL","APPLE","5","$170.00","$850.00","Equity",
"TSLA","TESLA","0","$175.00","$0.00","Equity",
"SWVXX","MONEY FUND","30","$1.00","$30.00","Cash and Money Market",
"Account Total","--","--","--","$900.00","--",
"""
TAGGED_ROWS = """Statement,Header,Field Name,Field Value
Statement,Data,Title,Activity Statement
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Cost Price,Close Price,Value
Open Positions,Data,Summary,Stocks,USD,AAPL,10,90,170,1700
Open Positions,Data,Lot,Stocks,USD,AAPL,10,90,170,1700
Open Positions,Total,,Stocks,USD,,,,,1700
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,Proceeds
Trades,Data,Order,Stocks,USD,AAPL,2024-01-05,10,-900
"""


@pytest.fixture
def account(application, data):
    for ticker, price in (("AAPL", 170), ("TSLA", 175)):
        write_bars(data, ticker, price, *[price] * 26)
    return PaperAccount(application)


def write_statement(content):
    Path("positions.csv").write_text(content, encoding="utf-8")
    return Path("positions.csv")


def get_shares(state):
    return {position["ticker"]: position["shares"] for position in state["positions"]}


@pytest.mark.parametrize(
    ("name", "shares", "cash", "other_assets", "equity"),
    [
        ("two_snapshots", {"AAPL": 100}, 0, {}, 17_000),
        ("long_short_column", {"AAPL": 10, "TSLA": -100}, 0, {}, -15_800),
        ("cash_in_three_currencies", {"AAPL": 10}, 1000, {"GBP": 1000, "Cash JPY": 500_000}, 2700),
        ("ticker_named_cash", {"AAPL": 10}, 0, {"CASH": 4900, "USD": 4800}, 11_400),
        ("fund_without_prices", {"AAPL": 10}, 0, {"VTSAX": None}, 1700),
        ("lots_with_trade_date", {"AAPL": 10}, 0, {}, 1700),
        ("two_sections", {"AAPL": 10}, 500, {}, 2200),
    ],
)
def test_imports_statement(account, name, shares, cash, other_assets, equity):
    account.import_holdings(STATEMENTS / f"{name}.csv", "2024-03-08")
    state = account.show()
    assert (get_shares(state), state["cash"], state["equity"], state["profit"]) == (shares, cash, approx(equity), 0)
    assert {asset["name"]: asset["value"] for asset in state["other_assets"]} == other_assets


def test_lot_with_a_trade_date_keeps_its_cost():
    assert [row.cost for row in read_statement(STATEMENTS / "lots_with_trade_date.csv").rows] == [126]


def test_refuses_transaction_list():
    with pytest.raises(InputError, match="lists transactions"):
        read_statement(STATEMENTS / "transactions.csv")


def test_asset_class_sections_reconcile_with_their_subtotals(account):
    preview = account.preview_holdings(write_statement(SECTIONED_BY_ASSET_CLASS)).to_json()
    assert [(row["kind"], row["value"]) for row in preview["rows"]] == [
        ("security", 510),
        ("bond", 1990),
        ("option", 100),
        ("cash", 250.25),
    ]
    assert (preview["stated_total"], preview["equity_after"], preview["unexplained_amount"]) == (2850.25, 2850.25, 0)
    assert (preview["accounts"]["added"], account.journal()) == (["Z7654321"], [])


def test_account_sections_stay_apart_and_a_wrong_total_is_reported(account, run):
    result = run("portfolio", "import", write_statement(SECTIONED_BY_ACCOUNT), "--json")
    state = result.json
    assert [(item["name"], item["cash"], item["shares"]) for item in state["accounts"]] == [
        ("Individual ...123", 50, {"AAPL": 10}),
        ("Roth IRA ...456", 30, {"AAPL": 5}),
    ]
    assert (state["date"], state["equity"], state["import"]["unexplained_amount"]) == ("2024-02-01", 2430, 20)
    assert "differs from its rows by +20.00" in result.err
    assert "a quantity of 0" in result.err


def test_lot_details_and_trades_are_not_added_to_their_position():
    statement = read_statement(write_statement(TAGGED_ROWS))
    assert [(row.ticker, row.quantity, row.cost) for row in statement.rows] == [("AAPL", 10, 90)]
    assert (statement.stated_total, statement.omissions[-1].reason) == (1700, "transactions")


@pytest.mark.parametrize("symbol", ["BRK.B", "BRK-B", "BRK/B", "BRK B", "BRKB", "brk.b", "BRK CL B"])
def test_reads_share_class_spelling(symbol):
    assert read_statement(write_statement(f"Symbol,Quantity\n{symbol},1\n")).rows[0].ticker == "BRK.B"


def test_units_row_is_left_out_and_account_spellings_are_one_account(account):
    account.import_holdings(write_statement("Account,Symbol,Quantity,Value\n,,,$\nIRA,AAPL,1,170\nira.,TSLA,2,350\n"))
    account.import_holdings(write_statement("Account,Symbol,Quantity\nIra,AAPL,3\n"))
    assert [(item["name"], item["shares"]) for item in account.show()["accounts"]] == [("IRA", {"AAPL": 3})]


def test_date_selects_the_snapshot():
    path = write_statement("As Of,Symbol,Quantity\n2024-01-31,X,1\n2024-02-29,X,2\n2024-02-29,Y,3\n")
    assert [[row.quantity for row in read_statement(path, day).rows] for day in (DAYS[0], None)] == [[1], [2, 3]]


def test_pounds_are_converted_in_an_account_of_london_stocks(account, data):
    write_bars(data, "BP.L", 500)
    account.import_holdings(write_statement("Symbol,Quantity,Currency\nBP.L,10,GBX\nCash,7,GBP\n"))
    assert account.show()["equity"] == 5700


@pytest.mark.parametrize("seed", range(20))
def test_layout_does_not_change_the_rows(seed):
    generator = random.Random(seed)
    expected = [(f"T{letter}", generator.randint(-9999, 9999) + 0.25) for letter in "ABCDE"]
    separator, has_side = generator.choice(",;\t"), generator.random() < 0.5
    mark = "," if separator == ";" else "."
    rows = [("Ticker", "Qty", "Long/Short" if has_side else "Comment")] + [
        (ticker, str(abs(shares) if has_side else shares).replace(".", mark), "Short" if shares < 0 else "Long")
        for ticker, shares in expected
    ]
    order = generator.sample(range(3), 3)
    lines = [separator.join(row[index] for index in order) + "\n" * generator.randint(1, 2) for row in rows]
    statement = read_statement(write_statement("My holdings\n" + "".join(lines)))
    assert [(row.ticker, row.quantity) for row in statement.rows] == expected
