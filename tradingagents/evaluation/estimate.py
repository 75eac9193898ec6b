"""Estimates a backtest's model usage before any call is made."""

import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tradingagents.agents.prompting import RoleContext, build_prompt
from tradingagents.agents.replies import Lessons, Reply
from tradingagents.agents.roles import FINMEM
from tradingagents.domain.decision import Turn, Usage
from tradingagents.domain.text import CHARS_PER_TOKEN
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.evaluation.simulation import Simulation
from tradingagents.learning.reflection import REVIEW_INTERVAL
from tradingagents.llm.cost import compute_cost
from tradingagents.llm.providers import RULES_PROVIDER, ModelSpec
from tradingagents.policies.debate import WorkflowPolicy
from tradingagents.policies.own.policy import OwnPolicy
from tradingagents.policies.spec import PolicySpec

_SAMPLE_DAY_COUNT = 3
_SAMPLE_TICKER_COUNT = 3
_REPLY_LENGTH_FRACTION = 0.7
_REFLECTION_PROMPT_CHARS = 6000
_OWN_PROMPT_CHARS = 4000


def estimate_usage(spec: PolicySpec, simulation: Simulation, period: BacktestPeriod) -> Usage:
    """Return the expected usage of the policy `spec` in the steps of `simulation` that remain in `period`.

    It extrapolates from the prompts of a sample of days and tickers. Reasoning tokens, retries and cache hits are
    ignored. A user's policy is not run, and is assumed to make one call per decision if it names `ask_model`.
    """
    policy, completed = spec.policy, simulation.list_completed_steps()
    remaining_days = [(day, tickers) for day, tickers in period.decision_days if day.isoformat() not in completed]
    if isinstance(policy, OwnPolicy) and policy.calls_models:
        call_usage = _estimate_call(spec.models.specs["quick"], _OWN_PROMPT_CHARS, Lessons)
        return _scale_usage(call_usage, sum(len(tickers) for _, tickers in remaining_days))
    if not isinstance(policy, WorkflowPolicy) or not policy.calls_models or not remaining_days:
        return Usage()
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory, simulation.open_engine(Path(directory)) as engine:
        briefings = [
            engine.briefings.build_briefing(engine.market.get_cutoff(ticker, day))[0]
            for day, tickers in remaining_days[:: math.ceil(len(remaining_days) / _SAMPLE_DAY_COUNT)]
            for ticker in tickers[:: math.ceil(len(tickers) / _SAMPLE_TICKER_COUNT)]
        ]
    model_specs, sample_usage = spec.models.specs, Usage()
    for briefing in briefings:
        turns: list[Turn] = []
        for step in policy.steps:
            previous_turns = tuple(turns)
            for role in step.roles:
                has_input = not role.feeds or any(
                    feed.items for feed in briefing.market.select_feeds(role.feeds).values()
                )
                turns.append(
                    Turn(
                        role.name,
                        role.title,
                        step.round,
                        _build_placeholder_reply(role.reply_type) if has_input else None,
                    )
                )
                if has_input:
                    prompt = build_prompt(RoleContext(role, briefing, previous_turns, spec.settings))
                    sample_usage += _estimate_call(model_specs[role.tier], len(str(prompt)), role.reply_type)
    decision_count = sum(len(tickers) for _, tickers in remaining_days)
    training_count = len(simulation.list_training_steps().keys() - completed)
    is_single_agent = policy.steps[0].roles == (FINMEM,)
    reflections_per_decision = 1 / REVIEW_INTERVAL + (0 if is_single_agent else 1)
    reflection_count = decision_count * reflections_per_decision if policy.memory_roles else 0
    scale = (decision_count * spec.settings.samples + training_count) / len(briefings)
    reflection_usage = _estimate_call(model_specs["quick"], _REFLECTION_PROMPT_CHARS, Lessons)
    return _scale_usage(sample_usage, scale) + _scale_usage(reflection_usage, reflection_count)


def _build_placeholder_reply(reply: type[Reply]) -> dict[str, str]:
    fields = reply.model_json_schema()["properties"]
    return {name: "x" * int(_REPLY_LENGTH_FRACTION * field.get("maxLength", 6)) for name, field in fields.items()}


def _estimate_call(spec: ModelSpec, prompt_chars: int, reply: type[Reply]) -> Usage:
    if spec.provider == RULES_PROVIDER:
        return Usage()
    input_tokens, output_tokens = (
        prompt_chars // CHARS_PER_TOKEN,
        len(str(_build_placeholder_reply(reply))) // CHARS_PER_TOKEN,
    )
    return Usage(1, 0, input_tokens, output_tokens, compute_cost(spec, input_tokens, output_tokens))


def _scale_usage(usage: Usage, factor: float) -> Usage:
    return replace(
        usage,
        calls=round(usage.calls * factor),
        input_tokens=round(usage.input_tokens * factor),
        output_tokens=round(usage.output_tokens * factor),
        cost_usd=usage.cost_usd and usage.cost_usd * factor,
    )
