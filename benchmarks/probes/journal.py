"""Writes a synthetic ledger in the format of the checkout on the path. Arguments: PATH ENTRY_COUNT TICKER..."""

import sys
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from tradingagents.domain.account import Entry, Order, Thesis, Trade
from tradingagents.portfolio.ledger import Ledger

_SITUATION_TERMS = ("uptrend", "downtrend", "flat month", "oversold", "strong rally", "low volatility")


@contextmanager
def open_ledger(path):
    """Yield a function that appends an entry to the ledger at `path`, in one transaction."""
    ledger = Ledger(path)
    with closing(ledger.database):
        if hasattr(ledger, "append_entries"):
            with ledger.append_entries() as pending:
                yield pending.add_entry
        else:  # release 0.1.0
            with ledger.writing() as draft:
                yield draft.add


def write_journal(path, entry_count, tickers):
    """Write a ledger of `entry_count` entries to `path`, five per trade in `tickers`."""
    trade_count = entry_count // 5
    with open_ledger(path) as add_entry:
        add_entry(Entry("deposit", datetime(2003, 1, 1, tzinfo=UTC), date(2003, 1, 1), cash=1e6))
        for index in range(trade_count):
            day, ticker = date(2003, 1, 2) + timedelta(7000 * index // trade_count), tickers[index % len(tickers)]
            instant, price = datetime(day.year, day.month, day.day, 21, tzinfo=UTC), 100 + (index % 7 - 3)
            situation = ", ".join(term for bit, term in enumerate(_SITUATION_TERMS) if (index + 1) >> bit & 1) or "calm"
            thesis = Thesis("desk", f"Reason {index % 100}", situation)
            order = Order(ticker, day, "BUY", 0.01, 100, day, thesis)
            trade = Trade(ticker, "long", day, day, 100, price, price - 101, price / 100 - 1.01, "order", thesis)
            add_entry(Entry("fill", instant, day, ticker=ticker, shares=1, price=100, cash=-100, order=order))
            add_entry(Entry("fee", instant, day, ticker=ticker, cash=-1))
            add_entry(Entry("fill", instant, day, ticker=ticker, shares=-1, price=price, cash=price))
            add_entry(Entry("trade", instant, day, ticker=ticker, trade=trade))
            add_entry(Entry("snapshot", instant, day))


if __name__ == "__main__":
    write_journal(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
