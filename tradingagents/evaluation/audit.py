"""The documented import path of `audit`."""

from tradingagents.api.audit import audit

__all__ = ["audit"]
