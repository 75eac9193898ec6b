"""The documented import path of `TradingAgentsGraph`."""

from tradingagents.api.trading_graph import TradingAgentsGraph

__all__ = ["TradingAgentsGraph"]
