"""The documented import path of `FinancialSituationMemory`."""

from tradingagents.api.role_memory import FinancialSituationMemory

__all__ = ["FinancialSituationMemory"]
