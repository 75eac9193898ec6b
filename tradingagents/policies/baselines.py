"""Rule-based reference policies. They use the same engine, broker and costs as the agents."""

from collections.abc import Callable
from dataclasses import dataclass

from tradingagents.agents.reflector import RoleReflector
from tradingagents.domain.decision import Action, Briefing, Decision, PolicyOutput
from tradingagents.policies.spec import PolicyRequest, PolicySpec

TARGET_VOLATILITY = 0.15
_REBALANCE_BAND = 0.1

# Maps a briefing and a ticker's equal weight to the action, the target weight and the rationale.
BaselineRule = Callable[[Briefing, float], tuple[Action, float, str]]


def _decide_buy_and_hold(briefing: Briefing, equal_weight: float) -> tuple[Action, float, str]:
    return "BUY", briefing.held_weight or equal_weight, "Buy an equal share once."


def _decide_volatility_target(briefing: Briefing, equal_weight: float) -> tuple[Action, float, str]:
    volatility, held_weight = briefing.market.indicators["volatility_1m"], briefing.held_weight
    weight = equal_weight * TARGET_VOLATILITY / max(volatility, TARGET_VOLATILITY)
    reason = f"Volatility is {volatility:.0%}, against a target of {TARGET_VOLATILITY:.0%}."
    if abs(weight - held_weight) <= _REBALANCE_BAND * weight:
        return "HOLD", held_weight, reason
    return "BUY" if weight > held_weight else "SELL", weight, reason


def _decide_moving_average(briefing: Briefing, equal_weight: float) -> tuple[Action, float, str]:
    view = briefing.market
    if "sma_200" not in view.indicators:
        return "HOLD", briefing.held_weight, "There is no 200-day average yet."
    if view.close > view.indicators["sma_200"]:
        return "BUY", briefing.held_weight or equal_weight, "The close is above its 200-day average."
    return "SELL", 0.0, "The close is not above its 200-day average."


BASELINE_RULES: dict[str, BaselineRule] = {
    "buy-and-hold": _decide_buy_and_hold,
    "vol-target": _decide_volatility_target,
    "sma": _decide_moving_average,
}
_LOOKBACK_BARS = {"buy-and-hold": 1, "vol-target": 22, "sma": 200}


@dataclass(frozen=True)
class BaselinePolicy:
    """The rule `name` of BASELINE_RULES. `equal_weight` is one ticker's allocation, as a fraction of equity."""

    name: str
    equal_weight: float
    provider: str = "baseline"
    memory_roles: tuple[str, ...] = ()
    calls_models: bool = False
    is_limited: bool = False  # exposure and drawdown limits would change the rule that is measured

    def decide(self, briefing: Briefing) -> PolicyOutput:
        """Return the rule's decision on `briefing`."""
        action, weight, reason = BASELINE_RULES[self.name](briefing, self.equal_weight)
        return PolicyOutput(Decision(action, 0.5, weight, reason))


def create_baseline_policy(request: PolicyRequest) -> PolicySpec:
    """Return the baseline that `request` names, with an equal share of equity for each ticker."""
    settings = request.settings.with_rules_provider()
    settings = settings.with_changes(load_historical_memories=False, risk_profile="seeking", samples=1)
    models = request.create_models(settings)
    policy, reflector = BaselinePolicy(request.name, 1 / request.ticker_count), RoleReflector(models, settings)
    return PolicySpec(settings, policy, reflector, models, lookback_bars=_LOOKBACK_BARS[request.name])
