"""The documented import path of `PaperAccount`."""

from tradingagents.api.paper_account import PaperAccount

__all__ = ["PaperAccount"]
