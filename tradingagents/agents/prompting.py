"""Builds a role's prompt. Sections that several roles share come first, for providers' prefix caches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic.fields import FieldInfo

from tradingagents.agents import evidence_text
from tradingagents.agents.evidence_text import quote_text
from tradingagents.agents.instructions import load_instructions
from tradingagents.agents.masking import get_masked_names, mask_text
from tradingagents.agents.replies import Reply, get_max_length
from tradingagents.agents.roles import Role, Stage, get_role_stage, select_analysts
from tradingagents.domain.decision import Briefing, Turn
from tradingagents.domain.memory import Memory
from tradingagents.domain.text import truncate_text
from tradingagents.llm.prompt import Prompt
from tradingagents.settings import Settings

_MAX_REASONING_LENGTH = 160
_RISK_PROFILE_TEXTS = {
    "seeking": "The desk is risk-seeking today: it accepts swings for a well-supported gain.",
    "averse": "The desk is risk-averse today: it puts keeping capital before a gain, and its limits are halved.",
}


@dataclass(frozen=True)
class RoleContext:
    """The inputs of one role's turn.

    Attributes:
        role: The role to run.
        briefing: The evidence.
        previous_turns: The turns of all earlier workflow steps.
        settings: The analysts, the output language and whether to mask.
    """

    role: Role
    briefing: Briefing
    previous_turns: Sequence[Turn]
    settings: Settings

    @property
    def memories(self) -> tuple[Memory, ...]:
        """The memories recalled for this role, in the order that the prompt numbers them."""
        return self.briefing.memories.get(self.role.memory_owner or "", ())

    def get_stage_turns(self, stage: Stage) -> list[Turn]:
        """Return the previous turns of the roles in `stage`."""
        return [turn for turn in self.previous_turns if get_role_stage(turn.role) == stage]


def assemble_prompt(sections: Sequence[str], task: str, reply_type: type[Reply], settings: Settings) -> Prompt:
    """Return a prompt of evidence, instructions and the reply's keys.

    Args:
        sections: The evidence. Empty sections are omitted.
        task: The name of the instructions.
        reply_type: Supplies the keys and their descriptions.
        settings: The output language, and any replaced instructions.

    Raises:
        InputError: A replacement in `settings` is invalid.
    """
    instructions = load_instructions(settings)
    keys = "\n".join(_format_key(name, field) for name, field in reply_type.model_fields.items())
    system = f"{instructions['desk']}\nWrite in {settings.output_language}; keys and fixed choices stay in English."
    parts = [
        *sections,
        f"## Your task\n{instructions[task]}",
        f"Reply with one JSON object, with these keys:\n{keys}",
    ]
    return Prompt(system, "\n\n".join(part for part in parts if part))


def build_sections(context: RoleContext) -> list[str]:
    """Return the evidence sections of the role in `context`, masked if the `mask` setting is true."""
    briefing = context.briefing
    sections = [evidence_text.format_snapshot(briefing.market, briefing.horizon_days)]
    sections += [_SECTION_FORMATTERS[name](context) for name in context.role.sections]
    if context.settings.mask:
        return [mask_text(section, briefing.market.date, get_masked_names(briefing)) for section in sections]
    return sections


def build_prompt(context: RoleContext) -> Prompt:
    """Return the prompt of the role in `context`."""
    return assemble_prompt(build_sections(context), context.role.name, context.role.reply_type, context.settings)


def _format_key(name: str, field: FieldInfo) -> str:
    length_limit = f" (max {get_max_length(field)} chars)" if field.annotation is str else ""
    return f"- {name}: {field.description}{length_limit}"


def _format_turn(turn: Turn, keys: Sequence[str] | None = None) -> str:
    if turn.reply is None:
        return f"{turn.title}: no report, as it had no evidence to read."
    # Memory numbers are local to one role's prompt, and a summary repeats the full text.
    visible_keys = keys or turn.reply.keys() - {"memories", "summary"}
    visible_fields = {key: value for key, value in turn.reply.items() if key in visible_keys}
    fields = (
        f"{key} {quote_text(value) if isinstance(value, str) else value}" for key, value in visible_fields.items()
    )
    return f"{turn.title}: " + "; ".join(fields)


def _format_turns(title: str, turns: Sequence[Turn], keys: Sequence[str] | None = None) -> str:
    return "\n".join([f"## {title}", *(_format_turn(turn, keys) for turn in turns)]) if turns else ""


def _format_reports(context: RoleContext, keys: Sequence[str] | None = None) -> str:
    if reports := context.get_stage_turns("analysis"):
        return _format_turns("Analysts", reports, keys)
    view = context.briefing.market  # no analyst ran, so the role receives the evidence directly
    return "\n\n".join(
        evidence_text.format_facts(view, role.feeds) if role.feeds else evidence_text.format_technicals(view)
        for role in select_analysts(context.settings)
    )


def _format_rounds(context: RoleContext, stage: Stage, title: str) -> str:
    turns = context.get_stage_turns(stage)
    if context.role.stage == stage and turns:
        last_round = [turn for turn in turns if turn.round == turns[-1].round]
        instruction = "Answer the others' points directly, and do not repeat your own."
        return f"{_format_turns(f'{title}, last round', last_round)}\n{instruction}"
    round_numbers = sorted({turn.round for turn in turns})
    return "\n\n".join(
        _format_turns(f"{title}, round {number}", [turn for turn in turns if turn.round == number])
        for number in round_numbers
    )


def _format_position(context: RoleContext) -> str:
    briefing = context.briefing
    sell_rule = (
        "SELL lowers it, and a negative weight is a short"
        if briefing.allow_short
        else "SELL lowers it or, with none, says to stay out (shorting is off)"
    )
    # The risk voices give a weight and no action.
    is_ordering = context.role.stage != "risk"
    action_rules = f"BUY raises the holding, {sell_rule}, and HOLD trades nothing. " if is_ordering else ""
    short_rule = "" if is_ordering else f"Shorting is {'on' if briefing.allow_short else 'off'}. "
    return (
        f"## Position\nNow held: {briefing.held_weight:.1%} of equity. "
        f"The largest position allowed is {briefing.max_weight:.0%}. {action_rules}{short_rule}"
        f"An order fills at the next open.\n{_RISK_PROFILE_TEXTS[briefing.character]}"
    )


def _format_account(context: RoleContext) -> str:
    trades = [
        f"- {result}. Opened in: {situation}. Reasons: {quote_text(truncate_text(reasoning, _MAX_REASONING_LENGTH))}"
        for result, situation, reasoning in context.briefing.past_trades
    ]
    trade_lines = ["Its most similar past trades:", *trades] if trades else []
    return "\n".join(
        ["## Account", context.briefing.account, *trade_lines, *context.briefing.portfolio_context.splitlines()]
    )


def _format_base_rate(context: RoleContext) -> str:
    briefing = context.briefing
    # The debaters argue about the decision's horizon only.
    is_brief = context.role.stage in ("debate", "risk")
    return evidence_text.format_base_rate(briefing.base_rate, briefing.market.close, briefing.horizon_days, is_brief)


def _format_track_record(context: RoleContext) -> str:
    return f"## Your record\n{line}" if (line := context.briefing.track_record) else ""


_SECTION_FORMATTERS: dict[str, Callable[[RoleContext], str]] = {
    "technicals": lambda context: evidence_text.format_technicals(context.briefing.market),
    "facts": lambda context: evidence_text.format_facts(context.briefing.market, context.role.feeds),
    "earnings": lambda context: evidence_text.format_earnings(context.briefing.market.earnings),
    "context": lambda context: evidence_text.format_context(context.briefing.market.context),
    "base_rate": _format_base_rate,
    "track_record": _format_track_record,
    "memories": lambda context: evidence_text.format_memories(context.memories),
    "position": _format_position,
    "account": _format_account,
    "reports": _format_reports,
    "summaries": lambda context: _format_reports(context, ("summary", "stance")),
    "debate": lambda context: _format_rounds(context, "debate", "Debate"),
    "plan": lambda context: _format_turns("Plan", context.get_stage_turns("plan")),
    "trade": lambda context: _format_turns("Proposed order", context.get_stage_turns("trade")),
    "risk": lambda context: _format_rounds(context, "risk", "Risk discussion"),
}
