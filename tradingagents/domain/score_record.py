"""The stored result of `memory score`."""

from dataclasses import dataclass
from datetime import date

from tradingagents.domain.scores import MemoryScore
from tradingagents.domain.text import compute_digest

SCORE_FORMAT = 1


@dataclass(frozen=True)
class ScoreRecord:
    """The `score` of forecasts for `tickers` from `start` to `end`, `interval` calendar days apart.

    `skipped` has a message for each ticker that could not be scored.
    """

    tickers: tuple[str, ...]
    start: date
    end: date
    interval: int
    score: MemoryScore
    skipped: tuple[str, ...] = ()
    format_version: int = SCORE_FORMAT

    @property
    def id(self) -> str:
        """An identifier derived from the content, so that equal results share a directory."""
        return f"score-{self.start}-{self.end}-{compute_digest(self)[:8]}"
