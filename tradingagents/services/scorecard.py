"""Score the user's own settled decisions."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tradingagents.application import Application
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.inputs import DateLike, parse_choice, parse_date
from tradingagents.domain.scorecard import Scorecard
from tradingagents.domain.settlement import RecordedDecision, Settlement
from tradingagents.evaluation.scorecard import score_decisions, score_groups
from tradingagents.infrastructure.storage import write_text
from tradingagents.learning.holding_period import compute_settlement
from tradingagents.memory.decisions import DecisionStore
from tradingagents.policies.registry import POLICY_FACTORIES
from tradingagents.reports.scorecard_page import render_scorecard_page


@dataclass(frozen=True)
class ScorecardResult:
    """The `scorecard`, and the path of its report, which is None if no decision has settled."""

    scorecard: Scorecard
    report_path: Path | None

    def to_json(self) -> dict[str, Any]:
        """Return the output of `scorecard --json`."""
        fields: dict[str, Any] = TypeAdapter(Scorecard).dump_python(self.scorecard, mode="json")
        for group in fields["groups"]:
            group |= group.pop("scores")
        return {**fields.pop("total"), **fields, "report": self.report_path and str(self.report_path)}


def build_scorecard(
    application: Application, policy: str | None = None, since: DateLike | None = None
) -> ScorecardResult:
    """Score the settled decisions of `policy` that are dated `since` or later, and save a report. None selects all.

    No decision is settled and no model is called. Prices are read only to measure format 1 settlements again.

    Raises:
        InputError: `policy` or `since` is invalid, or `memory_dir` is set and holds no memory.
    """
    first_date = None if since is None else parse_date(since)
    with application.use_existing_memory() as reader:
        store = DecisionStore(reader.memory_database)
        stored, pending = store.list_settlements(), store.list_unsettled()
    if policy is not None:
        recorded_policies = {recorded.policy for recorded in (*pending, *(item.recorded for item in stored))}
        policy = parse_choice(policy, sorted({*POLICY_FACTORIES, *recorded_policies}), "policy")

    def is_selected(recorded: RecordedDecision) -> bool:
        return policy in (None, recorded.policy) and recorded.date >= (first_date or date.min)

    settlements, notes = _remove_entry_gaps(application, [item for item in stored if is_selected(item.recorded)])
    if supplied_count := sum(settlement.entry_date is None for settlement in settlements):
        notes.append(f"Settled with your own figure, and so without excess return or coverage: {supplied_count:,}.")
    total, pending_count = score_decisions(settlements), sum(map(is_selected, pending))
    scorecard = Scorecard(policy, first_date, total, score_groups(settlements), pending_count, tuple(notes))
    if not settlements:
        return ScorecardResult(scorecard, None)
    directory = application.settings.results_path / scorecard.id
    result = ScorecardResult(scorecard, directory / "report.html")
    fields = {key: value for key, value in result.to_json().items() if key != "report"}
    write_text(directory / "scorecard.json", json.dumps(fields, indent=1))
    write_text(directory / "report.html", render_scorecard_page(scorecard))
    return result


def _remove_entry_gaps(application: Application, stored: Sequence[Settlement]) -> tuple[list[Settlement], list[str]]:
    """Return `stored` with each format 1 settlement measured from its entry, or else omitted, and notes on those."""
    settlements, remeasured_count, errors = [], 0, {}
    for settlement in stored:
        recorded = settlement.recorded
        if not settlement.includes_entry_gap:
            settlements.append(settlement)
            continue
        try:
            if remeasured := compute_settlement(application.market, recorded, application.clock()):
                settlements.append(remeasured)
                remeasured_count += 1
            else:
                errors[recorded.ticker] = f"its prices do not cover the holding period after {recorded.date}."
        except (InputError, UnavailableError) as error:
            errors[recorded.ticker] = str(error)
    notes = []
    if remeasured_count:
        notes.append(
            "Settled from the close by an earlier version, and measured again from the next open: "
            f"{remeasured_count:,}. They have no recorded model, base rate or range."
        )
    if errors:
        notes.append(
            "Settled from the close by an earlier version, and left out because they cannot be measured again: "
            f"{len(stored) - len(settlements):,}."
        )
    return settlements, notes + [f"{ticker}: {error}" for ticker, error in errors.items()]
