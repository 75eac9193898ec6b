"""The allocation as a pure function."""

import math
import random
from dataclasses import replace
from datetime import date, timedelta

import pytest
from pytest import approx

from tradingagents.domain.account import Order, Thesis
from tradingagents.domain.decision import Decision
from tradingagents.portfolio.allocation import LastTrade, View, allocate_orders
from tradingagents.portfolio.limits import Limits
from tradingagents.portfolio.position import Position
from tradingagents.portfolio.state import AccountState
from tradingagents.settings import Settings

DAY = date(2024, 2, 1)
LIMITS = Limits("growth", "seeking", 0.2, 1.0, 0.05)


def build_state(cash, cost=100, **shares):
    positions = {
        ticker: Position(ticker, DAY, DAY, 100, Thesis("imported"), count, cost) for ticker, count in shares.items()
    }
    return AccountState(is_open=True, cash=cash, positions=positions)


def build_view(ticker, action, confidence, weight, last_trade=None, **levels):
    return View(ticker, 100, Decision(action, confidence, weight, "", **levels), last_trade)


def list_orders(views, state, sectors=None, compute_bad_case=lambda weights: 0.0, **changes):
    return allocate_orders(views, state, DAY, LIMITS, Settings(**changes), sectors or {}, compute_bad_case).orders


def get_shares(*args, **kwargs):
    return {order.ticker: order.shares * (-1, 1)[order.side == "buy"] for order in list_orders(*args, **kwargs)}


@pytest.mark.parametrize(
    ("action", "confidence", "weight", "expected"),
    [
        ("BUY", 0.54, 0.2, {"X": 18}),
        ("SELL", 0.54, 0, {"X": -8}),
        ("SELL", 0.8, 0, {"X": -60}),
        ("SELL", 0.52, 0, {}),  # 0.4% of equity is inside the band
        ("BUY", 0.4, 0.2, {}),
        ("BUY", 0.9, 0.2, {"X": 100}),  # the turnover cap
    ],
)
def test_size_follows_conviction(action, confidence, weight, expected):
    assert get_shares([build_view("X", action, confidence, weight)], build_state(94_000, X=60)) == expected


def test_default_band_allows_orders_under_small_position_limit():
    assert get_shares([build_view("X", "BUY", 0.65, 0.006)], AccountState(), max_position=0.006) == {"X": 3}


def test_kept_holding_is_not_sold_and_gets_no_exit():
    state = build_state(94_000, X=60)
    assert get_shares([build_view("X", "SELL", 1, 0)], state, kept_tickers="x, ko") == {}
    (order,) = list_orders([build_view("X", "BUY", 1, 0.1, stop_loss=90)], state, kept_tickers="x")
    assert (order.shares, order.stop) == (40, None)


@pytest.mark.parametrize(("cost", "rate", "expected"), [(50, 0.15, -15), (50, 0, -30), (200, 0.15, -30)])
def test_tax_on_gain_reduces_sale(cost, rate, expected):
    state = build_state(94_000, cost, X=60)
    assert get_shares([build_view("X", "SELL", 0.65, 0)], state, capital_gains_tax_rate=rate) == {"X": expected}


@pytest.mark.parametrize(
    ("age_days", "is_purchase", "confidence", "is_traded"),
    [
        (29, True, 0.7, False),
        (30, True, 0.7, True),
        (6, False, 0.7, False),
        (7, False, 0.7, True),
        (1, True, 0.8, True),
    ],
)
def test_cooldown_depends_on_direction_and_confidence(age_days, is_purchase, confidence, is_traded):
    view = build_view("X", "SELL", confidence, 0, LastTrade(DAY - timedelta(age_days), is_purchase))
    assert bool(list_orders([view], build_state(94_000, X=60))) == is_traded


@pytest.mark.parametrize(("horizon_days", "expected"), [(7, 110), (365, None)])
def test_long_horizon_drops_target_and_keeps_stop(horizon_days, expected):
    view = build_view("X", "BUY", 0.8, 0.1, stop_loss=90, take_profit=110)
    (order,) = list_orders([view], AccountState(), investment_horizon_days=horizon_days)
    assert (order.shares, order.stop, order.target) == (100, 90, expected)


def test_sale_funds_purchase_less_gap_reserve():
    views = [build_view("Y", "BUY", 0.9, 0.2), build_view("X", "SELL", 0.8, 0)]
    # 4,000 * 0.95 / 1.05 = 3,619
    assert get_shares(views, build_state(0, X=40, Z=960), cost_bps=0) == {"X": -40, "Y": 36}


def test_open_order_reserves_cash():
    state = build_state(10_000, Z=900)
    state.orders["W"] = Order("W", DAY, "BUY", 0.05, 100, DAY, Thesis("desk"))
    assert get_shares([build_view("Y", "BUY", 0.9, 0.2)], state, cost_bps=0) == {"Y": 45}


def test_sector_and_risk_limits_cut_purchase():
    views, state = [build_view("Y", "BUY", 0.9, 0.2)], build_state(63_000, X=370)
    assert get_shares(views, state, {"X": "Energy", "Y": "Energy"}) == {"Y": 30}
    assert get_shares(views, state, None, lambda weights: -0.19 * sum(weights.values())) == {"Y": 51}


@pytest.mark.parametrize("seed", range(5))
def test_random_accounts_satisfy_invariants(seed):
    rng, order_count = random.Random(seed), 0
    for _ in range(100):
        prices = {ticker: rng.uniform(2, 900) for ticker in "ABCDEFGH"}
        sectors = {ticker: rng.choice("PQ") for ticker in "ABCDEF"}
        volatilities = {ticker: rng.uniform(0.03, 0.4) for ticker in prices}
        state = AccountState(is_open=True, cash=rng.choice([0, 500, 20_000, 200_000]))
        for ticker in rng.sample(sorted(prices), rng.randint(1, 8)):
            price = prices[ticker]
            shares, cost = rng.uniform(100, 30_000) / price, price * rng.uniform(0.2, 2)
            state.positions[ticker] = Position(ticker, DAY, DAY, price, Thesis("imported"), shares, cost)
        settings = Settings(cost_bps=rng.choice([0, 5, 100]), max_turnover=rng.uniform(0.02, 1), kept_tickers="A")
        views = [
            View(
                ticker,
                price,
                Decision(rng.choice(["BUY", "SELL", "HOLD"]), rng.uniform(0.4, 1), rng.uniform(-0.1, 0.4), ""),
            )
            for ticker, price in prices.items()
        ]

        def compute_bad_case(weights, volatilities=volatilities):
            return -math.hypot(*(weight * volatilities[ticker] for ticker, weight in weights.items()))

        arguments = (state, DAY, LIMITS, settings, sectors, compute_bad_case)
        orders = allocate_orders(views, *arguments).orders
        assert allocate_orders(rng.sample(views, len(views)), *arguments).orders == orders
        order_count += len(orders)
        equity, fee_rate, cash = state.tradable_equity, settings.cost_bps / 10_000, state.cash
        initial_weights = {ticker: state.get_weight(ticker) for ticker in prices}
        weights, decisions = dict(initial_weights), {view.ticker: view.decision for view in views}
        for order in orders:
            ticker, decision = order.ticker, decisions[order.ticker]
            assert (type(order.shares), order.shares > 0, order.side.upper()) == (int, True, decision.action)
            weights[ticker] += order.value / equity * (1 if order.side == "buy" else -1)
            assert order.target_weight == approx(weights[ticker], abs=1e-9)
            if order.side == "sell":
                cash += 0.95 * order.value * (1 - fee_rate)
                assert ticker != "A"
                assert weights[ticker] >= max(decision.target_weight, 0) - 1e-6
                assert order.value >= 0.005 * equity or weights[ticker] * equity < order.price
                continue
            cash -= 1.05 * order.value * (1 + fee_rate)
            assert order.value >= 0.005 * equity
            assert weights[ticker] <= min(decision.target_weight, 0.2) + 1e-6
            assert sum(weights[name] for name in sectors if sectors[name] == sectors.get(ticker)) <= 0.4 + 1e-6
            assert compute_bad_case(weights) >= -0.08 - 1e-9
            assert cash >= -0.01
        assert sum(order.value for order in orders) <= settings.max_turnover * equity + 0.01
        halted = allocate_orders(views, state, DAY, replace(LIMITS, halted_until=DAY), *arguments[3:])
        assert halted.orders == [order for order in orders if order.side == "sell"]
    assert order_count > 50
