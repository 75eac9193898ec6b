"""The state of a benchmark or a sector ETF at an instant."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tradingagents.domain.context import IndexState
from tradingagents.market_data.jumps import Jump
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS, PriceHistory


def compute_index_state(history: PriceHistory, jumps: Sequence[Jump], as_of: datetime) -> IndexState | None:
    """Return the state of `history` at `as_of`, dividends included, or None if it has no recent close.

    No figure looks back across a blocking jump among `jumps`.
    """
    row = history.find_row(as_of)
    if row < 0 or as_of - history.get_close_time(row) > timedelta(days=MAX_CLOSURE_DAYS):
        return None
    start = max((jump.row for jump in jumps if jump.blocks_outcomes and jump.row <= row), default=0)
    closes = history.columns["adj_close"][start : row + 1]
    last, count = closes[-1], len(closes)
    return IndexState(
        history.ticker,
        return_1m=float(last / closes[-22] - 1) if count > 21 else None,
        return_3m=float(last / closes[-64] - 1) if count > 63 else None,
        above_sma_200=float(last / closes[-200:].mean() - 1) if count >= 200 else None,
        drawdown=float(last / closes[-252:].max() - 1) if count >= 252 else None,
    )
