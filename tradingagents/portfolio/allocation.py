"""Turns a day's views into one list of orders for the whole account. docs/account.md has the rules."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from tradingagents.domain.decision import Decision
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.portfolio.limits import DEFAULT_MAX_POSITION, Limits, get_sector_limit
from tradingagents.portfolio.state import AccountState
from tradingagents.settings import Settings

# From this confidence on, an order goes all the way to the view's target weight, and waits for no cooldown.
FULL_CONFIDENCE = 0.8
# Purchases are funded as if they opened this fraction above the close, and sales this fraction below it.
GAP_RESERVE = 0.05
RISK_HORIZON_DAYS = 7

_REVERSALS_PER_HORIZON = 12
_MAX_REVERSAL_COOLDOWN_DAYS = 90
_SHARE_TOLERANCE = 1e-6

# Maps signed weights by ticker to the 5% point of the portfolio's return, as a fraction.
type BadCase = Callable[[Mapping[str, float]], float]


@dataclass(frozen=True, slots=True)
class LastTrade:
    """The `day` of a ticker's latest trade, and whether it `is_purchase`."""

    day: date
    is_purchase: bool


@dataclass(frozen=True, slots=True)
class View:
    """The `decision` on `ticker`, whose last close is `price`, and the account's `last_trade` in it, if any."""

    ticker: str
    price: float
    decision: Decision
    last_trade: LastTrade | None = None


@dataclass(frozen=True)
class Allocation:
    """The `orders`, reductions first, and `notes` by ticker on why a BUY or SELL view gave none."""

    orders: list[PlannedOrder] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)


def compute_conviction(confidence: float) -> float:
    """Return the fraction of the distance to a target weight that `confidence` trades: 0 at 0.5, and at most 1."""
    return min(max((confidence - 0.5) / (FULL_CONFIDENCE - 0.5), 0.0), 1.0)


def allocate_orders(
    views: Sequence[View],
    state: AccountState,
    day: date,
    limits: Limits,
    settings: Settings,
    sectors: Mapping[str, str],
    compute_bad_case: BadCase,
) -> Allocation:
    """Return the whole-share orders that move `state` toward `views`. The order of `views` has no effect.

    Args:
        views: At most one for each ticker.
        state: The account at the last close, which is not modified. An open order for a ticker without a view
            reserves what it would add. An account that is not open has `starting_cash`.
        day: The date of the orders.
        limits: The position limit, the gross limit and the drawdown halt.
        settings: The other limits, the costs and the user's constraints.
        sectors: The sector of each ticker that has one.
        compute_bad_case: The portfolio's risk model at RISK_HORIZON_DAYS.
    """
    allocator = _Allocator(state, day, limits, settings, sectors, compute_bad_case)
    allocator.reserve_open_orders({view.ticker for view in views})
    for view in sorted((view for view in views if view.decision.action != "HOLD"), key=allocator.get_priority):
        allocator.add_order(view)
    return allocator.allocation


class _Allocator:
    """The account's weights and budgets after the orders so far. Weights and budgets are fractions of equity."""

    def __init__(
        self,
        state: AccountState,
        day: date,
        limits: Limits,
        settings: Settings,
        sectors: Mapping[str, str],
        compute_bad_case: BadCase,
    ) -> None:
        self.allocation = Allocation()
        self._state = state
        self._day = day
        self._limits = limits
        self._settings = settings
        self._sectors = sectors
        self._compute_bad_case = compute_bad_case
        self._equity = state.tradable_equity if state.is_open else settings.starting_cash
        self._weights = {ticker: state.get_weight(ticker) for ticker in state.positions}
        max_position, fee_rate = settings.max_position or DEFAULT_MAX_POSITION, settings.cost_bps / 10_000
        self._max_sector = get_sector_limit(settings)
        self._max_turnover = self._turnover_budget = settings.max_turnover or max_position / 2
        self._band = max_position / 40 if settings.no_trade_band is None else settings.no_trade_band
        self._funds = limits.gross - sum(map(abs, self._weights.values()))
        self._purchase_cost = (1 + GAP_RESERVE) * (1 + fee_rate)
        self._sale_proceeds = (1 - GAP_RESERVE) * (1 - fee_rate)

    def reserve_open_orders(self, replaced_tickers: set[str]) -> None:
        for ticker, order in self._state.orders.items():
            added_weight = abs(order.weight or 0) - abs(self._state.get_weight(ticker))
            if order.weight and added_weight > 0 and ticker not in replaced_tickers:
                self._weights[ticker] = order.weight
                self._funds -= added_weight * self._purchase_cost

    def get_priority(self, view: View) -> tuple[bool, float, float, str]:
        distance = abs(view.decision.target_weight - self._state.get_weight(view.ticker))
        return not self._is_reduction(view), -view.decision.confidence, -distance, view.ticker

    def add_order(self, view: View) -> None:
        if blocker := self._find_blocker(view):
            self.allocation.notes[view.ticker] = f"No order: {blocker}."
            return
        decision, sign, is_reduction = view.decision, _get_sign(view), self._is_reduction(view)
        position, held_weight = self._state.positions.get(view.ticker), self._state.get_weight(view.ticker)
        share_weight = view.price / self._equity
        # An order stops at zero: the opposite side is opened by a later view.
        distance = min(sign * (decision.target_weight - held_weight), abs(held_weight) if is_reduction else math.inf)
        tax = self._compute_tax(view) if is_reduction else 0.0
        conviction = compute_conviction(decision.confidence - tax)
        reason = f"{decision.action} at {decision.confidence:.0%} confidence"
        if tax >= 0.005:
            reason += f", less {tax:.1%} of the proceeds in tax,"
        reason += f" goes {conviction:.0%} of the way to {decision.target_weight:z.1%}"
        shares = _round_down(conviction * distance / share_weight)
        for name, max_weight in self._list_caps(view).items():
            if (max_shares := _round_down(max_weight / share_weight)) < shares:
                shares, reason = max_shares, f"{reason}; cut by {name}"
        if not is_reduction and (max_shares := self._fit_risk(view.ticker, sign * share_weight, shares)) < shares:
            shares = max_shares
            reason += f"; cut by the portfolio risk limit of {self._settings.max_portfolio_risk:.1%}"
        size = shares * share_weight
        is_closing = is_reduction and position is not None and abs(position.shares) - shares < 1
        if not shares or (size < self._band and not is_closing):
            minimum = "inside the no-trade band" if shares else "less than one share"
            self.allocation.notes[view.ticker] = f"No order: {reason}, which is {minimum}."
            return
        self._weights[view.ticker] = weight = held_weight + sign * size
        self._turnover_budget -= size
        self._funds += size * (self._sale_proceeds if is_reduction else -self._purchase_cost)
        has_exits = not is_reduction and view.ticker not in self._settings.kept_tickers
        is_short_term = self._settings.investment_horizon_days <= self._settings.horizon_days
        self.allocation.orders.append(
            PlannedOrder(
                ticker=view.ticker,
                side="buy" if sign > 0 else "sell",
                shares=shares,
                price=view.price,
                current_weight=held_weight,
                target_weight=weight if abs(weight) > 1e-9 else 0.0,
                reason=f"{reason}.",
                stop=decision.stop_loss if has_exits else None,
                target=decision.take_profit if has_exits and (is_short_term or sign < 0) else None,
            )
        )

    def _is_reduction(self, view: View) -> bool:
        return _get_sign(view) * self._state.get_weight(view.ticker) < 0

    def _find_blocker(self, view: View) -> str:
        settings, sign = self._settings, _get_sign(view)
        if self._equity <= 0:
            return "the account has no equity"
        if sign * (view.decision.target_weight - self._state.get_weight(view.ticker)) <= 1e-9:
            return "the position is already at the view's target weight"
        if sign < 0 and view.ticker in settings.kept_tickers:
            return "it is in kept_tickers"
        if sign < 0 and not settings.allow_short and not self._is_reduction(view):
            return "shorting is off"
        if self._limits.halted_until and not self._is_reduction(view):
            return f"the drawdown halt lifts on {self._limits.halted_until}"
        if view.last_trade and view.decision.confidence < FULL_CONFIDENCE:
            cooldown_days = min(settings.horizon_days, settings.investment_horizon_days)
            if view.last_trade.is_purchase != (sign > 0):
                reversal_days = settings.investment_horizon_days // _REVERSALS_PER_HORIZON
                cooldown_days = min(reversal_days, _MAX_REVERSAL_COOLDOWN_DAYS)
            if (self._day - view.last_trade.day).days < cooldown_days:
                return f"the trade of {view.last_trade.day} is within the cooldown of {cooldown_days} days"
        return ""

    def _compute_tax(self, view: View) -> float:
        """Return the tax on reducing the position, as a fraction of the value traded."""
        gain = _get_sign(view) * (self._state.positions[view.ticker].entry_price / view.price - 1)
        return self._settings.capital_gains_tax_rate * max(gain, 0.0)

    def _list_caps(self, view: View) -> dict[str, float]:
        """Return the largest weight that each limit lets the order trade, by the limit's description."""
        caps = {f"the turnover cap of {self._max_turnover:.0%} a day": self._turnover_budget}
        if self._is_reduction(view):
            shares = abs(self._state.positions[view.ticker].shares)
            return caps | {"the shares held": shares * view.price / self._equity}
        max_position = self._limits.position
        caps[f"the position limit of {max_position:.0%}"] = max_position - abs(self._state.get_weight(view.ticker))
        if sector := self._sectors.get(view.ticker):
            weights = (abs(weight) for ticker, weight in self._weights.items() if self._sectors.get(ticker) == sector)
            caps[f"the limit of {self._max_sector:.0%} on {sector}"] = self._max_sector - sum(weights)
        return caps | {"the available cash": self._funds / self._purchase_cost}

    def _fit_risk(self, ticker: str, share_weight: float, max_shares: int) -> int:
        """Return the most shares, up to `max_shares`, that keep the bad case within the limit or make it no worse."""

        def compute_loss(shares: int) -> float:
            weight = self._weights.get(ticker, 0.0) + shares * share_weight
            return -self._compute_bad_case(self._weights | {ticker: weight})

        if not max_shares or (loss := compute_loss(max_shares)) <= self._settings.max_portfolio_risk:
            return max_shares
        max_loss = max(self._settings.max_portfolio_risk, compute_loss(0))
        if loss <= max_loss:
            return max_shares
        return bisect_left(range(1, max_shares), True, key=lambda shares: compute_loss(shares) > max_loss)


def _get_sign(view: View) -> int:
    return 1 if view.decision.action == "BUY" else -1


def _round_down(shares: float) -> int:
    return max(math.floor(shares + _SHARE_TOLERANCE), 0)
