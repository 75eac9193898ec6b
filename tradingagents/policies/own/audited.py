"""Runs a user's policy for an audit, which compares its context, its prompt and its decision as text."""

import re
from pprint import pformat
from typing import Never, override

import numpy as np
from pydantic import BaseModel

from tradingagents.domain.decision import Briefing, Decision, PolicyOutput, Turn
from tradingagents.llm.providers import Tier
from tradingagents.market_data.market import MarketCutoff
from tradingagents.policies.own.context import open_context
from tradingagents.policies.own.loader import CutoffLoader
from tradingagents.policies.own.policy import OwnPolicy
from tradingagents.portfolio.state import AccountState

_CONTEXT_ATTRIBUTES = ("indicators", "evidence", "earnings", "forecast", "memory", "account")
_FLOAT = re.compile(r"\d+\.\d+(?:e[-+]\d+)?")
_MAX_FLOAT32 = float(np.finfo(np.float32).max)


class _ModelCallInterrupt(BaseException):
    """Ends a decision at its first model call. A policy's `except Exception` does not catch it."""


class _OfflineLoader(CutoffLoader):
    @override
    def ask_model(self, prompt: str, reply_type: type[BaseModel], tier: Tier, sample: int) -> Never:
        raise _ModelCallInterrupt(prompt)


class AuditedPolicy(OwnPolicy):
    """An `OwnPolicy` that calls no model, and whose transcript has one turn for each text to compare."""

    @override
    def decide_at(self, cutoff: MarketCutoff, state: AccountState, briefing: Briefing) -> PolicyOutput:
        """Return a HOLD with the text of each context attribute, and of the decision or the first model prompt."""
        loader = _OfflineLoader(self._request, cutoff, briefing.market, self._get_client)
        with open_context(briefing.market, state, loader) as context:
            texts = {"context.prices": context.prices.astype(np.float32).to_csv()}
            texts |= {f"context.{name}": pformat(getattr(context, name)) for name in _CONTEXT_ATTRIBUTES}
            try:
                texts["decision"] = pformat(self._call_user_policy(context, briefing))
            except _ModelCallInterrupt as interrupt:
                texts["model prompt"] = str(interrupt)
        turns = tuple(Turn(name, name, 1, None, prompt=_round_floats(text)) for name, text in texts.items())
        return PolicyOutput(Decision("HOLD", 0.5, briefing.held_weight, "An audit places no order."), turns)


def _round_floats(text: str) -> str:
    # Removing a later split changes the rounding error of earlier prices.
    return _FLOAT.sub(lambda match: str(np.float32(min(float(match[0]), _MAX_FLOAT32))), text)
