"""The wording of earnings, market context, lessons and memories, shared by prompts and reports."""

from datetime import date

from tradingagents.domain.base_rate import Forecast
from tradingagents.domain.context import IndexState
from tradingagents.domain.earnings import EarningsOutlook, Timing
from tradingagents.domain.lesson import Lesson
from tradingagents.domain.memory import Memory
from tradingagents.domain.orders import get_gap_loss
from tradingagents.domain.text import format_change

TIMING_LABELS: dict[Timing | None, str] = {"bmo": "before the open", "amc": "after the close", None: "time unknown"}


def format_next_release(earnings: EarningsOutlook | None, today: date) -> str:
    """Return a sentence with the date and timing of the next release in `earnings`, as seen on `today`."""
    if earnings is None:
        return "Next earnings: unknown, as there is no earnings data."
    if earnings.next_date is None:
        return "Next earnings: not announced, and past dates give no estimate."
    day_count = (earnings.next_date - today).days
    distance = {0: "today", 1: "tomorrow"}.get(day_count, f"in {day_count} days" if day_count > 0 else "overdue")
    status = "estimated" if earnings.is_estimate else "announced"
    return f"Next earnings: {earnings.next_date} ({distance}), {TIMING_LABELS[earnings.timing]}, {status}."


def format_gap_risk(forecast: Forecast) -> str:
    """Return a warning with the bad-case gap of a release within the horizon of `forecast`, or "" if none is likely."""
    if not (gap_loss := get_gap_loss(forecast)):
        return ""
    return (
        f"Earnings within {forecast.horizon} days: {forecast.release_probability:.0%} likely, "
        f"with a bad-case gap of {format_change(-gap_loss)}. A stop does not protect against a gap."
    )


def format_index_state(state: IndexState) -> str:
    """Return the ticker of `state` and those of its figures that are available."""
    figures = {
        "1 month": state.return_1m,
        "3 months": state.return_3m,
        "vs 200-day average": state.above_sma_200,
        "vs yearly high": state.drawdown,
    }
    parts = [f"{label} {format_change(value)}" for label, value in figures.items() if value is not None]
    return f"{state.ticker} {', '.join(parts) or 'has too short a history'}"


def get_memory_kind(memory: Memory) -> str:
    """Return "case" if `memory` is one episode's outcome, and otherwise its kind."""
    return "case" if memory.outcome else memory.kind


def format_memory_origin(memory: Memory) -> str:
    """Return the kind of `memory`, with its ticker and date if it has them."""
    return " ".join(str(part) for part in (get_memory_kind(memory), memory.ticker, memory.date) if part)


def format_lesson_effect(lesson: Lesson) -> str:
    """Return a sentence with the effect, 95% interval and case count of `lesson`."""
    digits = 2 if lesson.measure == "return" else 0
    low, high = (f"{bound:+z.{digits}%}" for bound in lesson.interval)
    size = f"{abs(lesson.effect):.{digits}%}"
    if lesson.measure == "return":
        effect = f"returns were {size} {'above' if lesson.effect > 0 else 'below'} the usual"
    else:
        effect = f"moves were {size} {'larger' if lesson.effect > 0 else 'smaller'} than forecast"
    return f"{lesson.horizon}-day {effect} (95% interval {low} to {high}; {lesson.case_count:,} cases)."
