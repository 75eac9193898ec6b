"""`daily`: what changed in the holdings and the watchlist, and what to do about it."""

from typing import Annotated

import typer
from typer import Option

from cli import options
from cli.output import on_interrupt, print_error, print_json, print_stderr, print_stdout, show_spinner


def run_morning(
    date: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="Stand at this day's close. [default: this morning]")
    ] = None,
    execute: Annotated[bool, Option("--execute", help="Place the paper orders, to fill at the next open.")] = False,
    notify: Annotated[bool, Option(help="Send the short form to notify_urls.")] = True,
    depth: options.Depth = None,
    language: options.Language = None,
    max_cost: options.MaxCost = None,
    provider: options.Provider = None,
    model: options.Model = None,
    backend_url: options.BackendUrl = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Find the events in your holdings and watchlist, analyse those stocks, and write the brief.

    \b
    Examples:
      tradingagents daily
      tradingagents daily --date 2024-02-02 --provider rules --execute
    """
    application = options.open_application(
        provider,
        model,
        depth=depth,
        output_language=language,
        max_cost_usd=max_cost,
        backend_url=backend_url,
        data_dir=data_dir,
        memory_dir=memory_dir,
    )
    resume_hint = "Finished model calls are saved: a rerun resumes from here."
    with application, on_interrupt(resume_hint), show_spinner("Preparing the brief"):
        from tradingagents.reports.daily_text import format_brief, format_headline
        from tradingagents.reports.formatting import format_usage
        from tradingagents.services.daily import run_daily
        from tradingagents.settings import RunOptions

        result = run_daily(application, application.create_context(RunOptions(execute=execute)), date, notify)
    record = result.record
    if as_json:
        print_json(result.to_json())
    else:
        print_stdout(f"{record.date}: {format_headline(record)}\n\n{format_brief(record)}\n")
        print_stdout(f"Analysed: {' '.join(record.analysed) or 'none'}. {format_usage(result.usage)}")
        if record.deferred:
            print_stdout(f"Deferred: {' '.join(dict.fromkeys(event.ticker for event in record.deferred))}.")
        print_stdout(f"Brief: {result.report_path}")
    for message in (*record.notes, *result.notification_problems):
        print_stderr(message)
    for ticker, error in record.failures.items():
        print_error(f"{ticker}: {error}")
    if record.failures:
        raise typer.Exit(1)
