"""What changed in the whole account: exits that fired, stops, and limits that are exceeded."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from tradingagents.domain.account import Entry
from tradingagents.domain.daily import FiredExit, RiskSummary, StockEvent, StopChange
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.domain.run import RunRecord
from tradingagents.portfolio.allocation import RISK_HORIZON_DAYS
from tradingagents.portfolio.limits import Limits, get_sector_limit
from tradingagents.portfolio.state import AccountState
from tradingagents.settings import Settings


def list_fired_exits(fills: Iterable[Entry], since: datetime, until: datetime) -> list[FiredExit]:
    """Return those of `fills` that a stop or a target caused after `since` and by `until`."""
    return [
        FiredExit(entry.ticker, entry.day, entry.text, entry.shares, entry.price)
        for entry in fills
        if entry.kind == "fill" and entry.text in ("stop", "target") and since < entry.at <= until
    ]


def collect_stops(
    state: AccountState, views: Mapping[str, RunRecord], orders: Sequence[PlannedOrder]
) -> dict[str, float]:
    """Return each holding's and purchase's stop: that of its item in `orders`, else in `state`, else in `views`."""
    stops = {
        ticker: record.decision.stop_loss
        for ticker, record in views.items()
        if record.decision.stop_loss and record.decision.target_weight * state.get_weight(ticker) > 0
    }
    stops |= {ticker: position.stop for ticker, position in state.positions.items() if position.stop}
    return stops | {order.ticker: order.stop for order in orders if order.stop}


def list_stop_changes(
    previous: Mapping[str, float], current: Mapping[str, float], held_tickers: Iterable[str]
) -> list[StopChange]:
    """Return the differences between the `previous` and the `current` stops of `held_tickers`."""
    return [
        StopChange(ticker, previous.get(ticker), current.get(ticker))
        for ticker in sorted(held_tickers)
        if previous.get(ticker) != current.get(ticker)
    ]


def find_account_events(risk: RiskSummary | None, limits: Limits, settings: Settings, day: date) -> list[StockEvent]:
    """Return, as events of `day` without a ticker, a halt in `limits` and each limit that `risk` exceeds."""
    max_sector = get_sector_limit(settings)
    texts = {
        sector: f"{sector} is {weight:.1%} of equity, and the sector limit is {max_sector:.1%}."
        for sector, weight in (risk.sectors if risk else {}).items()
        if abs(weight) > max_sector
    }
    if risk and (loss := -risk.ranges[RISK_HORIZON_DAYS][0]) > settings.max_portfolio_risk:
        limit = settings.max_portfolio_risk
        texts["risk"] = f"The {RISK_HORIZON_DAYS}-day bad case is a loss of {loss:.1%}, and the limit is {limit:.1%}."
    if limits.halted_until:
        texts["halt"] = f"The drawdown limit halts new positions until {limits.halted_until}."
    return [StockEvent("", "limit", key, day, text) for key, text in texts.items()]
