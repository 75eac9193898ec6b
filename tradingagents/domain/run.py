"""The stored record of an analysis, from which every report is rendered."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tradingagents.domain.decision import Briefing, Decision, Turn, Usage
from tradingagents.domain.memory import Memory

RUN_FORMAT = 1


def shorten_run_id(run_id: str) -> str:
    """Return the hexadecimal suffix of `run_id`, which has the form TICKER-DATE-SUFFIX."""
    return run_id.rpartition("-")[2]


@dataclass(frozen=True, slots=True)
class RunRecord:
    """One analysis of one ticker. The field names are the keys of `run.json`.

    Attributes:
        id: The run id, which is also the name of its directory.
        created_at: The time at which the analysis ran.
        policy: The name of the policy that decided.
        provider: The model provider, or "rules".
        settings: The settings of the run, without secrets.
        briefing: The evidence, memories and limits that the policy received.
        transcript: The turns of all roles, in order.
        decision: The final decision, after limits.
        notes: Notes on the run, other than those of the market data and the decision.
        samples: The decision of each sample, before limits.
        format_version: The version of the stored format.
    """

    id: str
    created_at: datetime
    policy: str
    provider: str
    settings: dict[str, Any]
    briefing: Briefing
    transcript: tuple[Turn, ...]
    decision: Decision
    notes: tuple[str, ...] = ()
    samples: tuple[Decision, ...] = ()
    format_version: int = RUN_FORMAT

    @property
    def short_id(self) -> str:
        """The suffix of `id`, which `runs show` accepts."""
        return shorten_run_id(self.id)

    @property
    def ticker(self) -> str:
        """The analysed ticker."""
        return self.briefing.market.ticker

    @property
    def usage(self) -> Usage:
        """The total model usage of all turns."""
        return sum((turn.usage for turn in self.transcript), Usage())

    @property
    def usage_by_role(self) -> dict[str, Usage]:
        """The total model usage of each role."""
        totals: dict[str, Usage] = {}
        for turn in self.transcript:
            totals[turn.role] = totals.get(turn.role, Usage()) + turn.usage
        return totals

    @property
    def sample_agreement(self) -> float | None:
        """The fraction of `samples` that have the decision's action, or None if there are no samples."""
        match_count = sum(sample.action == self.decision.action for sample in self.samples)
        return match_count / len(self.samples) if self.samples else None

    @property
    def all_notes(self) -> tuple[str, ...]:
        """The notes of the market data, the run and the decision, in that order."""
        return (*self.briefing.market.notes, *self.notes, *self.decision.notes)

    def is_cited(self, memory: Memory) -> bool:
        """Return whether the role that recalled `memory` cited it."""
        return memory.id in self.decision.cited.get(memory.role, ())
