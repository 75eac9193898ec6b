"""The Markdown reports of analyses and backtests."""

import re
from collections.abc import Iterable, Sequence

from tradingagents.domain.backtest import BacktestRecord
from tradingagents.domain.descriptions import format_lesson_effect, format_memory_origin
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import collapse_whitespace
from tradingagents.reports import formatting
from tradingagents.reports.analysis_tables import build_reaction_table
from tradingagents.reports.backtest_tables import build_tables, format_title

_MARKUP = re.compile(r"[\\`*_\[\]<>|#&~$]|(?<=\w):(?=//)|(?<=www)\.", re.IGNORECASE)
# GitHub links e-mail addresses, mentions and issue numbers despite backslashes, but never inside a code span.
_AUTOLINK = re.compile(r"((?:(?<![\w.+-])[\w.+-]*+@[\w.@/+-]*+|@[\w.@/+-]*+|#\d++|\b(?i:GH)-\d++)+)")
_BLOCK_MARKER = re.compile(r"^(?=[-+=])|^\d+(?=[.)](?: |$))")


def _escape_block(text: str) -> str:
    """Escape untrusted `text`, so that it cannot render as a link, mention, image, tag, list or heading."""
    return _BLOCK_MARKER.sub(r"\g<0>\\", _escape_inline(text))


def _escape_inline(text: str) -> str:
    # Removing a control code can expose leading spaces, which would indent a list or a code block.
    parts = _AUTOLINK.split(collapse_whitespace(text).strip())
    return "".join(f"`{part}`" if index % 2 else _MARKUP.sub(r"\\\g<0>", part) for index, part in enumerate(parts))


def _format_paragraphs(texts: Iterable[str]) -> list[str]:
    return [_escape_block(line) for text in texts for line in text.splitlines() if line.strip()]


def _format_table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [map(_escape_inline, row) for row in (headings, ["---"] * len(headings), *rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def render_analysis_markdown(record: RunRecord) -> str:
    """Return the Markdown report of the analysis `record`, with untrusted text escaped."""
    view, decision, usage = record.briefing.market, record.decision, record.usage
    figures = formatting.format_decision_figures(record)
    reactions, context = build_reaction_table(view), formatting.format_context_figures(view.context)
    lessons = [f"{lesson.condition}: {format_lesson_effect(lesson)}" for lesson in record.briefing.base_rate.lessons]
    blocks = [
        f"# {_escape_block(view.ticker)} on {view.date}: {decision.action}",
        _escape_block(formatting.format_provider(record)),
        _format_table(list(figures), [figures.values()]),
        *_format_paragraphs([decision.rationale, f"What would change it: {decision.would_change}"]),
        "\n".join(f"- {_escape_block(note)}" for note in record.all_notes),
        "## Expected range",
        _format_table(formatting.RANGE_HEADINGS, map(formatting.format_range_row, record.briefing.base_rate.forecasts)),
        formatting.PRIOR_NOTICE,
        "## Earnings and context",
        _escape_block(formatting.format_earnings_outlook(record.briefing)),
        _format_table(reactions.headings, reactions.rows) if reactions.rows else "",
        _format_table(list(context), [context.values()]),
        "## Lessons that hold today",
        "\n".join(f"- {_escape_block(lesson)}" for lesson in lessons) or formatting.NO_LESSON_NOTICE,
        _escape_block(record.briefing.track_record),
    ]
    for turn in record.transcript:
        blocks.append(f"## {_escape_block(formatting.format_turn_title(turn))}")
        blocks += _format_paragraphs([formatting.format_turn_verdict(turn), *formatting.format_turn_paragraphs(turn)])
    memory_rows = [
        (
            role,
            str(number),
            "yes" if record.is_cited(memory) else "",
            memory.layer,
            format_memory_origin(memory),
            f"{memory.situation}: {memory.text}",
        )
        for role, memories in record.briefing.memories.items()
        for number, memory in enumerate(memories, 1)
    ]
    source_rows = [(kind, source.name, source.detail) for kind, feed in view.feeds.items() for source in feed.sources]
    blocks += [
        "## Memories shown",
        _format_table(("Role", "No.", "Cited", "Layer", "From", "Memory"), memory_rows) if memory_rows else "None.",
        "## Sources",
        _format_table(("Evidence", "Source", "Status"), source_rows),
        _escape_block(formatting.format_usage(usage)),
        formatting.DISCLAIMER,
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def render_backtest_markdown(record: BacktestRecord) -> str:
    """Return the Markdown report of the backtest `record`, with untrusted text escaped."""
    blocks = [f"# {_escape_block(format_title(record))}"]
    for table in build_tables(record):
        blocks += [f"## {_escape_block(table.title)}", _format_table(table.headings, table.rows)]
    notes = [*record.notes, *(failure for policy in record.policies for failure in policy.failures)]
    return "\n\n".join([*blocks, "\n".join(f"- {_escape_block(note)}" for note in notes), formatting.DISCLAIMER]) + "\n"
