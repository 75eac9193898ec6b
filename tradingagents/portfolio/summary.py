"""The account summary in the prompts of the trader and the risk manager. Its length is bounded."""

import json
import math
import re
from datetime import date

from tradingagents.domain.account import Order, Trade
from tradingagents.domain.inputs import normalize_ticker
from tradingagents.domain.text import format_change
from tradingagents.portfolio.limits import Limits
from tradingagents.portfolio.position import Exit, Position
from tradingagents.portfolio.state import RECENT_PERIOD, RECENT_TRADE_COUNT, AccountState, TradeStats

MAX_TOKENS = 800
MAX_GOAL_BYTES = 300

# An overestimate, as tokenizers differ: a short run of letters is a token, and so is every other byte.
_TOKEN_PATTERN = re.compile(rb" ?(?:[A-Z]?[a-z]{1,6}|[A-Z]{1,2})|.", re.DOTALL)
# The maximum items per list and the maximum recent trades, in the order in which they are tried.
_LIST_LIMITS = (*((max_items, RECENT_TRADE_COUNT) for max_items in (12, 9, 7, 6, 5, 4, 3, 2, 1, 0)), (0, 2), (0, 0))


def count_tokens(text: str) -> int:
    """Return a conservative estimate of the number of tokens in `text`."""
    return len(_TOKEN_PATTERN.findall(text.encode()))


def format_account_summary(state: AccountState, limits: Limits, day: date) -> str:
    """Return the summary of `state` and `limits` on `day`. Lists are truncated to fit MAX_TOKENS."""
    for max_items, max_trades in _LIST_LIMITS:
        text = _format_summary(state, limits, day, max_items, max_trades)
        if count_tokens(text) <= MAX_TOKENS:
            break
    return text


def describe_trade(trade: Trade) -> str:
    """Return one line with the ticker, side, closing date, exit reason, duration and return of `trade`."""
    return (
        f"{normalize_ticker(trade.ticker)} {trade.side}, closed {trade.closed} by {trade.reason} after "
        f"{(trade.closed - trade.opened).days} days: {format_change(trade.total_return)}"
    )


def _format_summary(state: AccountState, limits: Limits, day: date, max_items: int, max_trades: int) -> str:
    goal = [f"Goal: {json.dumps(state.goal, ensure_ascii=False)}"] if state.goal else []
    if not state.is_open:
        return "\n".join(
            ["No paper account has been opened, so nothing is held.", *goal, _describe_risk_budget(state, limits)]
        )

    def format_list(title: str, items: list[str], limit: int = max_items) -> list[str]:
        remainder = [f"{len(items) - limit} more"] if len(items) > limit else []
        return [f"{title}: {'; '.join([*items[:limit], *remainder]) or 'none'}."]

    positions = sorted(state.positions.values(), key=lambda position: (-abs(position.value), position.ticker))
    recent = [stats for closed, stats in state.by_recent_day.items() if closed > day - RECENT_PERIOD]
    trade_count, win_count = sum(stats.trades for stats in recent), sum(stats.wins for stats in recent)
    strategies = sorted(state.by_strategy.items(), key=lambda pair: (-pair[1].trades, pair[0]))
    other_value = state.equity - state.tradable_equity
    other_assets = f", untradable assets {other_value:,.0f}, which weights exclude" if other_value else ""
    lines = [
        f"Equity {state.equity:,.0f} (cash {state.cash:,.0f}{other_assets}), peak {state.peak:,.0f}, "
        f"drawdown {format_change(state.drawdown)}.",
        *goal,
        *format_list("Positions", [_describe_position(position, state, max_items) for position in positions]),
        *format_list(
            "Open orders",
            [_describe_order(order) for _, order in sorted(state.orders.items(), key=_get_order_sort_key)],
        ),
        f"Last 30 days: profit {state.profit - state.get_value_on(day - RECENT_PERIOD)[1]:+z,.0f}, "
        + (
            f"win rate {win_count / trade_count:.0%} over {trade_count} closed trades."
            if trade_count
            else "no closed trades."
        ),
    ]
    if state.last_trades:
        lines += format_list("By strategy", [_describe_stats(*pair) for pair in strategies])
        lines += format_list("Last trades", [describe_trade(trade) for trade in state.last_trades[::-1]], max_trades)
        lines += format_list(
            "By month",
            [_describe_stats(*pair) for pair in sorted(state.by_month.items(), reverse=True)],
            min(max_items, 3),
        )
    return "\n".join([*lines, _describe_risk_budget(state, limits)])


def _describe_position(position: Position, state: AccountState, max_exits: int) -> str:
    gain = (position.price / position.entry_price - 1) * (1 if position.shares > 0 else -1)
    parts = [format_change(gain), *(_describe_exit(lot, position) for lot in position.exits[:max_exits])]
    if len(position.exits) > max_exits:
        parts.append(f"{len(position.exits) - max_exits} more exits")
    return f"{position.ticker} {state.get_weight(position.ticker):.1%} ({', '.join(parts)})"


def _describe_exit(lot: Exit, position: Position) -> str:
    levels = (("stop", lot.stop), ("target", lot.target))
    text = " and ".join(f"{name} {format_change(level / position.price - 1)} away" for name, level in levels if level)
    fraction = lot.shares / position.shares
    return text if math.isclose(fraction, 1) else f"{text} on {fraction:.1%} of the shares"


def _get_order_sort_key(pair: tuple[str, Order]) -> tuple[float, str]:
    return -abs(pair[1].weight or 0), pair[0]


def _describe_order(order: Order) -> str:
    return f"{order.action} {order.ticker}" + ("" if order.weight is None else f" to {order.weight:.1%}")


def _describe_stats(name: str, stats: TradeStats) -> str:
    return f"{name} {stats.profit:+z,.0f} (won {stats.wins} of {stats.trades})"


def _describe_risk_budget(state: AccountState, limits: Limits) -> str:
    if limits.halted_until:
        return f"Risk budget left: none. A drawdown halt bars new risk until {limits.halted_until}."
    equity = state.tradable_equity
    headroom = max(limits.gross - (state.gross_exposure / equity if equity > 0 else 0), 0)
    return (
        f"Risk budget left: {headroom:.0%} of equity in new exposure, with at most {limits.position:.0%} in one "
        f"position and {limits.risk:.1%} at risk on one trade ({limits.stage} stage, risk-{limits.character})."
    )
