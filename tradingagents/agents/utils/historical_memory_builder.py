"""The documented import path of `HistoricalMemoryBuilder`."""

from tradingagents.api.memory_builder import HistoricalMemoryBuilder

__all__ = ["HistoricalMemoryBuilder"]
