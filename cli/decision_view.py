"""Print a run, with the decision first. In a terminal, text is truncated so that the decision stays on screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from cli.output import build_table, count_rows, create_console, is_terminal, print_stdout, print_table
from tradingagents.domain.decision import Usage
from tradingagents.domain.descriptions import format_lesson_effect, format_memory_origin
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import collapse_whitespace, format_change, format_price, strip_control_chars
from tradingagents.reports import formatting

_ACTION_COLOURS = {"BUY": "green", "HOLD": "yellow", "SELL": "red"}
_INDENT = 2
_REACTION_COUNT = 4
_SHELL_PROMPT_ROWS = 2


@dataclass
class _Section:
    """Wrapped `lines` of text. When the output is truncated, sections keep rows in proportion to `weight`."""

    lines: list[Text]
    weight: float
    is_truncated: bool = False


def print_decision(
    record: RunRecord,
    report_path: Path,
    outcome: str = "",
    reserved_rows: int = 0,
    is_full: bool = False,
    is_in_history: bool = True,
) -> None:
    """Print the decision of a run, with its expected range, reasons, memories and notes.

    Args:
        record: The run.
        report_path: Its HTML report.
        outcome: The description of its outcome, if any.
        reserved_rows: The terminal rows that the caller will print afterwards.
        is_full: Whether to disable truncation to the terminal's height.
        is_in_history: Whether `runs show` can find the run, so that truncated output may suggest it.
    """
    console, should_fit = create_console(), is_terminal() and not is_full
    headline = _build_headline(record, outcome)
    range_rows = map(formatting.format_range_row, record.briefing.base_rate.forecasts)
    range_block: list[RenderableType] = [
        Text.assemble(("Expected range", "bold"), (f"   {formatting.PRIOR_NOTICE}", "dim")),
        build_table(formatting.RANGE_HEADINGS, range_rows, text_column_count=0),
    ]
    sections = [
        _build_section(console, "Reasons", [record.decision.rationale], weight=4),
        _build_section(console, "What would change it", [record.decision.would_change], weight=2),
        _build_section(console, "Earnings", _describe_earnings(record), weight=3),
        _build_section(console, "Context", _describe_context(record), weight=1),
        _build_section(console, "Lessons", _describe_lessons(record), weight=1),
        _build_section(console, "Memories", _describe_memories(record), weight=2, truncate_paragraphs=should_fit),
        _build_section(console, "Notes", _list_notes(record, is_compact=should_fit), weight=4),
    ]
    sections = [section for section in sections if section.lines]
    footer, has_spacing = [f"Report: {report_path}"], True
    if should_fit:
        fixed_rows = sum(len(console.render_lines(block)) for block in (*headline, *range_block))
        fixed_rows += count_rows(f"{footer[0]}\n{formatting.DISCLAIMER}")
        available_rows = console.height - fixed_rows - reserved_rows - _SHELL_PROMPT_ROWS
        unused_rows = available_rows - sum(len(section.lines) for section in sections)
        has_spacing = unused_rows > len(sections) + 2
        if unused_rows < 0 or any(section.is_truncated for section in sections):
            if is_in_history:
                footer.append(f"In full: tradingagents runs show {record.short_id} --full")
                available_rows -= 1
            _truncate_sections(sections, available_rows, console.width)

    spacing = [Text()] if has_spacing else []
    for block in (Text(), *headline, *spacing, *range_block):
        console.print(block)
    for section in sections:
        console.print(*spacing, *section.lines, sep="\n")
    print_stdout("\n".join(["", *footer] if has_spacing else footer))
    console.print(formatting.DISCLAIMER, style="dim")


def print_transcript(record: RunRecord) -> None:
    """Print every turn of `record` without truncation."""
    console = create_console()
    for turn in record.transcript:
        console.print(f"\n{formatting.format_turn_title(turn)}", style="bold")
        console.print(Padding.indent(Text(strip_control_chars(formatting.format_turn(turn))), _INDENT))


def print_decision_table(records: Sequence[RunRecord]) -> None:
    """Print one row for each of `records`, which must not be empty, and then their total usage."""
    rows = [
        (
            record.ticker,
            record.decision.action,
            record.briefing.market.date,
            format_price(record.briefing.market.close),
            f"{record.decision.target_weight:.1%}",
            *map(format_price, (record.decision.stop_loss, record.decision.take_profit)),
            f"{record.decision.confidence:.0%}",
            record.short_id,
        )
        for record in records
    ]
    print()
    headings = ("Ticker", "Action", "Date", "Close", "Size", "Stop", "Target", "Conf.", "Run")
    print_table(headings, rows, text_column_count=3)
    usage = sum((record.usage for record in records), Usage())
    create_console().print(
        formatting.format_usage(usage) if usage.calls else formatting.format_provider(records[0]), style="dim"
    )


def _build_headline(record: RunRecord, outcome: str) -> list[Text]:
    view, action, figures = record.briefing.market, record.decision.action, formatting.format_decision_figures(record)
    sizing = {"Size": f"{figures['Target weight']} of equity", "Stop": figures["Stop"], "Target": figures["Target"]}
    usage = f" {formatting.format_usage(record.usage)}" if record.usage.calls else ""
    return [
        Text.assemble(
            (f" {action} ", f"bold reverse {_ACTION_COLOURS[action]}") if is_terminal() else action,
            (f" {view.ticker} on {view.date}", "bold"),
            strip_control_chars(f"   close {figures['Close']}, confidence {figures['Confidence']}"),
        ),
        Text("   ").join(Text.assemble((label, "bold"), f" {value}") for label, value in sizing.items()),
        *([Text.assemble(("Outcome: ", "bold"), outcome)] if outcome else []),
        Text(collapse_whitespace(formatting.format_provider(record) + usage), style="dim"),
    ]


def _describe_earnings(record: RunRecord) -> list[str]:
    earnings = record.briefing.market.earnings
    reactions = "; ".join(
        f"{reaction.date} {format_change(reaction.move)} ({format_change(reaction.surprise)})"
        for reaction in (earnings.past_reactions[::-1][:_REACTION_COUNT] if earnings else ())
    )
    outlook = formatting.format_earnings_outlook(record.briefing).replace("Next earnings:", "next", 1)
    return [outlook, reactions and f"Past moves (EPS surprise): {reactions}."]


def _describe_context(record: RunRecord) -> list[str]:
    figures = formatting.format_context_figures(record.briefing.market.context)
    return [" ".join(f"{label}: {value}." for label, value in figures.items() if value != "unavailable")]


def _describe_lessons(record: RunRecord) -> list[str]:
    lessons = record.briefing.base_rate.lessons
    return [f"{lesson.condition}: {format_lesson_effect(lesson)}" for lesson in lessons] or [
        formatting.NO_LESSON_NOTICE
    ]


def _describe_memories(record: RunRecord) -> list[str]:
    """Return the counts, then one example for each role. Cited examples come first."""
    recalled = [memory for memories in record.briefing.memories.values() for memory in memories]
    if not recalled:
        return ["none yet."]
    titles = {turn.role: turn.title for turn in record.transcript}
    cited_examples, uncited_examples = list[str](), list[str]()
    for role, memories in record.briefing.memories.items():
        if not memories:
            continue
        cited = [memory for memory in memories if record.is_cited(memory)]
        example = (cited or memories)[0]
        origin = format_memory_origin(example)
        suffix = f" and {len(cited) - 1} more" if len(cited) > 1 else ""
        verb, examples = ("cited", cited_examples) if cited else ("was shown", uncited_examples)
        examples.append(f"{titles.get(role, role)} {verb}: {origin}{suffix}. {example.text}")
    counts = f"{len(recalled)} shown to the roles, {sum(map(record.is_cited, recalled))} cited."
    return [counts, *cited_examples, *uncited_examples]


def _list_notes(record: RunRecord, is_compact: bool) -> list[str]:
    skipped_turns = [turn for turn in record.transcript if is_compact and turn.reply is None]
    role_notes = [
        f"{turn.title}: {note}"
        for turn in record.transcript
        for note in turn.notes
        if note not in record.decision.notes and turn not in skipped_turns
    ]
    # Truncation removes lines from the end, so the decision's own notes come first.
    priority_notes = [*record.decision.notes, *record.briefing.market.notes]
    if skipped_turns:
        priority_notes.append(f"No data for: {', '.join(turn.title for turn in skipped_turns)}.")
    return list(dict.fromkeys([*priority_notes, *record.all_notes, *role_notes]))


def _build_section(
    console: Console, title: str, paragraphs: Sequence[str], weight: float, truncate_paragraphs: bool = False
) -> _Section:
    section, width = _Section([], weight), console.width - _INDENT
    for paragraph in filter(None, map(collapse_whitespace, paragraphs)):
        label = "" if section.lines else f"{title}: "
        lines = list(Text.assemble((label, "bold"), paragraph).wrap(console, width))
        if truncate_paragraphs and len(lines) > 1:
            lines, section.is_truncated = [_append_ellipsis(lines[0], width)], True
        for line in lines:
            line.rstrip()
            section.lines.append(Text(" " * _INDENT) + line if section.lines else line)
    return section


def _truncate_sections(sections: Sequence[_Section], max_rows: int, width: int) -> None:
    while sum(len(section.lines) for section in sections) > max_rows:
        longest = max(sections, key=lambda section: (len(section.lines) - 1) / section.weight)
        if len(longest.lines) == 1:
            return
        longest.lines[-2:] = [_append_ellipsis(longest.lines[-2], width)]


def _append_ellipsis(line: Text, width: int) -> Text:
    line.rstrip()
    if not line.plain.endswith("…"):
        line.truncate(width - 1)
        line.append("…")
    return line
