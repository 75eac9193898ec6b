"""The digest of the parts that a user has registered."""

from tradingagents.domain.registry import list_registrations
from tradingagents.domain.text import compute_digest


def compute_extensions_digest() -> str:
    """Return a digest of the registered analysts and data sources, or an empty string if there are none."""
    parts = [(registration.label, registration.identity) for registration in list_registrations()]
    return compute_digest(*parts) if parts else ""
