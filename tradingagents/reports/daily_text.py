"""The text of a brief, shared by the page, the terminal and notifications."""

from collections.abc import Sequence

from tradingagents.domain.daily import DailyRecord, FiredExit, StockEvent, StopChange
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.domain.text import format_change, format_price, truncate_text

_MAX_LINE_CHARS = 200


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, which takes an s unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_headline(record: DailyRecord) -> str:
    """Return the numbers of orders, events and failed tickers in `record`."""
    parts = [format_count(len(record.orders), "order"), format_count(len(record.events), "event")]
    return ", ".join([*parts, f"{len(record.failures)} failed"] if record.failures else parts)


def format_order_status(record: DailyRecord) -> str:
    """Return a sentence on whether the orders of `record` were placed."""
    if not record.orders:
        return "Nothing to trade."
    status = "Placed in the paper account, for the next open." if record.is_executed else "Proposed, and not placed."
    if not record.broker_tickers:
        return status
    sent = f"Already sent to the broker, so there is no paper order: {', '.join(record.broker_tickers)}."
    return sent if len(record.broker_tickers) == len(record.orders) else f"{sent} The others: {status.lower()}"


def format_order(order: PlannedOrder, currency: str) -> str:
    """Return the side, shares, money in `currency` and weights of `order` on one line."""
    money = f"{order.value:,.0f} {currency}".strip()
    weights = f"{order.current_weight:.1%} to {order.target_weight:.1%}"
    return f"{order.side.upper()} {order.shares:,} {order.ticker}, {money}, {weights}"


def format_exit(fired: FiredExit) -> str:
    """Return the reason, shares, price and date of the exit `fired`."""
    trade = f"{'sold' if fired.shares < 0 else 'bought'} {abs(fired.shares):,.6g} at {format_price(fired.price)}"
    return f"{fired.reason} fired on {fired.date}: {trade}"


def format_stop_change(change: StopChange) -> str:
    """Return the previous and the current level of `change`."""
    if change.previous is None:
        return f"new stop at {format_price(change.current)}"
    return f"stop from {format_price(change.previous)} to {format_price(change.current)}"


def group_events(events: Sequence[StockEvent]) -> dict[str, list[StockEvent]]:
    """Return `events` by ticker, in order. Those of the whole account are under "Account"."""
    groups: dict[str, list[StockEvent]] = {}
    for event in events:
        groups.setdefault(event.ticker or "Account", []).append(event)
    return groups


def format_brief(record: DailyRecord, max_lines: int | None = None) -> str:
    """Return `record` as plain text, with every order, and at most `max_lines` lines in each other section."""
    events = [event for event in record.events if event.kind != "no_view"]
    ranges = record.risk.ranges if record.risk else {}
    sections = {
        "Stops and exits": [
            *(f"{fired.ticker}: {format_exit(fired)}" for fired in record.exits),
            *(f"{change.ticker}: {format_stop_change(change)}" for change in record.stop_changes),
        ],
        "Failed": [f"{ticker}: {error}" for ticker, error in record.failures.items()],
        "Events": [f"{ticker}: {event.text}" for ticker, group in group_events(events).items() for event in group],
        "Risk, as a 90% range": [
            f"{days} days: {format_change(low)} to {format_change(high)}" for days, (low, _, high) in ranges.items()
        ],
    }
    paragraphs = [[format_order_status(record), *(format_order(order, record.currency) for order in record.orders)]]
    for title, lines in sections.items():
        shown = [truncate_text(line, _MAX_LINE_CHARS) for line in lines[:max_lines]] if max_lines else lines
        if shown:
            omitted_count = len(lines) - len(shown)
            paragraphs.append([title, *shown, *([f"and {omitted_count} more"] if omitted_count else [])])
    return "\n\n".join("\n".join(lines) for lines in paragraphs)
