"""Plain-text formatting shared by the terminal, the reports and the Python API."""

from tradingagents.domain.base_rate import Forecast
from tradingagents.domain.context import MarketContext
from tradingagents.domain.decision import Briefing, Turn, Usage
from tradingagents.domain.descriptions import format_gap_risk, format_index_state, format_next_release
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import format_change, format_price

DISCLAIMER = "A research tool, not investment advice. It promises no returns."
RULES_NOTICE = "Answered by fixed rules, not by a language model."
RANGE_HEADINGS = ("Days", "5%", "25%", "Median", "75%", "95%", "Up (seen)", "Drawdown (bad)", "Cases")
PRIOR_NOTICE = "Up is a built-in prior, adjusted by memory."
NO_LESSON_NOTICE = "History shows no tested effect of today's conditions."

_TEXT_FIELDS = ("summary", "findings", "argument", "rationale")
_VERDICT_TEMPLATES = {
    "stance": "{}",
    "action": "{}",
    "conviction": "conviction {:.0%}",
    "confidence": "confidence {:.0%}",
    "target_weight": "weight {:.1%}",
}


def format_cost(cost: float | None) -> str:
    """Return `cost` in US dollars, with four decimals below $0.10, or "unknown" for None."""
    return "unknown" if cost is None else f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def format_usage(usage: Usage) -> str:
    """Return a sentence with the calls, tokens and cost of `usage`."""
    cache_note = f" ({usage.cached_calls} from the cache)" if usage.cached_calls else ""
    return (
        f"{usage.calls} model calls{cache_note}, {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out, "
        f"cost {format_cost(usage.cost_usd)}."
    )


def format_provider(record: RunRecord) -> str:
    """Return a sentence that names the models used in `record`, or states that rules answered."""
    models = list(dict.fromkeys(turn.model for turn in record.transcript if turn.model)) or [record.provider]
    return RULES_NOTICE if models == ["rules"] else f"Answered by {' and '.join(models)}."


def format_turn_title(turn: Turn) -> str:
    """Return the role's title in `turn`, with the round number after the first round."""
    return f"{turn.title}, round {turn.round}" if turn.round > 1 else turn.title


def format_verdict_parts(turn: Turn) -> list[str]:
    """Return the stance or action, the figures and the price levels of `turn`, omitting any that it lacks."""
    reply = turn.reply or {}
    figures = [template.format(reply[key]) for key, template in _VERDICT_TEMPLATES.items() if key in reply]
    levels = {"stop": reply.get("stop_loss"), "target": reply.get("take_profit")}
    return [*figures, *(f"{label} {format_price(price)}" for label, price in levels.items() if price)]


def format_turn_verdict(turn: Turn) -> str:
    """Return the verdict of `turn` on one line. It is empty for a skipped turn."""
    return ", ".join(format_verdict_parts(turn))


def format_turn_paragraphs(turn: Turn) -> list[str]:
    """Return the text fields and the notes of `turn`, as paragraphs."""
    if turn.reply is None:
        return list(turn.notes)
    paragraphs = [turn.reply[key] for key in _TEXT_FIELDS if key in turn.reply]
    return [*paragraphs, f"Would change its mind: {turn.reply['would_change']}", *turn.notes]


def format_turn(turn: Turn) -> str:
    """Return the verdict and the paragraphs of `turn`, separated by blank lines."""
    return "\n\n".join(part for part in (format_turn_verdict(turn), *format_turn_paragraphs(turn)) if part)


def format_decision_figures(record: RunRecord) -> dict[str, str]:
    """Return the close, confidence, target weight, stop and target of `record`, formatted, by label."""
    decision, view = record.decision, record.briefing.market

    def format_level(value: float | None) -> str:
        return "none" if value is None else f"{format_price(value)} ({format_change(value / view.close - 1)})"

    return {
        "Close": f"{format_price(view.close)} {view.currency}".strip(),
        "Confidence": f"{decision.confidence:.0%}",
        "Target weight": f"{decision.target_weight:.1%}",
        "Stop": format_level(decision.stop_loss),
        "Target": format_level(decision.take_profit),
    }


def format_decision(record: RunRecord) -> str:
    """Return the action, figures, rationale, notes and provider of `record` as paragraphs."""
    decision = record.decision
    figures = ", ".join(f"{name.lower()} {value}" for name, value in format_decision_figures(record).items())
    return "\n\n".join(
        [f"{decision.action}: {figures}", decision.rationale, *record.all_notes, format_provider(record)]
    )


def format_earnings_outlook(briefing: Briefing) -> str:
    """Return the next release in `briefing`, and its bad-case gap if it may fall inside the horizon."""
    view, forecasts = briefing.market, briefing.base_rate.forecasts
    gap_risks = [format_gap_risk(forecast) for forecast in forecasts if forecast.horizon == briefing.horizon_days]
    return " ".join([format_next_release(view.earnings, view.date), *gap_risks]).rstrip()


def format_context_figures(context: MarketContext) -> dict[str, str]:
    """Return the sector, its fund, the market and the VIX in `context`, formatted, by label."""
    figures = {
        "Sector": context.sector,
        "Sector fund": context.sector_state and format_index_state(context.sector_state),
        "Market": context.market_state and format_index_state(context.market_state),
        "VIX": None if context.vix is None else f"{context.vix:.1f}",
    }
    return {label: value or "unavailable" for label, value in figures.items()}


def format_range_row(forecast: Forecast) -> tuple[str, ...]:
    """Return the cells of `forecast` for the columns in `RANGE_HEADINGS`."""
    unconditional_share = forecast.share_rose_all_history
    return (
        str(forecast.horizon),
        *(format_change(forecast.quantiles[name]) for name in ("q05", "q25", "q50", "q75", "q95")),
        f"{forecast.share_rose:.0%}" + ("" if unconditional_share is None else f" ({unconditional_share:.0%})"),
        f"{format_change(forecast.typical_drawdown)} ({format_change(forecast.bad_case_drawdown)})",
        str(forecast.independent_cases),
    )
