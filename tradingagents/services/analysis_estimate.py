"""Estimate the model usage of an analysis before it starts."""

from contextlib import suppress
from dataclasses import dataclass

from tradingagents.agents.roles import build_schedule
from tradingagents.application import Application
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError
from tradingagents.llm.cost import compute_cost
from tradingagents.llm.providers import RULES_PROVIDER, resolve_model_spec
from tradingagents.services.runs import RunHistory

DEPTHS = ("quick", "standard", "deep")

_DEFAULT_CALL_USAGE = Usage(calls=1, input_tokens=2000, output_tokens=500)
_SAMPLE_RUN_COUNT = 5


@dataclass(frozen=True)
class AnalysisEstimate:
    """The expected `usage` of one ticker, by depth. `is_measured` is whether token counts come from recent runs."""

    usage: dict[str, Usage]
    is_measured: bool


def estimate_analysis(application: Application) -> AnalysisEstimate:
    """Return the expected usage of analysing one ticker at each depth, with the settings of `application`.

    Every role is assumed to be called, with the mean tokens of the calls in recent runs. Reflections are not included.

    Raises:
        InputError: The model settings are invalid.
    """
    settings = application.settings
    specs = (resolve_model_spec(settings, "deep"), resolve_model_spec(settings, "quick"))
    measured = _sum_recent_usage(application)
    sample = measured if measured.input_tokens else _DEFAULT_CALL_USAGE
    paid_call_count = max(1, sample.calls - sample.cached_calls)
    tokens = (sample.input_tokens // paid_call_count, sample.output_tokens // paid_call_count)
    call_usage = {
        spec.tier: Usage() if spec.provider == RULES_PROVIDER else Usage(1, 0, *tokens, compute_cost(spec, *tokens))
        for spec in specs
    }
    usage = {}
    for depth in DEPTHS:
        steps = build_schedule(settings.with_changes(depth=depth)) * settings.samples
        usage[depth] = sum((call_usage[role.tier] for step in steps for role in step.roles), Usage())
    return AnalysisEstimate(usage, sample is measured)


def _sum_recent_usage(application: Application) -> Usage:
    total = Usage()
    for run_id in RunHistory(application).list_ids()[:_SAMPLE_RUN_COUNT]:
        with suppress(InputError):
            total += application.run_store.load_record(run_id).usage
    return total
