"""Writes reflections on settled decisions: with one model call for all five roles, or by rule."""

from collections.abc import Sequence
from statistics import fmean

from tradingagents.agents.evidence_text import quote_text
from tradingagents.agents.masking import mask_text
from tradingagents.agents.prompting import assemble_prompt
from tradingagents.agents.replies import Lessons
from tradingagents.agents.roles import ROLES_BY_NAME
from tradingagents.domain.settlement import HoldingEvents, Settlement
from tradingagents.domain.text import format_change
from tradingagents.learning.reflection import Reflections
from tradingagents.llm.models import Models
from tradingagents.settings import Settings


class RoleReflector:
    """Writes reflections with the quick model of `models`, in the language and with the masking of `settings`."""

    def __init__(self, models: Models, settings: Settings) -> None:
        self._models = models
        self._settings = settings

    def write_reflections(self, settlement: Settlement) -> Reflections:
        """Return each role's reflection on `settlement`. Raises ModelError if the model call fails."""
        positions = settlement.recorded.positions.items()
        arguments = [
            f"{ROLES_BY_NAME[role].title}: {quote_text(text)}" for role, text in positions if role in ROLES_BY_NAME
        ]
        sections = [_format_settlement(settlement), "\n".join(arguments), _format_events(settlement.events)]
        return self._request_reflections("reflection", sections, [settlement]) or _label_rule_based(
            _compute_reflection(settlement)
        )

    def write_review(self, settlements: Sequence[Settlement]) -> Reflections:
        """Return each role's review of `settlements`, oldest first. Raises ModelError if the model call fails."""
        sections = [
            f"{_format_settlement(settlement)}\nReasons: {quote_text(settlement.recorded.decision.rationale)}"
            for settlement in settlements
        ]
        return self._request_reflections("review", sections, settlements) or _label_rule_based(
            _compute_review(settlements)
        )

    def _request_reflections(
        self, task: str, sections: Sequence[str], settlements: Sequence[Settlement]
    ) -> Reflections | None:
        client = self._models.get_client("quick")
        if client is None:
            return None
        if self._settings.mask:
            names = _get_masked_names(settlements)
            sections = [mask_text(section, settlements[-1].recorded.date, names) for section in sections]
        result = client.request_reply(f"The {task}", assemble_prompt(sections, task, Lessons, self._settings), Lessons)
        return Reflections(result.reply.model_dump(), result.usage)


def _get_masked_names(settlements: Sequence[Settlement]) -> dict[str, str]:
    names: dict[str, str] = {}
    for settlement in settlements:
        for name in settlement.events.company_names if settlement.events else ():
            names |= dict.fromkeys((name, name.upper(), name.lower()), "the company")
        ticker = settlement.recorded.ticker
        names |= dict.fromkeys((ticker, ticker.lower()), "the stock")
    return names


def _format_events(events: HoldingEvents | None) -> str:
    if events is None:
        return ""
    timings = {"bmo": " before the open", "amc": " after the close", None: ""}
    lines = [
        f"- {release.date} earnings release{timings[release.timing]}; surprise {format_change(release.surprise)}"
        for release in events.releases
    ]
    lines += [
        f"- {day} {fact.kind} {quote_text(' | '.join(part for part in (fact.form, fact.title, fact.text) if part))}"
        for day, fact in events.facts
    ]
    if events.unavailable:
        lines.append(f"Unavailable, which does not mean that there were none: {', '.join(events.unavailable)}.")
    return "\n".join(["## Events from the decision's close to the settlement", *(lines or ["None were found."])])


def _format_settlement(settlement: Settlement) -> str:
    recorded, decision = settlement.recorded, settlement.recorded.decision
    stop = "no stop" if recorded.stop_distance is None else f"a stop at {format_change(recorded.stop_distance)}"
    entry = (
        f"Entry: {settlement.entry_date}, {format_change(settlement.entry_gap)} from the decision's close. "
        "That gap could not be traded, and the result excludes it.\n"
        if settlement.entry_date
        else ""
    )
    return (
        f"# {recorded.ticker} on {recorded.date}\nSituation: {recorded.situation}.\n"
        f"Decision: {decision.action} to {decision.target_weight:.1%} of equity, with confidence "
        f"{decision.confidence:.0%} and {stop}.\n"
        f"{entry}Result: {settlement.summary} Worst drawdown: {format_change(settlement.drawdown)}."
    )


def _label_rule_based(texts: dict[str, str]) -> Reflections:
    return Reflections({role: f"{text} (By rule.)" for role, text in texts.items()})


def _is_stop_triggered(settlement: Settlement) -> bool:
    stop, drawdown = settlement.recorded.stop_distance, settlement.drawdown
    return stop is not None and drawdown is not None and settlement.rebase_to_close(drawdown) <= stop < 0


def _compute_reflection(settlement: Settlement) -> dict[str, str]:
    recorded, total_return = settlement.recorded, settlement.total_return
    decision = recorded.decision
    winner = ("bull" if total_return > 0 else "bear") if settlement.beyond_noise else None

    def format_side(role: str) -> str:
        verdict = "was not tested" if winner is None else "held this once" if winner == role else "failed this once"
        return f"The {role}'s case {verdict}."

    stop = (
        "No stop was set"
        if recorded.stop_distance is None
        else f"The stop stood at {format_change((1 + recorded.stop_distance) / (1 + settlement.entry_gap) - 1)}"
    )
    portfolio_return = decision.target_weight * total_return
    assessment = f"The {winner} deserved more weight" if winner else "Neither side earned more weight"
    return {
        "bull": format_side("bull"),
        "bear": format_side("bear"),
        "trader": f"Holding {decision.target_weight:.1%} returned {portfolio_return:+z.2%} of equity.",
        "invest_judge": f"{assessment}; confidence was {decision.confidence:.0%}.",
        "risk_manager": f"{stop}, and the worst drawdown was {format_change(settlement.drawdown)}.",
    }


def _compute_review(settlements: Sequence[Settlement]) -> dict[str, str]:
    count, decisions = len(settlements), [settlement.recorded.decision for settlement in settlements]
    rise_count = sum(settlement.beyond_noise and settlement.total_return > 0 for settlement in settlements)
    fall_count = sum(settlement.beyond_noise and settlement.total_return < 0 for settlement in settlements)
    portfolio_return = sum(
        settlement.recorded.decision.target_weight * settlement.total_return for settlement in settlements
    )
    return {
        "bull": f"{rise_count} of {count} rose beyond noise.",
        "bear": f"{fall_count} of {count} fell beyond noise.",
        "trader": f"Together the positions returned {portfolio_return:+z.2%} of equity.",
        "invest_judge": f"Confidence averaged {fmean(decision.confidence for decision in decisions):.0%}.",
        "risk_manager": f"A close went through the stop in {sum(map(_is_stop_triggered, settlements))} of {count}.",
    }
