"""A stock's sector and market at an instant."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SecurityProfile:
    """A security's `sector` and `industry` in its source's words, and the ticker of its `sector_etf`, if any."""

    sector: str
    industry: str = ""
    sector_etf: str | None = None


@dataclass(frozen=True, slots=True)
class IndexState:
    """The state of the fund or index `ticker`. Each figure is a fraction, or None if its history is too short.

    Attributes:
        return_1m: The return over 21 sessions.
        return_3m: The return over 63 sessions.
        above_sma_200: The close over its 200-day average, less 1.
        drawdown: The close over its highest of 252 sessions, less 1.
    """

    ticker: str
    return_1m: float | None
    return_3m: float | None
    above_sma_200: float | None
    drawdown: float | None


@dataclass(frozen=True, slots=True)
class MarketContext:
    """The `sector` and its ETF's state, the benchmark's state, and the `vix` in points. None is unavailable."""

    sector: str | None = None
    sector_state: IndexState | None = None
    market_state: IndexState | None = None
    vix: float | None = None
