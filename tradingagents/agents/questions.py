"""Builds the prompt of a follow-up question from a run's record alone, and checks the answer's figures."""

from dataclasses import dataclass, replace
from typing import get_args

from pydantic import Field

from tradingagents.agents.evidence_text import quote_text
from tradingagents.agents.figures import find_unverified_figures, format_unverified_note
from tradingagents.agents.masking import get_masked_names, mask_text, rebase_prices
from tradingagents.agents.prompting import RoleContext, assemble_prompt, build_sections
from tradingagents.agents.replies import Reply
from tradingagents.agents.roles import Role, get_role_stage
from tradingagents.domain.decision import Briefing
from tradingagents.domain.descriptions import format_memory_origin
from tradingagents.domain.market import FactKind
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import format_price
from tradingagents.llm.prompt import Prompt
from tradingagents.settings import Settings

_TASK_HEADING = "\n\n## Your task"
_EVIDENCE_SECTIONS = ("technicals", "facts", "base_rate", "earnings", "context", "position", "account", "track_record")
_DEBATE_SECTIONS = ("debate", "plan", "trade", "risk")


# The reply to a follow-up question. A docstring would become part of the JSON schema.
class Answer(Reply):
    answer: str = Field(min_length=1, max_length=2400, description="your answer, in plain text")


@dataclass(frozen=True)
class QuestionContext:
    """A `question` about `record`. If the run was masked, so are the prompt and the question."""

    record: RunRecord
    question: str

    def build_prompt(self, settings: Settings) -> Prompt:
        """Return the prompt, whose reply is an `Answer` in the output language of `settings`."""
        briefing, price_scale = self._get_visible_briefing()
        transcript = self.record.transcript
        has_reports = any(get_role_stage(turn.role) == "analysis" for turn in transcript)
        section_names = (*_EVIDENCE_SECTIONS, *(["reports"] if has_reports else []), *_DEBATE_SECTIONS)
        role = Role("ask", "Follow-up question", "verdict", Answer, section_names, feeds=get_args(FactKind))
        sections = [
            *build_sections(RoleContext(role, briefing, transcript, settings.with_changes(mask=False))),
            _format_memories(briefing),
            self._format_decision(price_scale),
            self._format_unverified_figures(),
        ]
        question = self.question
        if self._is_masked:
            names = get_masked_names(briefing)
            question, *sections = (mask_text(text, briefing.market.date, names) for text in (question, *sections))
        prompt = assemble_prompt(sections, role.name, Answer, settings)
        # The question follows the task heading, so that it is neither trimmed nor counted as evidence.
        return replace(prompt, user=f"{prompt.user}\n\nThe question to answer: {quote_text(question)}")

    def check_figures(self, answer: str, prompt: Prompt) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the figures in `answer` that match nothing in the evidence of `prompt`, and notes for the user."""
        close = self._get_visible_briefing()[0].market.close
        evidence = prompt.user.rpartition(_TASK_HEADING)[0] + _TASK_HEADING
        figures = find_unverified_figures({"summary": answer}, evidence, self.record.transcript, close)
        notes = [format_unverified_note(figures, close)] if figures else []
        if self._is_masked:
            real_close = format_price(self.record.briefing.market.close)
            notes.append(f"This run was masked: in the answer, a price of 100 is the close of {real_close}.")
        return figures, tuple(notes)

    @property
    def _is_masked(self) -> bool:
        return bool(self.record.settings.get("mask"))

    def _get_visible_briefing(self) -> tuple[Briefing, float]:
        return rebase_prices(self.record.briefing) if self._is_masked else (self.record.briefing, 1.0)

    def _format_decision(self, price_scale: float) -> str:
        record, decision = self.record, self.record.decision
        stop, target = (
            format_price(level / price_scale) if level else "none"
            for level in (decision.stop_loss, decision.take_profit)
        )
        # The line starts with the author's title, which is how the check excludes that role's unverified figures.
        author = record.transcript[-1].title if record.transcript else "Desk"
        # Notes can quote real prices.
        notes = () if self._is_masked else (*record.briefing.market.notes, *decision.notes)
        return "\n".join(
            [
                "## Final decision, after the account's limits",
                f"{decision.action}, confidence {decision.confidence:.0%}, target weight {decision.target_weight:.1%}, "
                f"stop {stop}, target {target}.",
                f"{author}: rationale {quote_text(decision.rationale)}; "
                f"would_change {quote_text(decision.would_change)}",
                *(f"Note: {quote_text(note)}" for note in notes),
            ]
        )

    def _format_unverified_figures(self) -> str:
        lines = [f"{turn.title}: {'; '.join(turn.unverified)}" for turn in self.record.transcript if turn.unverified]
        return "\n".join(["## Figures that a role quoted, but that are not in the evidence", *lines]) if lines else ""


def _format_memories(briefing: Briefing) -> str:
    roles_by_text: dict[str, list[str]] = {}
    for role, memories in briefing.memories.items():
        for memory in memories:
            text = f"{format_memory_origin(memory)}: {quote_text(f'{memory.situation} -> {memory.text}')}"
            roles_by_text.setdefault(text, []).append(role)
    lines = [f"- Recalled by {', '.join(roles)}. {text}" for text, roles in roles_by_text.items()]
    return "\n".join(["## Memories", *lines]) if lines else ""
