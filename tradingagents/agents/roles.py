"""The roles. Each is an entry in `ROLES` or in the analysts' registry, and a prompt, which `run_role` executes."""

from dataclasses import dataclass
from typing import Literal

from tradingagents.agents.replies import Case, Order, Plan, Reply, Report, RiskView
from tradingagents.domain.analysts import ANALYST_REGISTRY, BUILT_IN_ANALYSTS, AnalystSpec
from tradingagents.domain.errors import InputError
from tradingagents.domain.market import FactKind
from tradingagents.llm.providers import Tier
from tradingagents.settings import Settings

Stage = Literal["analysis", "debate", "plan", "trade", "risk", "verdict", "solo"]


@dataclass(frozen=True)
class Role:
    """One agent of the workflow.

    Attributes:
        name: The identifier, which is also the name of its prompt file.
        title: The display name.
        stage: The workflow stage in which it runs.
        reply_type: The type of its reply.
        sections: The names of its prompt sections. Those that more roles share come first.
        tier: The model that it calls.
        feeds: The kinds of fact that it reads. It is skipped if all of them are empty.
        memory_owner: The role whose memories it recalls, if any.
    """

    name: str
    title: str
    stage: Stage
    reply_type: type[Reply]
    sections: tuple[str, ...]
    tier: Tier = "quick"
    feeds: tuple[FactKind, ...] = ()
    memory_owner: str | None = None


_DECIDING_SECTIONS = ("base_rate", "earnings", "context")
_RESEARCH_SECTIONS = (*_DECIDING_SECTIONS, "reports", "debate", "memories")
_PLAN_SECTIONS = (*_DECIDING_SECTIONS, "summaries", "debate", "track_record", "memories")
_SIZING_SECTIONS = (*_DECIDING_SECTIONS, "summaries", "position")
_ORDER_SECTIONS = ("account", "track_record", "memories")
_RISK_SECTIONS = ("base_rate", "position", "summaries", "trade", "risk")
_VERDICT_SECTIONS = (*_SIZING_SECTIONS, "plan", "trade", "risk", *_ORDER_SECTIONS)


def _create_analyst_role(name: str, spec: AnalystSpec) -> Role:
    return Role(name, spec.title, "analysis", Report, ("facts" if spec.feeds else "technicals",), feeds=spec.feeds)


ROLES = (
    *(_create_analyst_role(name, spec) for name, spec in BUILT_IN_ANALYSTS.items()),
    Role("bull", "Bull researcher", "debate", Case, _RESEARCH_SECTIONS, memory_owner="bull"),
    Role("bear", "Bear researcher", "debate", Case, _RESEARCH_SECTIONS, memory_owner="bear"),
    Role("invest_judge", "Research manager", "plan", Plan, _PLAN_SECTIONS, "deep", memory_owner="invest_judge"),
    Role("trader", "Trader", "trade", Order, (*_SIZING_SECTIONS, "plan", *_ORDER_SECTIONS), memory_owner="trader"),
    Role("aggressive", "Aggressive risk voice", "risk", RiskView, _RISK_SECTIONS),
    Role("neutral", "Neutral risk voice", "risk", RiskView, _RISK_SECTIONS),
    Role("conservative", "Conservative risk voice", "risk", RiskView, _RISK_SECTIONS),
    Role("risk_manager", "Risk manager", "verdict", Order, _VERDICT_SECTIONS, "deep", memory_owner="risk_manager"),
)
FINMEM = Role("finmem", "FinMem agent", "solo", Order, (*_SIZING_SECTIONS, *_ORDER_SECTIONS), memory_owner="trader")
ROLES_BY_NAME = {role.name: role for role in (*ROLES, FINMEM)}

_STAGES: tuple[Stage, ...] = ("analysis", "debate", "plan", "trade", "risk", "verdict")
_MIN_DEEP_ROUNDS = 2


@dataclass(frozen=True)
class WorkflowStep:
    """`roles` that run concurrently after all earlier steps, in the 1-based `round` of their stage."""

    roles: tuple[Role, ...]
    round: int = 1


def get_role_stage(name: str) -> Stage:
    """Return the stage of the role `name`. A role that is not built in is an analyst, registered now or not."""
    return ROLES_BY_NAME[name].stage if name in ROLES_BY_NAME else "analysis"


def select_analysts(settings: Settings) -> list[Role]:
    """Return the analyst roles that `settings` enable, in registry order. Raises InputError if one is unregistered."""
    specs = ANALYST_REGISTRY.get_entries()
    if missing := [name for name in settings.analysts if name not in specs]:
        raise InputError(f"The analysts setting has {missing[0]!r}, which is no longer registered.")
    return [_create_analyst_role(name, spec) for name, spec in specs.items() if name in settings.analysts]


def get_required_feeds(settings: Settings) -> set[FactKind]:
    """Return the kinds of fact that the analysts enabled in `settings` read."""
    return {kind for role in select_analysts(settings) for kind in role.feeds}


def build_schedule(settings: Settings) -> list[WorkflowStep]:
    """Return the workflow's steps, in order, for the depth, analysts and round counts of `settings`."""
    is_quick = settings.depth == "quick"
    min_rounds = _MIN_DEEP_ROUNDS if settings.depth == "deep" else 1
    round_counts = {"debate": settings.max_debate_rounds, "risk": settings.max_risk_discuss_rounds}
    steps = []
    for stage in _STAGES:
        candidates = select_analysts(settings) if stage == "analysis" else ROLES
        roles = tuple(role for role in candidates if role.stage == stage and (role.memory_owner or not is_quick))
        round_count = round_counts.get(stage, 1)
        if stage in round_counts and round_count:
            round_count = 1 if is_quick else max(round_count, min_rounds)
        steps += [WorkflowStep(roles, index + 1) for index in range(round_count) if roles]
    return steps
