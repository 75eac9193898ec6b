"""`runs`: list and show saved analyses and their outcomes."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cli import options
from cli.completion import complete_run_ids
from cli.output import create_console, print_json, print_stderr, print_table, show_spinner
from tradingagents.domain.text import format_change

if TYPE_CHECKING:
    from tradingagents.services.runs import PastRun

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def run_default_command(context: typer.Context, as_json: options.Json = False) -> None:
    """Past analyses and their outcomes. With no command, lists them.

    \b
    Examples:
      tradingagents runs list NVDA
      tradingagents runs show NVDA-2024-02-15
    """
    if context.invoked_subcommand is None:
        list_runs(as_json=as_json)


@app.command("list")
def list_runs(
    ticker: Annotated[str | None, Argument(metavar="[TICKER]", help="Only this ticker's.", show_default=False)] = None,
    count: Annotated[int, Option("-n", min=1, metavar="N", help="How many.")] = 20,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """The latest analyses, newest first, with how each turned out.

    \b
    Examples:
      tradingagents runs list
      tradingagents runs list NVDA -n 100 --json
    """
    from tradingagents.services.runs import RunHistory

    with options.open_application(memory_dir=memory_dir) as application, show_spinner("Reading runs"):
        listing = RunHistory(application).list_latest(count, ticker)
    for problem in listing.problems:
        print_stderr(f"Skipped: {problem}")
    if as_json:
        print_json([run.to_json() for run in listing.runs])
        return
    console = create_console()
    if not listing.runs:
        console.print(f"No runs yet. To make one: tradingagents analyze {ticker or 'NVDA'}")
        return
    print_table(
        ("Run", "Provider", "Action", "Outcome", "Size", "Days", "Return"),
        map(_format_run_row, listing.runs),
        text_column_count=4,
    )
    status_counts = Counter(run.status for run in listing.runs)
    status_summary = ", ".join(f"{run_count:,} {status}" for status, run_count in status_counts.most_common())
    hint = " `reflect` settles those that are due." if status_counts["pending"] else ""
    console.print(f"{len(listing.runs):,} of {listing.total_count:,}: {status_summary}.{hint}", style="dim")


def _format_run_row(run: PastRun) -> tuple[object, ...]:
    record = run.record
    total_return = format_change(run.settlement.total_return) if run.settlement else ""
    size = f"{record.decision.target_weight:.1%}"
    return (
        record.id,
        record.provider,
        record.decision.action,
        run.status,
        size,
        record.briefing.horizon_days,
        total_return,
    )


@app.command("show")
def show_run(
    run_id: Annotated[
        str | None,
        Argument(
            metavar="[ID]",
            help="The start of an id, or the code at its end. [default: the newest]",
            show_default=False,
            autocompletion=complete_run_ids,
        ),
    ] = None,
    full: Annotated[bool, Option("--full", help="Cut nothing, and add every role's report.")] = False,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """One analysis, with how it turned out.

    \b
    Examples:
      tradingagents runs show
      tradingagents runs show NVDA-2024-02-15 --full
    """
    from cli.decision_view import print_decision, print_transcript
    from tradingagents.services.runs import RunHistory

    with options.open_application(memory_dir=memory_dir) as application:
        run = RunHistory(application).find_run(run_id)
    if as_json:
        print_json(run.to_json())
        return
    print_decision(run.record, run.store.get_report_path(run.record.id), _describe_outcome(run), is_full=full)
    if full:
        print_transcript(run.record)


def _describe_outcome(run: PastRun) -> str:
    if run.settlement:
        return run.settlement.summary
    horizon_days = run.record.briefing.horizon_days
    if run.status == "pending":
        return f"pending. After {horizon_days} days, `reflect` or a later analysis settles it."
    return f"this memory has no {horizon_days}-day outcome for it."
