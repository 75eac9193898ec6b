"""The documented import path of `Backtest`."""

from tradingagents.api.backtest import Backtest

__all__ = ["Backtest"]
