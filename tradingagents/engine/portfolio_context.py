"""The prompt text that relates one ticker's decision to the rest of the account."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from threading import Lock

from tradingagents.domain.decision import Briefing, Proposal
from tradingagents.domain.text import format_change
from tradingagents.learning.portfolio_risk import PortfolioRiskModel, build_risk_model
from tradingagents.market_data.market import Market
from tradingagents.portfolio.allocation import RISK_HORIZON_DAYS, BadCase
from tradingagents.portfolio.state import AccountState

_MAX_PROPOSALS = 12


class PortfolioRisk:
    """The risk model of `tickers` in `market` at `as_of`, built on first use. Threads may share it."""

    def __init__(self, market: Market, tickers: Sequence[str], as_of: datetime) -> None:
        self._market = market
        self._tickers = tickers
        self._as_of = as_of
        self._lock = Lock()
        self._model: PortfolioRiskModel | None = None

    def compute_bad_case(self, weights: Mapping[str, float]) -> float:
        """Return the 5% point of the return of `weights` over RISK_HORIZON_DAYS, as a fraction."""
        with self._lock:
            self._model = self._model or build_risk_model(self._market, self._tickers, self._as_of, RISK_HORIZON_DAYS)
        return self._model.compute_bad_case(weights)


def describe_trade_risk(briefing: Briefing, state: AccountState, compute_bad_case: BadCase) -> str:
    """Return the bad case of `state` at several weights of the ticker of `briefing`, or "" if nothing else is held."""
    ticker = briefing.market.ticker
    if not state.positions.keys() - {ticker}:
        return ""
    weights = {name: state.get_weight(name) for name in state.positions}
    bad_cases = (
        f"{format_change(compute_bad_case(weights | {ticker: weight}))} at {weight:.1%}"
        + (", as now" if weight == briefing.held_weight else "")
        for weight in sorted({0.0, briefing.held_weight, briefing.max_weight})
    )
    return (
        f"The whole portfolio's {RISK_HORIZON_DAYS}-day bad case (5% point), by this stock's weight: "
        f"{'; '.join(bad_cases)}."
    )


def describe_other_proposals(ticker: str, proposals: Mapping[str, Proposal]) -> str:
    """Return the most confident BUY and SELL `proposals` for tickers other than `ticker`, or "" if there are none."""
    others = sorted(
        (-proposal.confidence, name, proposal.action)
        for name, proposal in proposals.items()
        if name != ticker and proposal.action != "HOLD"
    )
    items = [f"{action} {name} at {-negated:.0%}" for negated, name, action in others[:_MAX_PROPOSALS]]
    if len(others) > _MAX_PROPOSALS:
        items.append(f"{len(others) - _MAX_PROPOSALS} more")
    return (
        f"Today's other proposals, by confidence, which share the cash and limits: {'; '.join(items)}." if items else ""
    )
