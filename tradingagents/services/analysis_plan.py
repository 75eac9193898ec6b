"""Validate an analysis request before the slow imports, and list the turns that it will run."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from tradingagents.domain.inputs import DateLike, parse_date, parse_tickers
from tradingagents.llm.providers import RULES_PROVIDER, resolve_model_spec
from tradingagents.settings import Settings


@dataclass(frozen=True)
class AnalysisPlan:
    """A validated analysis request.

    Attributes:
        tickers: The tickers, in canonical form.
        day: The analysis date, or None for today.
        role_titles: The role's title for each turn of one ticker and one sample, in execution order.
        calls_models: Whether any role is answered by a language model.
    """

    tickers: list[str]
    day: date | None
    role_titles: list[str]
    calls_models: bool


def plan_analysis(settings: Settings, tickers: str | Iterable[str], day: DateLike | None = None) -> AnalysisPlan:
    """Return the plan for analysing `tickers` on `day` with `settings`. No store, vendor or model is opened.

    Raises:
        InputError: A ticker, `day` or the model settings are invalid.
    """
    symbols, parsed_day = parse_tickers(tickers), None if day is None else parse_date(day)
    providers = {resolve_model_spec(settings, "deep").provider, resolve_model_spec(settings, "quick").provider}
    from tradingagents.agents.roles import build_schedule

    role_titles = [role.title for step in build_schedule(settings) for role in step.roles]
    return AnalysisPlan(symbols, parsed_day, role_titles, calls_models=providers != {RULES_PROVIDER})
