"""Selection of the stocks that a morning analyses, within a cap on model calls."""

from collections.abc import Mapping, Sequence
from datetime import date

from tradingagents.agents.roles import build_schedule
from tradingagents.domain.daily import StockEvent
from tradingagents.domain.run import RunRecord
from tradingagents.settings import Settings

MAX_CALL_SHARE = 0.25
MIN_SELECTED_COUNT = 2
_PRIORITY_PER_DAY = 2  # so that a deferred event is not deferred for ever


def estimate_call_count(settings: Settings, view: RunRecord | None) -> int:
    """Return the model calls of one analysis under `settings`, without the analysts whose feeds `view` lacks."""
    feeds = view.briefing.market.feeds if view else {}
    kinds = {kind for kind, feed in feeds.items() if feed.items}
    roles = [role for step in build_schedule(settings) for role in step.roles]
    return settings.samples * sum(not role.feeds or not kinds.isdisjoint(role.feeds) for role in roles)


def select_for_analysis(
    events: Sequence[StockEvent], call_counts: Mapping[str, int], reflection_call_count: int, day: date
) -> list[str]:
    """Return the tickers to analyse, highest priority first.

    Their calls and the reflections' stay within MAX_CALL_SHARE of the calls of analysing every stock. Stocks without a
    view, and the first MIN_SELECTED_COUNT others, are selected regardless.

    Args:
        events: The new and the deferred events.
        call_counts: The model calls of analysing each stock. A ticker that it lacks is not selected.
        reflection_call_count: The calls that this morning's settlements took.
        day: The morning's date.
    """
    ranked = sorted(
        (event for event in events if event.priority and event.ticker in call_counts),
        key=lambda event: (-event.priority - _PRIORITY_PER_DAY * (day - event.date).days, event.ticker),
    )
    selected = list(dict.fromkeys(event.ticker for event in ranked if event.kind == "no_view"))
    min_count = len(selected) + MIN_SELECTED_COUNT
    remaining_calls = MAX_CALL_SHARE * sum(call_counts.values()) - reflection_call_count
    for ticker in dict.fromkeys(event.ticker for event in ranked if event.ticker not in selected):
        remaining_calls -= call_counts[ticker]
        if remaining_calls < 0 and len(selected) >= min_count:
            break
        selected.append(ticker)
    return selected
