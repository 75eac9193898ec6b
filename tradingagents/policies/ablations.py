"""Variants of a policy with one part of its memory removed, selected by a suffix of the policy's name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tradingagents.agents.roles import FINMEM, WorkflowStep
from tradingagents.policies.debate import WorkflowPolicy
from tradingagents.policies.finmem import create_finmem_policy
from tradingagents.policies.spec import PolicyRequest, PolicySpec

type PolicyFactory = Callable[[PolicyRequest], PolicySpec]

_SETTINGS_BY_SUFFIX: dict[str, Callable[[PolicyRequest], dict[str, object]]] = {
    "-no-lessons": lambda request: {"use_lessons": False},
    "-no-reflections": lambda request: {"use_reflections": False},
    "-no-decay": lambda request: {"memory_decay": False},
    "-placebo": lambda request: {"placebo_seed": request.settings.placebo_seed or 0},
}


def build_memory_ablations(name: str, factory: PolicyFactory) -> dict[str, PolicyFactory]:
    """Return the factories of the memory ablations of the policy `name`, which `factory` creates, by their names."""
    return {name + suffix: partial(_create_ablation, factory, suffix) for suffix in _SETTINGS_BY_SUFFIX}


def create_finmem_without_memory(request: PolicyRequest) -> PolicySpec:
    """Return FinMem for `request` with no recall, episodes or training. Raises InputError for a bad model setup."""
    spec = create_finmem_policy(
        replace(request, settings=request.settings.with_changes(load_historical_memories=False))
    )
    steps, listener = [WorkflowStep((FINMEM,))], request.context.listener
    policy = WorkflowPolicy(request.name, steps, spec.settings, spec.models, listener, uses_memory=False)
    return replace(spec, policy=policy, training_days=0)


def _create_ablation(factory: PolicyFactory, suffix: str, request: PolicyRequest) -> PolicySpec:
    return factory(replace(request, settings=request.settings.with_changes(**_SETTINGS_BY_SUFFIX[suffix](request))))
