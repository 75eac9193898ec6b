"""Settle decisions, and store what the roles learn from them."""

import math
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from tradingagents.agents.reflector import RoleReflector
from tradingagents.agents.roles import get_required_feeds
from tradingagents.application import Application
from tradingagents.domain.errors import InputError, ModelError
from tradingagents.domain.inputs import DateLike, end_of_day, parse_date
from tradingagents.domain.run import RunRecord
from tradingagents.domain.settlement import Settlement, to_recorded_decision
from tradingagents.domain.text import quote_input
from tradingagents.learning.reflection import SettlementResult, Settler
from tradingagents.llm.providers import RULES_PROVIDER
from tradingagents.market_data.calendar import get_exchange
from tradingagents.run_context import RunContext

_MAX_RETURN = 10


@dataclass(frozen=True)
class ReflectionResult:
    """The decisions that `settled`, and the number that are still pending."""

    settled: SettlementResult
    pending_count: int

    def to_json(self) -> dict[str, Any]:
        """Return the output of `reflect --json`."""
        return {
            "settled": len(self.settled.settlements),
            "pending": self.pending_count,
            "extended_reflections": self.settled.reviews,
            "decisions": [
                {
                    "ticker": settlement.recorded.ticker,
                    "date": settlement.recorded.date.isoformat(),
                    "action": settlement.recorded.decision.action,
                    "entry_date": settlement.entry_date and settlement.entry_date.isoformat(),
                    "entry_gap": settlement.entry_gap,
                    "return": settlement.total_return,
                    "excess_return": settlement.excess_return,
                    "beyond_noise": settlement.beyond_noise,
                    "right": settlement.was_right,
                }
                for settlement in self.settled.settlements
            ],
            "usage": asdict(self.settled.usage),
            "problems": self.settled.problems,
        }


def settle_due_decisions(
    application: Application, context: RunContext, as_of: DateLike | None = None
) -> ReflectionResult:
    """Settle every decision whose horizon had passed by the end of `as_of`, by default now.

    With no model set up, decisions of the `rules` policy settle by rule.

    Raises:
        InputError: `memory_dir` holds no memory, or a model's decision is pending and no model is set up.
    """
    application.check_memory_directory()
    now = context.clock()
    until = now if as_of is None else min(now, end_of_day(parse_date(as_of)))
    settled = _create_settler(application, context).settle_due(until)
    return ReflectionResult(settled, application.memory.decisions.count_by_status()["pending"])


def settle_with_return(
    application: Application, context: RunContext, record: RunRecord, realized_return: float
) -> None:
    """Settle the decision in `record` with the caller's figure, dated at the end of its horizon.

    Args:
        application: The memory.
        context: The job that pays for the reflection.
        record: The run to settle.
        realized_return: The return of following the decision, as a fraction: the stock's fall after a SELL, and
            otherwise its return. The stock's return must be in (-1, 10].

    Raises:
        InputError: `realized_return` is out of range.
        ModelError: The reflection failed.
    """
    recorded = to_recorded_decision(record)
    stock_return = float(realized_return) * (-1 if recorded.decision.action == "SELL" else 1)
    if not math.isfinite(stock_return) or not -1 < stock_return <= _MAX_RETURN:
        raise InputError(f"The return is a fraction, such as 0.15 for 15%, not {quote_input(realized_return)}.")
    exchange = get_exchange(recorded.ticker)
    end_day = exchange.find_session(recorded.date + timedelta(days=recorded.horizon), 1)
    settlement = Settlement(recorded, exchange.get_close_time(end_day), stock_return, None, None)
    if problems := _create_settler(application, context).settle_with_outcome(settlement).problems:
        raise ModelError(problems[0])


def _create_settler(application: Application, context: RunContext) -> Settler:
    settings = context.settings
    try:
        models = application.create_models(context)
    except InputError:
        if any(decision.policy != RULES_PROVIDER for decision in application.memory.decisions.list_unsettled()):
            raise
        settings = settings.with_rules_provider()
        models = application.create_models(context, settings)
    application.memory.check_index()
    reflector, calls_models = RoleReflector(models, settings), models.provider != RULES_PROVIDER
    return Settler(application.market, application.memory, reflector, calls_models, get_required_feeds(settings))
