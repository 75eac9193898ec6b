"""Analyses from Python."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tradingagents.api.base import ApplicationClient, ConfigOrApplication
from tradingagents.api.state_dict import build_state_dict
from tradingagents.domain.decision import Action
from tradingagents.domain.errors import InputError
from tradingagents.domain.events import Event, EventListener, RoleFinished, ignore_event
from tradingagents.domain.inputs import DateLike, parse_ticker
from tradingagents.domain.run import RunRecord
from tradingagents.learning.reflection import SettlementResult
from tradingagents.reports.formatting import format_turn
from tradingagents.services.analysis import AnalysisResult, analyze_tickers, check_analysis_setup
from tradingagents.services.reflection import settle_due_decisions, settle_with_return
from tradingagents.settings import RunOptions


class TradingAgentsGraph(ApplicationClient):
    """Runs analyses and reflections. All its calls are one job, with one budget and one `context`.

    Args:
        selected_analysts: Overrides the `analysts` setting.
        debug: Whether each role's reply is written to stderr as it arrives.
        config: Settings, overrides of them, or an application to share.
        listener: Receives the job's events, in place of the `debug` output.

    Raises:
        InputError: A setting is invalid, or no model is set up.
    """

    def __init__(
        self,
        selected_analysts: Sequence[str] | None = None,
        debug: bool = False,
        config: ConfigOrApplication = None,
        *,
        listener: EventListener | None = None,
    ) -> None:
        super().__init__(config)
        listener = listener or (_print_turn if debug else ignore_event)
        self.context = self.application.create_context(RunOptions(analysts=selected_analysts), listener)
        self.settings = self.context.settings
        check_analysis_setup(self.application, self.context)
        self._last_record: RunRecord | None = None

    def analyze(
        self, tickers: str | Iterable[str], date: DateLike | None = None, execute: bool = False
    ) -> AnalysisResult:
        """Analyse `tickers` together at the close of `date`, by default today, and save each run.

        With `execute`, paper orders are placed.

        Returns:
            The `records`, and the `failures` by ticker.
        """
        self.context.options = replace(self.context.options, execute=execute)
        result = analyze_tickers(self.application, self.context, tickers, date)
        self._last_record = result.records[-1] if result.records else None
        return result

    def propagate(self, company_name: str, trade_date: DateLike | None = None) -> tuple[dict[str, Any], Action]:
        """Analyse the ticker `company_name` at the close of `trade_date`, and return the state and the action.

        Raises:
            TradingAgentsError: The analysis failed. A failure is never a HOLD.
        """
        result = self.analyze([parse_ticker(company_name)], trade_date)
        for error in result.failures.values():
            raise error
        (record,) = result.records
        return build_state_dict(record), record.decision.action

    def reflect(self, as_of: DateLike | None = None) -> SettlementResult:
        """Settle and return the decisions whose horizon had passed by `as_of`. Each analysis does this first."""
        return settle_due_decisions(self.application, self.context, as_of).settled

    def reflect_and_remember(self, returns_losses: float) -> None:
        """Settle the last decision with the caller's figure, dated at the end of its horizon.

        Args:
            returns_losses: The return of following the decision, as a fraction: the stock's fall after a SELL,
                and otherwise its return.

        Raises:
            InputError: There is no decision yet, or the stock's return is not in (-1, 10].
            ModelError: The reflection failed.
        """
        if self._last_record is None:
            raise InputError("There is no decision to reflect on. Call propagate first.")
        settle_with_return(self.application, self.context, self._last_record, returns_losses)


def _print_turn(event: Event) -> None:
    if isinstance(event, RoleFinished):
        sys.stderr.write(f"--- {event.ticker}: {event.turn.title}\n{format_turn(event.turn)}\n")
