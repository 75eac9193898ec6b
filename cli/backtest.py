"""`backtest`: run policies over a past period."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from cli import options
from cli.completion import complete_choices
from cli.output import create_console, on_interrupt, print_json, print_stderr, print_table
from cli.progress import ProgressDisplay
from tradingagents.domain.errors import InputError

if TYPE_CHECKING:
    from tradingagents.services.backtest import BacktestJob

_POLICY_HELP = (
    "desk, finmem, rules, buy-and-hold, vol-target, sma, neural, or your own as module:function; or several. "
    "[default: desk, buy-and-hold]"
)
_RESUME_HINT = "Finished model calls are saved: a rerun without --fresh resumes from here."


def run_backtest(
    tickers: options.Tickers,
    start: Annotated[str, Option(metavar="DATE", help="The first decision.")],
    end: Annotated[str, Option(metavar="DATE", help="The last close.")],
    policy: Annotated[
        list[str] | None, Option(metavar="NAME", help=_POLICY_HELP, autocompletion=complete_choices("policy"))
    ] = None,
    compare: Annotated[
        bool, Option("--compare", help="Also without memory, without debate, and the baselines.")
    ] = False,
    every: Annotated[int, Option(metavar="N", help="Trading days between decisions.")] = 1,
    cost_bps: Annotated[float | None, Option(metavar="X", help="Cost of a fill, in basis points. [default: 5]")] = None,
    cash: Annotated[float | None, Option(metavar="X", help="Starting cash. [default: 100000]")] = None,
    allow_short: Annotated[bool, Option("--allow-short", help="Let a SELL go short.")] = False,
    mask: Annotated[bool, Option("--mask", help="Hide ticker, company, dates and price level from models.")] = False,
    cutoff: Annotated[str | None, Option(metavar="DATE", help="The model's training cutoff.")] = None,
    training_days: Annotated[int, Option(metavar="N", help="Trading days that finmem trains on first.")] = 60,
    assume_yes: Annotated[bool, Option("--yes", "-y", help="Spend without asking.")] = False,
    weights: Annotated[Path | None, Option(metavar="FILE", help="What `train` wrote, for the neural policy.")] = None,
    restart: Annotated[bool, Option("--restart", help="Start again, reusing saved replies.")] = False,
    flex: Annotated[bool, Option("--flex", help="Half price, slower, on OpenAI models with a flex tier.")] = False,
    fresh: options.Fresh = False,
    jobs: options.Jobs = None,
    depth: options.Depth = None,
    provider: options.Provider = None,
    model: options.Model = None,
    backend_url: options.BackendUrl = None,
    max_cost: options.MaxCost = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Run policies over a past period. Your memory and account are not changed.

    \b
    Example:
      tradingagents backtest NVDA AMD --start 2023-01-01 --end 2023-12-31 \\
        --policy rules --compare --every 5
    """
    application = options.open_application(
        provider,
        model,
        cost_bps=cost_bps,
        starting_cash=cash,
        allow_short=allow_short or None,
        mask=mask or None,
        model_cutoff=cutoff,
        service_tier="flex" if flex else None,
        fresh=fresh or None,
        restart=restart or None,
        weights=weights,
        jobs=jobs,
        depth=depth,
        backend_url=backend_url,
        max_cost_usd=max_cost,
        data_dir=data_dir,
        memory_dir=memory_dir,
    )
    with on_interrupt(_RESUME_HINT), application:
        from tradingagents.policies.own.user_code import import_policy
        from tradingagents.reports.backtest_tables import build_tables, format_title
        from tradingagents.reports.formatting import DISCLAIMER
        from tradingagents.services.backtest import BacktestJob, BacktestRequest

        policies = [import_policy(name) for name in ",".join(policy or []).replace(",", " ").split()]
        request = BacktestRequest(tickers, start, end, policies, every, compare, training_days)
        progress = ProgressDisplay()
        job = BacktestJob(application, application.create_context(listener=progress), request)
        _confirm_spending(job, assume_yes)
        with progress:
            result = job.run_policies()
    if as_json:
        print_json(result.to_json())
        return
    record = result.record
    console = create_console()
    console.print(format_title(record), style="bold")
    for table in build_tables(record):
        console.print(f"\n{table.title}", style="bold")
        print_table(table.headings, table.rows)
    console.print("", *(f"- {note}" for note in record.notes), sep="\n")
    console.print(f"\nReport, equity and trades: {result.report_path}", soft_wrap=True)
    console.print(DISCLAIMER, style="dim")


def _confirm_spending(job: BacktestJob, assume_yes: bool) -> None:
    from tradingagents.reports.formatting import format_cost

    estimate = job.estimate_usage()
    if not estimate.calls:
        return
    print_stderr(
        f"Expect about {estimate.calls:,} model calls, {estimate.input_tokens:,} tokens in and "
        f"{estimate.output_tokens:,} out. Cost: {format_cost(estimate.cost_usd)}, before any hidden reasoning."
    )
    for sentence in job.list_missing_evidence():
        print_stderr(sentence)
    if assume_yes:
        return
    if not sys.stdin.isatty():
        raise InputError("Nothing was spent: stdin is not a terminal, so add --yes to confirm the cost.")
    typer.confirm("Go ahead?", abort=True, err=True)
