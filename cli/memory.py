"""`memory`: build, inspect, export and import the memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cli import advice, options
from cli.completion import complete_choices
from cli.data import print_unread_files
from cli.lessons import list_lessons
from cli.output import create_console, create_replacement_prompt, on_interrupt, print_json, print_stderr, print_table
from cli.progress import ProgressDisplay
from cli.score import score_forecasts

_HELP = """Build, inspect and move the five memories.

\b
Example:
  tradingagents memory build NVDA AMD
"""

app = typer.Typer(help=_HELP, no_args_is_help=True, rich_markup_mode=None)

app.command("score")(score_forecasts)
app.command("lessons")(list_lessons)
app.command("add")(advice.add_advice)
app.command("advice")(advice.list_advice)
app.command("remove")(advice.remove_advice)

ExportFile = Annotated[Path, Argument(metavar="FILE", help="A JSON Lines file.")]


@app.command("build")
def build_memories(
    tickers: options.OptionalTickers = None,
    use_all: options.All = False,
    start: Annotated[
        str | None, Option(metavar="DATE", help="First sample. [default: two years before the end]")
    ] = None,
    end: Annotated[str | None, Option(metavar="DATE", help="Last sample. [default: today]")] = None,
    horizons: Annotated[str | None, Option(metavar="DAYS", help="Days of outcome. [default: 7,30,90]")] = None,
    interval: Annotated[int | None, Option(metavar="DAYS", help="Days between samples. [default: 30]")] = None,
    preset: Annotated[
        str | None,
        Option(
            metavar="day|swing|position|long",
            help="A horizon and an interval.",
            autocompletion=complete_choices("preset"),
        ),
    ] = None,
    jobs: options.Jobs = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Seed the five memories from history. No model is called.

    With no ticker, it takes 15 large US stocks.

    \b
    Example:
      tradingagents memory build NVDA AMD --start 2020-01-01 --end 2024-01-01
    """
    with on_interrupt("Finished tickers are saved: a rerun resumes from here."):
        from tradingagents.services.memory_build import build_memory, select_build_tickers

        application = options.open_application(jobs=jobs, data_dir=data_dir, memory_dir=memory_dir)
        with application, ProgressDisplay() as progress:
            context = application.create_context(listener=progress)
            symbols = select_build_tickers(application, tickers, use_all)
            if use_all:
                print_unread_files(application)
            result = build_memory(application, context, symbols, start, end, horizons, interval, preset)
    build = result.build
    for skip in build.skips:
        print_stderr(f"Skipped {skip.samples} of {skip.ticker}: {skip.reason}")
    for warning in build.warnings:
        print_stderr(f"Warning: {warning}")
    if as_json:
        print_json(result.to_json())
    else:
        print(f"{build.samples:,} samples, {build.new_samples:,} of them new, in {result.stats.folder}")
        if build.corrected:
            print(f"{build.corrected:,} earlier samples were corrected from better data.")
        if build.unfinished:
            print(f"{build.unfinished:,} outcomes have not finished yet; a later build fills them in.")
        _print_role_counts(result.stats.memories)
    # The exit status reports every failure of an explicit ticker, and an unavailable vendor for any ticker.
    exit_statuses = [error.exit_status for error in build.failures.values() if tickers or error.exit_status == 1]
    if exit_statuses:
        raise typer.Exit(min(exit_statuses))


@app.command("stats")
def show_stats(memory_dir: options.MemoryDir = None, as_json: options.Json = False) -> None:
    """Count what the memory holds.

    \b
    Example:
      tradingagents memory stats --json
    """
    from tradingagents.services.memory import get_memory_stats

    with options.open_application(memory_dir=memory_dir) as application:
        stats = get_memory_stats(application)
    if as_json:
        print_json(stats.to_json())
        return
    coverage = f" of {stats.tickers} tickers, {stats.first_date} to {stats.last_date}," if stats.samples else ""
    print(f"{stats.samples:,} samples{coverage} in {stats.folder}")
    _print_role_counts(stats.memories)
    print(f"News, posts and filings: {stats.shared_items:,}")
    print(f"Decisions: {stats.decisions['settled']:,} settled, {stats.decisions['pending']:,} pending")


@app.command("search")
def search_memories(
    text: Annotated[str, Argument(metavar="TEXT", help="A situation, in words.")],
    role: Annotated[str, advice.ROLE_OPTION],
    as_of: options.AsOf = None,
    count: Annotated[int, Option("-n", metavar="N", help="How many.")] = 5,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Find a role's memories by meaning.

    \b
    Example:
      tradingagents memory search "oversold after a sharp sell-off" --role bear
    """
    from tradingagents.services.memory import search_memory

    with options.open_application(memory_dir=memory_dir) as application:
        matches = search_memory(application, role, text, count, as_of)
    if as_json:
        print_json(matches)
        return
    console = create_console()
    for match in matches:
        origin = " ".join(filter(None, (match["kind"], match["ticker"], match["date"])))
        console.print(f"{match['similarity_score']:.2f}  {origin} ({match['layer']})", style="bold")
        console.print(
            *(advice.format_excerpt(match[key]) for key in ("matched_situation", "recommendation")),
            "",
            sep="\n",
        )
    if not matches:
        print("Nothing is remembered yet. To seed the memory: tradingagents memory build")


@app.command("reindex")
def rebuild_index(memory_dir: options.MemoryDir = None, as_json: options.Json = False) -> None:
    """Rebuild the Chroma index from the records, with the embedding model now set.

    \b
    Example:
      tradingagents memory reindex
    """
    from tradingagents.services.memory import reindex_memory

    with options.open_application(memory_dir=memory_dir) as application, ProgressDisplay() as progress:
        result = reindex_memory(application, application.create_context(listener=progress))
    if as_json:
        print_json(result.to_json())
    else:
        print(f"Indexed {result.text_count:,} distinct texts.")


@app.command("export")
def export_memories(
    file: ExportFile,
    force: Annotated[bool, Option("--force", help="Replace a FILE that is not a memory export.")] = False,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Write the whole memory to a file.

    \b
    Example:
      tradingagents memory export memory.jsonl
    """
    from tradingagents.services.memory import export_memory

    with options.open_application(memory_dir=memory_dir) as application:
        result = export_memory(application, file, create_replacement_prompt(force))
    if as_json:
        print_json(result.to_json())
    else:
        print(f"Wrote {result.record_count:,} records to {file}")


@app.command("import")
def import_memories(file: ExportFile, memory_dir: options.MemoryDir = None, as_json: options.Json = False) -> None:
    """Merge an exported file into the memory. Nothing is overwritten.

    \b
    Example:
      tradingagents memory import memory.jsonl
    """
    from tradingagents.services.memory import import_memory

    with options.open_application(memory_dir=memory_dir) as application, ProgressDisplay() as progress:
        result = import_memory(application, application.create_context(listener=progress), file)
    if as_json:
        print_json(result.to_json())
    else:
        print(f"Read {result.record_count:,} records. The memory now holds {result.stats.samples:,} samples.")


def _print_role_counts(counts_by_role: Mapping[str, int]) -> None:
    print_table(("Role", "Memories"), [(role, f"{count:,}") for role, count in counts_by_role.items()])
