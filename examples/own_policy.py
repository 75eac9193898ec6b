"""Backtest a function and a stateful class against buy-and-hold. No model or key is needed.

Usage: python examples/own_policy.py START END TICKER...
"""

import sys

from tradingagents import Backtest, Decision, PolicyContext


def follow_trend(context: PolicyContext) -> float:
    """Return a weight of 10% if the close in `context` is above its 50-day average, and otherwise 0."""
    close = context.prices["close"]
    return 0.1 if close.iloc[-1] > close.tail(50).mean() else 0.0


class BuyOnceWithStop:
    """Buys each ticker once, with a stop at `stop_fraction` of the close."""

    def __init__(self, stop_fraction: float = 0.9) -> None:
        self.stop_fraction = stop_fraction
        self.bought_tickers: set[str] = set()

    def decide(self, context: PolicyContext) -> Decision | float:
        """Return a BUY on the first date of the ticker in `context`, and its current weight afterwards."""
        if context.ticker in self.bought_tickers:
            return context.account.weight
        self.bought_tickers.add(context.ticker)
        stop_loss = self.stop_fraction * context.prices["close"].iloc[-1]
        return Decision("BUY", 0.5, 0.1, "The first decision on this ticker.", stop_loss=stop_loss)


if __name__ == "__main__":
    start, end, *tickers = sys.argv[1:]
    with Backtest(tickers, start, end, [follow_trend, BuyOnceWithStop, "buy-and-hold"], every=5) as backtest:
        print(backtest.run().to_frame("equity").tail())
