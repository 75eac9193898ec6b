"""`analyze`: analyse stocks as of a date."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from cli import options
from cli.completion import ANALYSTS
from cli.output import on_interrupt, print_error, print_json, print_stderr

if TYPE_CHECKING:
    from tradingagents.application import Application


def analyze_stocks(
    tickers: options.Tickers,
    date: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="Stand at this day's close. [default: today]")
    ] = None,
    depth: options.Depth = None,
    analysts: options.Analysts = None,
    language: options.Language = None,
    execute: Annotated[bool, Option("--execute", help="Place a paper order, to fill at the next open.")] = False,
    samples: Annotated[int | None, Option(metavar="N", help="Decide N times, and show how far they agree.")] = None,
    fresh: options.Fresh = False,
    max_cost: options.MaxCost = None,
    jobs: options.Jobs = None,
    provider: options.Provider = None,
    model: options.Model = None,
    deep_model: options.DeepModel = None,
    quick_model: options.QuickModel = None,
    backend_url: options.BackendUrl = None,
    historical_memories: Annotated[bool | None, Option(help="Use what `memory build` seeded.")] = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Analyse stocks as of a date, with the five memories.

    \b
    Examples:
      tradingagents analyze NVDA
      tradingagents analyze NVDA AMD --date 2024-02-15 --provider rules --json
      tradingagents analyze NVDA --depth quick --language Spanish
    """
    if analysts and any(argument not in ANALYSTS for argument in tickers):
        # In `--analysts market news`, the parser treats the second name as a ticker.
        analysts = analysts + [argument for argument in tickers if argument in ANALYSTS]
        tickers = [argument for argument in tickers if argument not in ANALYSTS]
    application = options.open_application(
        provider,
        model,
        depth=depth,
        output_language=language,
        samples=samples,
        fresh=fresh or None,
        max_cost_usd=max_cost,
        jobs=jobs,
        analysts=analysts,
        deep_think_llm=deep_model,
        quick_think_llm=quick_model,
        backend_url=backend_url,
        load_historical_memories=historical_memories,
        data_dir=data_dir,
        memory_dir=memory_dir,
    )
    with application:
        run_analysis(application, tickers, date, as_json, execute)


def run_analysis(
    application: Application,
    tickers: list[str],
    date: str | None,
    as_json: bool,
    execute: bool = False,
    reserved_rows: int = 0,
    is_in_history: bool = True,
) -> None:
    """Run an analysis with a live view, and print its result.

    Args:
        application: The settings and stores.
        tickers: The tickers, as the user typed them.
        date: The analysis date, or None for today.
        as_json: Whether to print JSON lines.
        execute: Whether to place paper orders.
        reserved_rows: The terminal rows that the caller will print below the decision.
        is_in_history: Whether `runs show` can find the saved runs.

    Raises:
        InputError: A ticker, `date` or the setup is invalid.
        typer.Exit: A ticker failed. Its error has been printed.
    """
    from tradingagents.services.analysis_plan import plan_analysis

    # Before the slow imports, so that invalid input is reported immediately.
    settings = application.settings
    plan = plan_analysis(settings, tickers, date)

    from cli.decision_view import print_decision, print_decision_table
    from cli.live_view import LiveView
    from tradingagents.reports.formatting import format_usage

    view = LiveView(plan.tickers, plan.role_titles, settings.samples)
    rerun = "a rerun without --fresh" if settings.fresh else "a rerun"
    resume_hint = f"Finished model calls are saved: {rerun} resumes from here." if plan.calls_models else ""
    with on_interrupt(resume_hint), view.show_status():
        from tradingagents.services.analysis import analyze_tickers
        from tradingagents.settings import RunOptions

        context = application.create_context(RunOptions(execute=execute), view.handle_event)
        result = analyze_tickers(application, context, plan.tickers, plan.day)
    settled, is_batch = result.settled, len(plan.tickers) > 1
    if settled.settlements:
        usage_note = f" Their reflections took {format_usage(settled.usage)}" if settled.usage.calls else ""
        print_stderr(f"Earlier decisions settled: {len(settled.settlements)}.{usage_note}")
    if not as_json:
        for record in result.records:
            report_path = result.store.get_report_path(record.id)
            print_decision(record, report_path, reserved_rows=reserved_rows, is_in_history=is_in_history)
        if len(result.records) > 1:
            print_decision_table(result.records)
    elif result.records or is_batch:
        for line in result.to_json():
            print_json(line)
    for ticker, error in result.failures.items():
        print_error(f"{ticker}: {error}" if is_batch else str(error))
    if result.failures:
        raise typer.Exit(min(error.exit_status for error in result.failures.values()))
