"""Similarity search over closed trades."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from tradingagents.domain.account import Trade
from tradingagents.domain.text import truncate_text
from tradingagents.memory.index import EPISODES, TextIndex
from tradingagents.memory.text_search import search_texts
from tradingagents.portfolio.ledger import Ledger

_MAX_REASONING_CHARS = 200


def find_trades_by_situation(
    ledger: Ledger, index: TextIndex, situation: str, until: datetime, count: int, pending: Sequence[Trade] = ()
) -> list[Trade]:
    """Return the closed trades whose entry situation is most similar to `situation`. The search is exact.

    Args:
        ledger: The stored trades.
        index: Provides the vectors.
        situation: The description to match. Among equal matches the latest trade comes first.
        until: Stored trades that closed after this instant are excluded.
        count: The maximum number of trades.
        pending: Trades that are not in `ledger` yet, oldest first.
    """
    situations = sorted({*ledger.list_situations(until), *(trade.thesis.situation for trade in pending)} - {""})
    if not situations:
        return []
    cosines = np.round(
        index.get_vectors(situations, EPISODES) @ index.get_vectors([situation], EPISODES)[0].astype(float), 5
    )
    trades: list[Trade] = []
    for situation_index in np.argsort(-cosines, kind="stable")[:count].tolist():
        trades += [trade for trade in reversed(pending) if trade.thesis.situation == situations[situation_index]]
        trades += ledger.find_trades(situations[situation_index], until, count)
    return trades[:count]


def find_trades_by_text(trades: list[Trade], index: TextIndex, text: str, count: int) -> list[tuple[Trade, float]]:
    """Return (trade, cosine similarity) for the `count` of `trades` that are most similar to `text`.

    Ticker, side, situation and reasoning are matched, with the vectors of `index`. Among equal matches the latest trade
    comes first.
    """
    trades_by_text: dict[str, list[Trade]] = {}
    for trade in reversed(trades):
        thesis = trade.thesis
        description = (
            f"{trade.ticker} {trade.side}. {thesis.situation}. {truncate_text(thesis.reasoning, _MAX_REASONING_CHARS)}"
        )
        trades_by_text.setdefault(description, []).append(trade)
    matches = search_texts(index, text, list(trades_by_text), count)
    return [(trade, cosine) for description, cosine in matches for trade in trades_by_text[description]][:count]
