"""The formats and the validation of brokers' holdings files."""

from pathlib import Path

import pytest

from tradingagents.domain.errors import InputError
from tradingagents.graph.paper_account import PaperAccount

STATEMENTS = {
    "plain": "ticker,shares,average cost\nnvda,10,90\nAMD,2.5,40\nCash,1500,\n",
    "lots and totals": (
        '"Positions for account Individual"\n\n"Symbol","Description","Qty (Quantity)",'
        '"Mkt Val (Market Value)","Cost Basis"\n'
        '"NVDA","N","4","$1.00","$300.00"\n"NVDA","N","6","$1.00","$600.00"\n"AMD","A","2.5","$1.00","$100.00"\n'
        '"Cash & Cash Investments","--","--","$1,500.00","--"\n"Account Total","--","--","$9,000.00","--"\n'
    ),
    "sweep and footer": (
        "Account,Symbol,Quantity,Current Value,Average Cost Basis\nZ1,SPAXX**,,$1500.00,\nZ1,NVDA,10,$1,$90.00\n"
        'Z1,AMD,2.5,$1,$40.00\nZ1,Pending Activity,,$3.00,\n\n"The data is for information only."\n'
    ),
    "semicolons": "Symbol;Quantity;Avg Price\r\nNVDA;10;90,00\r\nAMD;2,5;40,00\r\nCASH;1.500,00;\r\n",
}


@pytest.mark.parametrize("content", STATEMENTS.values(), ids=STATEMENTS)
def test_imports_broker_formats_idempotently(data, run, content):
    Path("holdings.csv").write_text(content, encoding="utf-8-sig", newline="")
    first, second = (run("portfolio", "import", "holdings.csv", "--json").json for _ in range(2))
    positions = [(position["ticker"], position["shares"], position["entry_price"]) for position in first["positions"]]
    assert (positions, first["cash"], first["profit"]) == ([("AMD", 2.5, 40), ("NVDA", 10, 90)], 1500, 0)
    assert second.pop("import")["changes"] == []
    assert second == {key: value for key, value in first.items() if key != "import"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Symbol,Quantity\nNVDA,ten\n", "ten"),
        ("Symbol,Quantity,Side\nNVDA,1,Up\n", "is not Long or Short"),
        ("Date,Symbol,Side,Quantity,Price\n2024-01-05,NVDA,Buy,9,1\n2024-02-05,NVDA,Sell,9,2\n", "lists transactions"),
        ("Date,Symbol,Quantity\n2024-01-05,NVDA,9\n2024-02-05,NVDA,-9\n", "lists transactions"),
        ("Date,Symbol,Quantity,Price\n2024-01-05,NVDA,9,1\n2024-02-05,NVDA,9,2\n", "lists transactions"),
        ('Symbol,Quantity\nNVDA,"1\nAMD,2\n', "never closed"),
        ("Symbol,Quantity\n=cmd(),1\n", "not a ticker"),
        ("Action,Symbol,Quantity\nSell,NVDA,1\n", "lists transactions"),
    ],
)
def test_invalid_statement_imports_nothing(data, run, content, message):
    Path("holdings.csv").write_text(content)
    result = run("portfolio", "import", "holdings.csv")
    assert (result.status, message in result.err, run("portfolio", "--json").json["positions"]) == (2, True, [])


@pytest.mark.parametrize(
    "rows",
    [
        "AMD,1e308,",
        "AMD,-1e308,",
        "AMD,inf,",
        "AMD,NaN,",
        "AMD,1e-320,",
        "AMD,1e11,",
        "AMD,1e308,\nAMD,1e308,",
        "AMD,1,1e308",
        "AMD,1,1e-320",
        "AMD,1,\nCash,1e308,",
        "AMD,1,\nCash,9e11,\nCash,9e11,",
        "AMD,1.00000001,1e12\nAMD,-1,1",
    ],
)
def test_rejects_out_of_range_number_before_any_write(application, rows):
    Path("holdings.csv").write_text(f"Symbol,Quantity,Average Cost\n{rows}\n")
    account = PaperAccount(application)
    with pytest.raises(InputError, match=r"out of range|total value|not a number|not a quantity"):
        account.import_holdings("holdings.csv")
    assert account.journal() == []


@pytest.mark.parametrize("quantity", ["1", ""])
@pytest.mark.parametrize(
    ("symbol", "expected"), [("K\x1b[2JO", "K\\x1b[2JO"), ("K" * 100_000, "K" * 40)], ids=["escape", "long"]
)
def test_error_truncates_and_escapes_symbol(application, symbol, expected, quantity):
    Path("holdings.csv").write_text(f"Symbol,Quantity\n{symbol},{quantity}\n", encoding="utf-8-sig")
    with pytest.raises(InputError, match="line 2") as raised:
        PaperAccount(application).import_holdings("holdings.csv")
    message = str(raised.value)
    assert (message.isprintable(), len(message) < 200, expected in message) == (True, True, True)
