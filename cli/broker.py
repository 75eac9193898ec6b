"""`broker`: read a brokerage account, and send it the day's orders."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from cli import options
from cli.holdings import confirm_removals, print_preview
from cli.output import build_table, create_console, on_interrupt, print_json, print_stderr, print_stdout

if TYPE_CHECKING:
    from tradingagents.services.broker import Submission

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="Read an Alpaca account, and send it orders.")

BrokerName = Annotated[str, Option("--broker", metavar="NAME", help="The broker.")]


@app.command("sync")
def sync_account(
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The valuation date. [default: latest]")] = None,
    replaced_accounts: Annotated[
        list[str] | None, Option("--replace", metavar="NAME", help="Also remove this source account. Repeatable.")
    ] = None,
    is_dry_run: Annotated[bool, Option("--dry-run", help="Show what would change, and write nothing.")] = False,
    assume_yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before removing anything.")] = False,
    broker_name: BrokerName = "alpaca",
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """Copy the broker's positions, cash and order states into the account.

    \b
    Example:
      tradingagents broker sync
    """
    from tradingagents.services.broker import BrokerService, SyncResult

    with options.open_application(data_dir=data_dir) as application, BrokerService(application, broker_name) as service:
        preview = service.preview_sync(date, tuple(replaced_accounts or ()))
        print_preview(preview.holdings)
        if is_dry_run:
            print_stderr("Nothing was written.")
        elif not assume_yes and (preview.holdings.effect.added or replaced_accounts):
            confirm_removals(preview.holdings)
        result = SyncResult(preview) if is_dry_run else service.commit_sync(preview)
    if as_json:
        print_json(result.to_json())
        return
    account = preview.account
    print_stdout(f"{account.name}: cash {account.cash:,.2f} {account.currency}, positions {len(account.positions)}")
    for order in result.orders:
        print_stdout(f"{order.ticker}: {order.description}")


@app.command("submit")
def submit_orders(
    is_dry_run: Annotated[bool, Option("--dry-run", help="Show the orders, and send none.")] = False,
    assume_yes: Annotated[bool, Option("--yes", "-y", help="Send without asking. A script needs this.")] = False,
    allow_stale: Annotated[bool, Option("--allow-stale", help="Accept a past day's orders. Paper only.")] = False,
    broker_name: BrokerName = "alpaca",
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """Send the latest daily orders, after a confirmation. A rerun sends none twice.

    \b
    Examples:
      tradingagents broker submit
      tradingagents broker submit --yes --json
    """
    from tradingagents.services.broker import BrokerService

    with options.open_application(data_dir=data_dir) as application, BrokerService(application, broker_name) as service:
        submission = service.preview_submission(allow_stale)
        if not is_dry_run:
            if not assume_yes and any(outcome.is_ready for outcome in submission.orders):
                _confirm_submission(submission)
            with on_interrupt("Run `tradingagents broker submit` again: it sends no order twice."):
                submission = service.submit_orders(application.create_context(), submission)
    if as_json:
        print_json(submission.to_json())
    else:
        _print_submission(submission)
    for note in submission.notes:
        print_stderr(note)
    if not is_dry_run and any(outcome.order and outcome.order.status == "rejected" for outcome in submission.orders):
        raise typer.Exit(1)


def _confirm_submission(submission: Submission) -> None:
    from tradingagents.domain.errors import InputError

    _print_submission(submission, stderr=True)
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise InputError("No order was sent, because there is no terminal to confirm them in. Add --yes to send them.")
    target = "a LIVE account, with real money" if submission.is_live else "the paper endpoint"
    typer.confirm(f"Send the orders that are ready to {target}?", abort=True, err=True)


def _print_submission(submission: Submission, stderr: bool = False) -> None:
    console, items = create_console(stderr), [outcome.to_json() for outcome in submission.orders]
    console.print(f"Orders of {submission.day} for {submission.account}: {len(items)}", style="bold")
    rows = [
        (
            item["ticker"],
            item["side"],
            item["status"].replace("_", " "),
            f"{item['shares']:,g}",
            f"{item['limit_price']:,}" if item["limit_price"] else "none",
            f"{item['shares'] * (item['limit_price'] or outcome.planned.price):,.2f}",
            f"{item['filled_shares']:,g}",
        )
        for outcome, item in zip(submission.orders, items, strict=True)
    ]
    if rows:
        console.print(build_table(("Ticker", "Side", "Status", "Shares", "Limit", "Value", "Filled"), rows, 3))
    for item in items:
        if item["message"]:
            console.print(f"{item['ticker']}: {item['message']}")
