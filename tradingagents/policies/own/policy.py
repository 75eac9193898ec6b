"""Adapts a user's function or class to the engine."""

import math
import reprlib
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

from tradingagents.agents.reflector import RoleReflector
from tradingagents.domain.decision import Action, Briefing, Decision, PolicyOutput
from tradingagents.domain.errors import BudgetError, InputError, JobCancelledError, ModelError
from tradingagents.llm.client import ModelClient
from tradingagents.llm.providers import Tier
from tradingagents.market_data.market import MarketCutoff
from tradingagents.policies.own.context import PolicyContext, open_context
from tradingagents.policies.own.inspection import compute_code_digest, has_model_call
from tradingagents.policies.own.loader import CutoffLoader
from tradingagents.policies.own.user_code import PolicyError, UserPolicy, format_user_traceback, instantiate_policy
from tradingagents.policies.spec import PolicyRequest, PolicySpec
from tradingagents.portfolio.state import AccountState

_NEUTRAL_CONFIDENCE = 0.5


class OwnPolicy:
    """Runs `user_policy` in the job of `request`. Its target weights are limited only by cash.

    Attributes:
        calls_models: Whether its code names `ask_model`, or has called it.
        code_digest: The result of `compute_code_digest` when the job was created.
        models: The configured models, or the rules provider if their setup is invalid.
    """

    provider = "own"
    memory_roles: tuple[str, ...] = ()
    is_limited = False

    def __init__(self, request: PolicyRequest, user_policy: UserPolicy) -> None:
        self.name = request.name
        self.calls_models = has_model_call(user_policy)
        self.code_digest = compute_code_digest(user_policy)
        self._request = request
        self._user_policy = user_policy
        self._decide: Callable[[PolicyContext], object] | None = None
        self._setup_message = "The provider is `rules`; set llm_provider to a language model's provider."
        try:
            self.models = request.create_models(request.settings)
        except InputError as error:  # reported only if the policy calls a model
            self._setup_message = str(error)
            self.models = request.create_models(request.settings.with_rules_provider())

    def reset_state(self) -> None:
        """Discard the instance of any earlier run."""
        self._decide = None

    def is_resumable(self) -> bool:
        """Return whether `code_digest` exists and still describes the user's code."""
        return self.code_digest is not None and self.code_digest == compute_code_digest(self._user_policy)

    def decide(self, briefing: Briefing) -> PolicyOutput:
        """Return the decision on `briefing` for an empty account. The engine calls `decide_at` instead."""
        cutoff = self._request.application.market.get_cutoff(briefing.market.ticker, briefing.market.date)
        return self.decide_at(cutoff, AccountState(), briefing)

    def decide_at(self, cutoff: MarketCutoff, state: AccountState, briefing: Briefing) -> PolicyOutput:
        """Return the user's decision on `briefing`, which stands at `cutoff` with the account `state`.

        Raises:
            PolicyError: The user's code raised an exception or returned an invalid value.
            TradingAgentsError: A model call failed or exceeded the budget, or the job was cancelled.
        """
        loader = CutoffLoader(self._request, cutoff, briefing.market, self._get_client)
        with open_context(briefing.market, state, loader) as context:
            return PolicyOutput(self._call_user_policy(context, briefing))

    def _call_user_policy(self, context: PolicyContext, briefing: Briefing) -> Decision:
        subject = f"Policy {self.name}, for {context.ticker} on {context.date},"
        if self._decide is None:
            self._decide = instantiate_policy(self._user_policy)
        try:
            value = self._decide(context)
        except ModelError, BudgetError, JobCancelledError:
            raise
        except InputError as error:
            raise InputError(f"{subject} failed: {error}\n{format_user_traceback(error)}") from error
        except (Exception, SystemExit) as error:
            raise PolicyError(f"{subject} raised an exception:\n{format_user_traceback(error)}") from error
        if problem := _find_problem(value, briefing.allow_short):
            raise PolicyError(f"{subject} returned {reprlib.repr(value)}: {problem}.")
        return _to_decision(value, briefing.held_weight)

    def _get_client(self, tier: Tier) -> ModelClient:
        if self._request.settings.mask:
            raise InputError("`mask` cannot be applied to the prompt of ask_model. Unset it, and mask the prompt.")
        if (client := self.models.get_client(tier)) is None:
            raise InputError(f"ask_model has no model to call. {self._setup_message}")
        self.calls_models = True
        return client


def _is_in_range(value: Any, minimum: float, maximum: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and minimum <= float(value) <= maximum


def _find_problem(value: object, allow_short: bool) -> str | None:
    weight = value.target_weight if isinstance(value, Decision) else value
    if not _is_in_range(weight, -1 if allow_short else 0, 1):
        bounds = "-1 to 1" if allow_short else "0 to 1 (from -1 with allow_short)"
        return f"the target weight must be a number from {bounds}, not {reprlib.repr(weight)}"
    if not isinstance(value, Decision):
        return None
    if value.action not in ("BUY", "HOLD", "SELL"):
        return f"`action` must be BUY, HOLD or SELL, not {value.action!r}"
    if not _is_in_range(value.confidence, 0, 1):
        return f"`confidence` must be a number from 0 to 1, not {value.confidence!r}"
    for name, level in (("stop_loss", value.stop_loss), ("take_profit", value.take_profit)):
        if level is not None and not _is_in_range(level, math.ulp(0), math.nextafter(math.inf, 0)):
            return f"`{name}` must be a positive price or None, not {level!r}"
    return None if type(value.rationale) is str else f"`rationale` must be a string, not {value.rationale!r}"


def _to_decision(value: Any, held_weight: float) -> Decision:
    if isinstance(value, Decision):  # NumPy scalars become floats, which the ledger can serialise
        return replace(
            value,
            confidence=float(value.confidence),
            target_weight=float(value.target_weight),
            stop_loss=value.stop_loss and float(value.stop_loss),
            take_profit=value.take_profit and float(value.take_profit),
        )
    weight = float(value)
    action: Action = "BUY" if weight > held_weight else "SELL" if weight < held_weight else "HOLD"
    return Decision(action, _NEUTRAL_CONFIDENCE, weight, f"The policy's target weight is {weight:.1%}.")


def create_own_policy(
    request: PolicyRequest, user_policy: UserPolicy, policy_type: type[OwnPolicy] = OwnPolicy
) -> PolicySpec:
    """Return `user_policy`, adapted by `policy_type`, for `request`. No key is required and no user code runs."""
    policy = policy_type(request, user_policy)
    # The engine's own briefing reads no memory; the context loads it on demand, under `request.settings`.
    settings = request.settings.with_changes(load_historical_memories=False, risk_profile="seeking", samples=1)
    return PolicySpec(
        settings, policy, RoleReflector(policy.models, settings), policy.models, identity=policy.code_digest
    )
