"""`scorecard`: the track record of the user's own decisions."""

from typing import Annotated

from typer import Option

from cli import options
from cli.output import create_console, print_json, print_stdout, print_table


def show_scorecard(
    policy: Annotated[str | None, Option(metavar="NAME", help="Only this policy, such as desk or rules.")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Only decisions from this date on.")] = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Score your settled decisions, by policy and model. No model is called.

    \b
    Example:
      tradingagents scorecard --policy desk --since 2024-01-01
    """
    from tradingagents.reports.scorecard_tables import build_calibration_table, build_scores_table
    from tradingagents.services.scorecard import build_scorecard

    with options.open_application(data_dir=data_dir, memory_dir=memory_dir) as application:
        result = build_scorecard(application, policy, since)
    if as_json:
        print_json(result.to_json())
        return
    scorecard, console = result.scorecard, create_console()
    sections = [(group.label, group.scores) for group in scorecard.groups]
    if len(sections) != 1:
        sections.append(("All", scorecard.total))
    for title, scores in sections:
        if scores.calibration:
            for table in (build_scores_table(title, scores), build_calibration_table(scores.calibration)):
                console.print(table.title, style="bold")
                print_table(table.headings, table.rows)
        console.print(*scores.verdicts, "", sep="\n")
    for note in scorecard.notes:
        console.print(note)
    if scorecard.pending_count:
        print_stdout(f"{scorecard.pending_count:,} pending. To settle those that are due: tradingagents reflect")
    if result.report_path:
        print_stdout(f"Report: {result.report_path}")
