"""Runs one role's turn, and extracts the decision from a transcript."""

import time
from collections.abc import Sequence

from tradingagents.agents.figures import find_unverified_figures, format_unverified_note
from tradingagents.agents.prompting import RoleContext, build_prompt
from tradingagents.agents.roles import ROLES_BY_NAME
from tradingagents.agents.rules import build_rule_based_reply
from tradingagents.domain.decision import Briefing, Decision, Turn, Usage
from tradingagents.llm.models import Models
from tradingagents.llm.result import CallResult


def run_role(context: RoleContext, round_number: int, models: Models) -> Turn:
    """Return one turn of a role. An analyst whose feeds are all empty is skipped, with no model call.

    Args:
        context: The role and its inputs.
        round_number: The 1-based round of the role's stage.
        models: The job's models. With the rules provider, fixed rules produce the reply.

    Raises:
        TradingAgentsError: As `ModelClient.request_reply` does.
    """
    role, briefing = context.role, context.briefing
    feeds = briefing.market.select_feeds(role.feeds).values()
    if role.feeds and not any(feed.items for feed in feeds):
        reason = "; ".join(dict.fromkeys(feed.empty_reason for feed in feeds)) or "it has no source"
        return Turn(role.name, role.title, round_number, None, notes=(f"No call was made ({reason}).",))
    started_at = time.monotonic()
    prompt, close = build_prompt(context), briefing.market.close
    if client := models.get_client(role.tier):
        result = client.request_reply(role.title, prompt, role.reply_type, briefing.sample)
        figures = find_unverified_figures(result.reply.model_dump(), result.prompt.user, context.previous_turns, close)
    else:
        result, figures = (
            CallResult(role.reply_type.model_validate(build_rule_based_reply(context)), Usage(), prompt),
            (),
        )
    return Turn(
        role=role.name,
        title=role.title,
        round=round_number,
        reply=result.reply.model_dump(),
        model=models.specs[role.tier].label,
        prompt=str(result.prompt),
        usage=result.usage,
        seconds=time.monotonic() - started_at,
        notes=(*result.notes, format_unverified_note(figures, close)) if figures else result.notes,
        unverified=figures,
        validation_notes=result.validation_notes,
    )


def extract_decision(transcript: Sequence[Turn], briefing: Briefing) -> Decision:
    """Return the order in the last turn of `transcript`, with the memories of `briefing` that any role cited.

    A cited number that matches no memory in the role's prompt is dropped.
    """
    cited_ids: dict[str, dict[str, None]] = {}
    for turn in transcript:
        role = ROLES_BY_NAME.get(turn.role)
        owner = (role and role.memory_owner) or ""
        memories = briefing.memories.get(owner, ())
        for number in (turn.reply or {}).get("memories", ()):
            if 1 <= number <= len(memories):
                cited_ids.setdefault(owner, {})[memories[number - 1].id] = None
    last_turn = transcript[-1]
    order = {key: value for key, value in (last_turn.reply or {}).items() if key != "memories"}
    cited = {owner: tuple(memory_ids) for owner, memory_ids in cited_ids.items()}
    return Decision(**order, cited=cited, notes=last_turn.validation_notes)
