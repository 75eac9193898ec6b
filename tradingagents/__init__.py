"""A research desk of LLM agents with point-in-time memory."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that the command line starts without pandas and LangChain.
_EXPORTS = {
    "Application": "application",
    "Backtest": "api.backtest",
    "Decision": "domain.decision",
    "Experiment": "api.experiment",
    "FinancialSituationMemory": "api.role_memory",
    "HistoricalMemoryBuilder": "api.memory_builder",
    "InputError": "domain.errors",
    "PaperAccount": "api.paper_account",
    "PolicyContext": "policies.own.context",
    "RunOptions": "settings",
    "TradingAgentsError": "domain.errors",
    "TradingAgentsGraph": "api.trading_graph",
    "audit": "api.audit",
    "load_backtest": "api.backtest_results",
    "register_analyst": "api.extensions",
    "register_data_source": "api.extensions",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
