"""`memory score`: evaluate the base-rate forecasts against baselines."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cli import options
from cli.data import print_unread_files
from cli.output import create_console, create_replacement_prompt, print_json, print_stderr, print_table
from cli.progress import ProgressDisplay

if TYPE_CHECKING:
    from tradingagents.domain.scores import MemoryScore


def score_forecasts(
    start: Annotated[str, Option(metavar="DATE", help="First forecast.")],
    end: Annotated[str, Option(metavar="DATE", help="Last forecast.")],
    tickers: options.OptionalTickers = None,
    use_all: options.All = False,
    is_portfolio: Annotated[bool, Option("--portfolio", help="Score their equal-weight portfolio.")] = False,
    interval: Annotated[int, Option(metavar="DAYS", help="Days between forecasts.")] = 7,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write every forecast as CSV.")] = None,
    force: Annotated[bool, Option("--force", help="Let --out replace a file that is not forecasts.")] = False,
    jobs: options.Jobs = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Score the memory's ranges walk-forward, beside simple baselines.

    \b
    Example:
      tradingagents memory score NVDA AMD --start 2022-01-01 --end 2023-12-31
    """
    from tradingagents.services.memory_build import select_tickers
    from tradingagents.services.scoring import score_memory

    progress = ProgressDisplay()
    with options.open_application(jobs=jobs, data_dir=data_dir, memory_dir=memory_dir) as application, progress:
        context = application.create_context(listener=progress)
        symbols = select_tickers(application, tickers, use_all)
        if use_all:
            print_unread_files(application)
        confirm = create_replacement_prompt(force)
        result = score_memory(application, context, symbols, start, end, interval, out, confirm, is_portfolio)
    for line in result.record.skipped:
        print_stderr(f"Left out {line}")
    if as_json:
        print_json(result.to_json())
    else:
        _print_scores(result.record.score)
        create_console().print(f"\nReport: {result.report_path}", soft_wrap=True)


def _print_scores(result: MemoryScore) -> None:
    groups = [(f"{score.horizon} days", score.methods) for score in result.horizons]
    # Almost every longer window holds a release.
    groups.append((f"{result.horizons[0].horizon} days, with earnings", result.horizons[0].release_methods))
    rows = [
        (label, name, f"{score.skill:+z.2%}", f"{score.coverage_90:.1%}", f"{score.pinball:.5f}", f"{score.brier:.4f}")
        for label, methods in groups
        for name, score in methods.items()
    ]
    print_table(("Horizon", "Method", "Skill", "90% band held", "Pinball", "Brier"), rows, text_column_count=2)
    mean_skills = ", ".join(f"{name} {skill:+z.2%}" for name, skill in result.mean_skill.items())
    create_console().print(
        f"\n{result.horizons[0].forecasts:,} forecasts. Mean skill: {mean_skills}.", *result.verdicts, sep="\n"
    )
