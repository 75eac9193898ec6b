"""The single-agent FinMem policy: its training explanations and its reflections."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from tradingagents.agents.prompting import RoleContext, assemble_prompt, build_sections
from tradingagents.agents.reflector import RoleReflector
from tradingagents.agents.replies import Reply
from tradingagents.agents.roles import FINMEM, WorkflowStep, get_required_feeds
from tradingagents.domain.decision import Briefing
from tradingagents.domain.market import Outcome
from tradingagents.domain.memory import Note
from tradingagents.domain.settlement import Settlement, describe_move
from tradingagents.domain.text import compute_digest, truncate_text
from tradingagents.learning.reflection import Reflections
from tradingagents.llm.models import Models
from tradingagents.policies.debate import WorkflowPolicy
from tradingagents.policies.spec import PolicyRequest, PolicySpec
from tradingagents.settings import Settings

_MEMORY_ROLE = "trader"
_TRAINING_ROLE = replace(FINMEM, sections=("summaries", "memories"))
_MAX_RATIONALE_LENGTH = 300


# The reply of a training call. A docstring would enter the JSON schema, and so the reply cache's key.
class Explanation(Reply):
    explanation: str = Field(min_length=1, max_length=400, description="what pointed to the move, if anything")


def explain_move(briefing: Briefing, outcome: Outcome, models: Models, settings: Settings) -> Note:
    """Return a training reflection that explains the next-day `outcome` from `briefing`.

    The prompt contains the outcome, so the note is visible only from `outcome.known_at`.

    Args:
        briefing: The evidence at the close before the move.
        outcome: The one-day outcome.
        models: Writes the explanation. With the rules provider, the text is fixed.
        settings: Controls how the prompt is built.

    Raises:
        ModelError: The model call failed.
    """
    view = briefing.market
    move = describe_move(1, outcome.total_return, outcome.excess_return, view.situation.get_usual_move(1))
    text = "No reason is offered. (By rule.)"
    if client := models.get_client(FINMEM.tier):
        sections = [
            *build_sections(RoleContext(_TRAINING_ROLE, briefing, (), settings)),
            f"## What happened next\n{move}",
        ]
        text = client.request_reply(
            FINMEM.title, assemble_prompt(sections, "training", Explanation, settings), Explanation
        ).reply.explanation
    return Note(
        id=f"reflection:{compute_digest('training', view.ticker, view.date)}",
        role=_MEMORY_ROLE,
        kind="reflection",
        layer="shallow",
        situation=view.situation.description,
        text=f"{move} {text}",
        ticker=view.ticker,
        date=view.date,
        known_at=outcome.known_at,
        visible_at=outcome.known_at,
    )


class FinMemReflector(RoleReflector):
    """Writes reflections to the single agent's memory only."""

    def write_reflections(self, settlement: Settlement) -> Reflections:
        """Return the rationale of the decision in `settlement` as its reflection, without a model call."""
        rationale = truncate_text(settlement.recorded.decision.rationale, _MAX_RATIONALE_LENGTH)
        return Reflections({_MEMORY_ROLE: f"The reason was: {rationale}"})

    def write_review(self, settlements: Sequence[Settlement]) -> Reflections:
        """Return the trader's and research manager's reviews of `settlements` as one text, or raise ModelError."""
        review = super().write_review(settlements)
        return Reflections(
            {_MEMORY_ROLE: " ".join(review.by_role[role] for role in (_MEMORY_ROLE, "invest_judge"))}, review.usage
        )


def create_finmem_policy(request: PolicyRequest) -> PolicySpec:
    """Return the FinMem policy for `request`. Raises InputError if a key or a model name is missing."""
    settings = request.settings
    if settings.risk_profile == "adaptive":
        settings = settings.with_changes(risk_profile="three-day")
    models = request.create_models(settings)
    policy = WorkflowPolicy(request.name, [WorkflowStep((FINMEM,))], settings, models, request.context.listener)
    reflector = FinMemReflector(models, settings)
    return PolicySpec(settings, policy, reflector, models, get_required_feeds(settings), request.training_days)
