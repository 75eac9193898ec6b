"""The options of one request."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from tradingagents.settings.schema import Settings


@dataclass(frozen=True)
class RunOptions:
    """The options of one job. Each field but `execute` overrides the setting of the same name, unless it is None.

    Attributes:
        execute: Whether an analysis places paper orders.
    """

    execute: bool = False
    depth: str | None = None
    analysts: Sequence[str] | None = None
    fresh: bool | None = None
    restart: bool | None = None
    mask: bool | None = None
    samples: int | None = None
    output_language: str | None = None
    max_cost_usd: float | None = None
    max_total_tokens: int | None = None

    def apply_to(self, settings: Settings) -> Settings:
        """Return `settings` with these overrides. Raises InputError for an invalid value."""
        overrides = {key: value for key, value in asdict(self).items() if value is not None and key != "execute"}
        return settings.with_changes(**overrides) if overrides else settings
