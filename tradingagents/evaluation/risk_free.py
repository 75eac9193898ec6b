"""The risk-free rate of a backtest: cash earns it, and the ratios are net of it."""

from itertools import pairwise

from tradingagents.domain.backtest import RiskFreeRate
from tradingagents.evaluation.period import BacktestPeriod, count_years
from tradingagents.market_data.market import Market
from tradingagents.market_data.series import RISK_FREE_SERIES

_MAX_AGE_DAYS = 31


def load_risk_free_rate(market: Market, fixed_rate: float | None, period: BacktestPeriod) -> RiskFreeRate:
    """Return the rate of `period`: `fixed_rate` (a yearly fraction), else the DTB3 of `market`, else zero.

    DTB3 applies only to dollar accounts. Each day uses the value that was published by the previous close.

    Raises:
        InputError: The file of DTB3 is invalid.
    """
    spans = list(pairwise(period.days))
    rates: list[float | None] = [fixed_rate] * len(spans)
    source = "the risk_free_rate setting"
    if fixed_rate is None:
        source = RISK_FREE_SERIES
        is_in_dollars = all(stock.history.exchange.currency == "USD" for stock in period.stocks.values())
        if is_in_dollars and (series := market.get_series(RISK_FREE_SERIES, period.closes_at)):
            percentages = (series.get_value(period.get_close_time(start), _MAX_AGE_DAYS) for start, _ in spans)
            rates = [None if percentage is None else percentage / 100 for percentage in percentages]
    if all(rate is None for rate in rates):
        return RiskFreeRate()
    returns = tuple((1 + (rate or 0)) ** count_years(span) - 1 for rate, span in zip(rates, spans, strict=True))
    mean_rate = sum((rate or 0) * count_years(span) for rate, span in zip(rates, spans, strict=True))
    return RiskFreeRate(source, mean_rate / count_years(period.days), rates.count(None), returns)
