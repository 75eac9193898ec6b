"""`portfolio`: show and change the paper account."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cli import options
from cli.holdings import confirm_removals, print_preview
from cli.output import create_console, print_json, print_stderr, print_stdout, print_table
from cli.risk import show_risk

if TYPE_CHECKING:
    from tradingagents.domain.account import Entry
    from tradingagents.services.portfolio import AccountSnapshot, PortfolioService

app = typer.Typer(rich_markup_mode=None)

AsOf = Annotated[str | None, Option(metavar="DATE", help="As it stood at this day's close.")]
Amount = Annotated[str, Argument(metavar="AMOUNT", help="Such as 2500 or 10,000.50.")]

# The parser passes -5 through, so that it is rejected as an invalid amount and not as an unknown option.
_AMOUNT_PARSER_SETTINGS = {"ignore_unknown_options": True}


@contextmanager
def _open_portfolio(data_dir: Path | None = None) -> Generator[PortfolioService]:
    from tradingagents.services.portfolio import PortfolioService

    with options.open_application(data_dir=data_dir) as application:
        yield PortfolioService(application)


@app.callback(invoke_without_command=True)
def run_default_command(context: typer.Context, as_json: options.Json = False) -> None:
    """The paper account. With no command, shows it.

    \b
    Examples:
      tradingagents portfolio deposit 25000
      tradingagents analyze NVDA --execute
      tradingagents portfolio journal --like "sell-off after earnings"
    """
    if context.invoked_subcommand is None:
        show_account(as_json=as_json)


@app.command("show")
def show_account(as_of: AsOf = None, data_dir: options.DataDir = None, as_json: options.Json = False) -> None:
    """Cash, equity, positions, exits and open orders.

    \b
    Example:
      tradingagents portfolio show --as-of 2024-03-01
    """
    with _open_portfolio(data_dir) as service:
        _print_snapshot(service.get_snapshot(as_of), as_json)


def _print_snapshot(snapshot: AccountSnapshot, as_json: bool, extra_json: dict[str, object] | None = None) -> None:
    from tradingagents.domain.text import format_change, format_price

    for problem in snapshot.problems:
        print_stderr(problem)
    if as_json:
        print_json(snapshot.to_json() | (extra_json or {}))
        return
    state, limits, console = snapshot.state, snapshot.limits, create_console()
    console.print(f"Equity {state.equity:,.2f} {state.currency or ''}".strip() + f" on {snapshot.day}", style="bold")
    console.print(
        f"Cash {state.cash:,.2f}, profit {state.profit:+z,.2f}, drawdown {format_change(state.drawdown)}, "
        f"{limits.stage} stage"
    )
    if limits.halted_until:
        console.print(f"A drawdown halt bars new risk until {limits.halted_until}.")
    if state.goal:
        console.print(f"Goal: {state.goal}")
    positions = sorted(state.positions.items())
    position_rows = [
        (
            ticker,
            f"{position.shares:,.4f}",
            format_price(position.entry_price),
            format_price(position.price),
            f"{state.get_weight(ticker):.1%}",
            f"{position.profit:+z,.2f}",
        )
        for ticker, position in positions
    ]
    if position_rows:
        print_table(("Ticker", "Shares", "Entry", "Price", "Weight", "Profit"), position_rows)
    asset_rows = [
        (asset.name, name, asset.currency, "unknown" if asset.value is None else f"{asset.value:,.2f}")
        for name, source in state.sources.items()
        for asset in source.other_assets
    ]
    if asset_rows:
        print_table(("Other asset", "Account", "Currency", "Stated value"), asset_rows, text_column_count=3)
    if len(state.sources) > 1:
        console.print(f"Source accounts: {'; '.join(state.sources)}")
    exit_rows = [
        (ticker, f"{lot.shares:,.4f}", format_price(lot.stop), format_price(lot.target))
        for ticker, position in positions
        for lot in position.exits
    ]
    if exit_rows:
        print_table(("Exit for", "Shares", "Stop", "Target"), exit_rows)
    for ticker, order in sorted(state.orders.items()):
        target = "with no change of weight" if order.weight is None else f"to {order.weight:.1%}"
        console.print(f"Open order: {order.action} {ticker} {target}, at the first open after {order.day}")


app.command("risk")(show_risk)


@app.command("summary")
def show_summary(as_of: AsOf = None, data_dir: options.DataDir = None, as_json: options.Json = False) -> None:
    """The text that the trader and the risk manager start from.

    \b
    Example:
      tradingagents portfolio summary
    """
    with _open_portfolio(data_dir) as service:
        text = service.get_summary(as_of)
    if as_json:
        print_json({"summary": text})
    else:
        print_stdout(text)


@app.command("journal")
def show_journal(
    like: Annotated[str | None, Option(metavar="TEXT", help="The closed trades most like this.")] = None,
    count: Annotated[int, Option("-n", min=1, max=10_000_000, metavar="N", help="How many.")] = 20,
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """The latest entries, or past trades by meaning.

    \b
    Examples:
      tradingagents portfolio journal -n 50
      tradingagents portfolio journal --like "sell-off after earnings"
    """
    from pydantic_core import to_jsonable_python

    from tradingagents.domain.text import collapse_whitespace
    from tradingagents.portfolio.summary import describe_trade
    from tradingagents.services.portfolio import PortfolioService

    if like is None:
        with _open_portfolio(data_dir) as service:
            entries = service.list_journal(count)
        if as_json:
            print_json(to_jsonable_python(entries))
        else:
            print_table(
                ("Date", "Entry", "Ticker", "Detail", "Cash"), map(_format_entry_row, entries), text_column_count=4
            )
        return
    with options.open_application(data_dir=data_dir) as application:
        matches = PortfolioService(application).search_trades(like, count)
    if as_json:
        print_json([match.to_json() for match in matches])
        return
    console = create_console()
    for match in matches:
        thesis = match.trade.thesis
        console.print(f"{match.similarity:.2f}  {describe_trade(match.trade)}", style="bold")
        console.print(collapse_whitespace(f"{thesis.situation}. {thesis.reasoning}") + "\n")
    if not matches:
        console.print("No trade has closed yet.")


def _format_entry_row(entry: Entry) -> tuple[str, ...]:
    from tradingagents.domain.text import format_change, format_price

    if entry.broker_order:
        return entry.broker_order.session.isoformat(), entry.kind, entry.ticker, entry.text, ""
    detail = ""
    if entry.trade:
        detail = f"closed, {entry.trade.profit:+z,.2f} ({format_change(entry.trade.total_return)})"
    elif entry.kind == "order" and entry.order:
        detail = entry.order.action + ("" if entry.order.weight is None else f" to {entry.order.weight:.1%}")
    elif entry.kind == "restatement":
        detail = "of the peak and any halt"
    elif entry.kind == "correction":
        detail = f"close is now {format_price(entry.price)}"
    elif entry.kind == "transfer" and not entry.shares:
        detail = f"cost is now {format_price(entry.figures.get('cost'))}"
    elif entry.shares:
        detail = f"{entry.shares:+,.4f}"
        if entry.price:
            detail += f" at {format_price(entry.price)}"
        if entry.kind == "fill":
            detail += f" ({entry.text})"
    day = "start" if entry.day.year == 1900 else entry.day.isoformat()
    return day, entry.kind, entry.ticker, detail, f"{entry.cash:+,.2f}" if entry.cash else ""


@app.command("import")
def import_holdings(
    file: Annotated[Path, Argument(metavar="FILE", help="A broker's CSV of positions.")],
    date: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="The statement's date. [default: the file's, or latest]")
    ] = None,
    account: Annotated[str | None, Option(metavar="NAME", help="The source account, if the file names none.")] = None,
    replaced_accounts: Annotated[
        list[str] | None, Option("--replace", metavar="NAME", help="Also remove this source account. Repeatable.")
    ] = None,
    is_dry_run: Annotated[bool, Option("--dry-run", help="Show what would change, and write nothing.")] = False,
    assume_yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before removing anything.")] = False,
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """Copy real holdings from a broker's CSV file.

    \b
    Examples:
      tradingagents portfolio import positions.csv
      tradingagents portfolio import ira.csv --account IRA --dry-run
    """
    from tradingagents.services.holdings import HoldingsService
    from tradingagents.services.portfolio import PortfolioService

    with options.open_application(data_dir=data_dir) as application:
        service = HoldingsService(application)
        preview = service.preview_import(file, date, account, tuple(replaced_accounts or ()))
        print_preview(preview)
        if is_dry_run:
            print_stderr("Nothing was written.")
            if as_json:
                print_json({"import": preview.to_json()})
            return
        if not assume_yes:
            confirm_removals(preview)
        service.commit_import(preview)
        _print_snapshot(PortfolioService(application).get_snapshot(), as_json, {"import": preview.to_json()})


@app.command("deposit", context_settings=_AMOUNT_PARSER_SETTINGS)
def deposit_cash(amount: Amount, as_json: options.Json = False) -> None:
    """Add paper cash.

    \b
    Example:
      tradingagents portfolio deposit 25000
    """
    from tradingagents.domain.inputs import parse_amount

    with _open_portfolio() as service:
        service.deposit_cash(parse_amount(amount))
        _print_snapshot(service.get_snapshot(), as_json)


@app.command("withdraw", context_settings=_AMOUNT_PARSER_SETTINGS)
def withdraw_cash(amount: Amount, as_json: options.Json = False) -> None:
    """Take out paper cash.

    \b
    Example:
      tradingagents portfolio withdraw 2500
    """
    from tradingagents.domain.inputs import parse_amount

    with _open_portfolio() as service:
        service.withdraw_cash(parse_amount(amount))
        _print_snapshot(service.get_snapshot(), as_json)


@app.command("goal")
def set_goal(text: Annotated[list[str], Argument(metavar="TEXT")], as_json: options.Json = False) -> None:
    """Tell the trader and the risk manager what the account is for.

    \b
    Example:
      tradingagents portfolio goal "Keep drawdowns under 10%"
    """
    with _open_portfolio() as service:
        service.set_goal(" ".join(text))
        _print_snapshot(service.get_snapshot(), as_json)
