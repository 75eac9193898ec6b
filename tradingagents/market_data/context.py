"""A stock's earnings, sector and VIX over its whole history."""

from dataclasses import dataclass

import pandas as pd

from tradingagents.domain.context import SecurityProfile
from tradingagents.domain.earnings import EarningsRelease
from tradingagents.market_data.prices import PriceHistory


@dataclass(frozen=True, eq=False)
class StockContext:
    """Everything but prices and facts that describes a stock. It is not cut at an instant; None is unavailable.

    Attributes:
        releases: Every release, oldest first, including scheduled ones.
        profile: The sector.
        sector_prices: The prices of the sector's ETF.
        vix: The VIX in points, indexed by the ascending Unix second from which each value is known.
    """

    releases: tuple[EarningsRelease, ...] | None = None
    profile: SecurityProfile | None = None
    sector_prices: PriceHistory | None = None
    vix: pd.Series | None = None


NO_CONTEXT = StockContext()
