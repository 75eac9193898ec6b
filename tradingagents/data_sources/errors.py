"""Errors that are specific to data sources."""

from tradingagents.domain.errors import UnavailableError


class NotConfiguredError(UnavailableError):
    """A key or setting that the source requires is not set, so no request was sent."""
