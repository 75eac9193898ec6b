"""The report of `portfolio import`. It goes to stderr, since stdout has the account."""

import sys
from typing import TYPE_CHECKING

import typer

from cli.output import build_table, create_console, print_stderr

if TYPE_CHECKING:
    from tradingagents.services.holdings import ImportPreview


def print_preview(preview: ImportPreview) -> None:
    """Print what `preview` read and left out, its totals, and what it changes."""
    valuation, effect, console = preview.valuation, preview.effect, create_console(stderr=True)
    print_stderr(f"Holdings read: {preview.holding_count}")
    print_stderr(f"Quantities as of {valuation.statement_day}, valued on {valuation.day} in {valuation.currency}.")
    rows = [
        (
            item.row.line,
            item.row.name,
            item.imported_as,
            _format_quantity(item.row.quantity),
            _format_amount(item.row.value),
            _format_amount(item.value),
        )
        for item in valuation.rows
    ]
    console.print(build_table(("Line", "Name", "Read as", "Quantity", "In file", "Value"), rows, 3))
    for item in valuation.rows:
        if item.note:
            print_stderr(f"Line {item.row.line}, {item.row.name}: {item.note}")
    for omission in preview.statement.omissions:
        extent = f" ({omission.row_count:,} rows)" if omission.row_count > 1 else ""
        amount = f", {omission.value:,.2f}" if omission.value else ""
        print_stderr(f"Left out, line {omission.line}{extent}: {omission.reason}{amount}.")
    print_stderr(_describe_totals(preview))
    for label, names in (("added", effect.added), ("replaced", effect.replaced), ("kept", effect.kept)):
        if names:
            print_stderr(f"Accounts {label}: {'; '.join(names)}.")
    changes = [
        (change.name, change.kind, _format_quantity(change.before), _format_quantity(change.after))
        for change in effect.changes
    ]
    if changes:
        console.print(build_table(("Change to", "Of", "Before", "After"), changes, 2))
    print_stderr(f"Equity before {effect.equity_before:,.2f}, after {effect.equity_after:,.2f}.")


def confirm_removals(preview: ImportPreview) -> None:
    """Ask in a terminal whether to go on if `preview` removes anything. Raises typer.Abort if the user declines."""
    if preview.has_removals and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        typer.confirm("This removes shares, cash or other assets. Import it?", abort=True, err=True)


def _describe_totals(preview: ImportPreview) -> str:
    text, stated_total = f"Imported value {preview.imported_total:,.2f}.", preview.statement.stated_total
    if preview.rows_total is not None:
        text += f" The file's values for these rows add up to {preview.rows_total:,.2f}."
    if stated_total is None:
        return f"{text} The file states no total."
    if difference := preview.unexplained_amount:
        return f"{text} Its stated total, {stated_total:,.2f}, differs from its rows by {difference:+,.2f}: check it."
    return f"{text} Its stated total, {stated_total:,.2f}, agrees with its rows."


def _format_amount(amount: float | None) -> str:
    return "none" if amount is None else f"{amount:,.2f}"


def _format_quantity(quantity: float | None) -> str:
    return "none" if quantity is None else f"{quantity:,.4f}".rstrip("0").rstrip(".")
