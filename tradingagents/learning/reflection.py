"""Settles decisions whose horizon has passed, and stores each role's reflections and reviews."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Protocol

from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError, ModelError, ModelSetupError, TradingAgentsError, UnavailableError
from tradingagents.domain.market import FactKind
from tradingagents.domain.memory import Note, normalize_memory_id
from tradingagents.domain.settlement import Settlement
from tradingagents.domain.text import compute_digest, quote_input
from tradingagents.infrastructure import concurrency
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.learning.holding_period import compute_settlement, fetch_holding_events
from tradingagents.market_data.market import Market
from tradingagents.memory.bank import MemoryBank
from tradingagents.memory.notes import Feedback

# The number of settlements of one policy in each review.
REVIEW_INTERVAL = 5


@dataclass(frozen=True)
class Reflections:
    """One text for each role in `by_role`, and the model `usage` that produced them."""

    by_role: Mapping[str, str]
    usage: Usage = field(default_factory=Usage)


class Reflector(Protocol):
    """Writes one text for each of the five roles."""

    def write_reflections(self, settlement: Settlement) -> Reflections:
        """Return the reflections on `settlement`. Raises ModelError if the model call fails."""

    def write_review(self, settlements: Sequence[Settlement]) -> Reflections:
        """Return the review of `settlements`, given oldest first. Raises ModelError if the model call fails."""


@dataclass
class SettlementResult:
    """The result of one call to a Settler.

    Attributes:
        settlements: The settlements that this call stored.
        reviews: The number of reviews that it stored.
        problems: One message for each failure. A valid decision or a review that failed is retried by the next call.
        usage: The model usage of the reflections and reviews.
    """

    settlements: list[Settlement] = field(default_factory=list)
    reviews: int = 0
    problems: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


class Settler:
    """Settles decisions. Jobs can run concurrently: the first to commit a settlement or a review stores it.

    No lock is held during a model call. The reply cache sends identical concurrent requests once.

    Args:
        market: Provides the prices.
        bank: The decisions, and the destination of settlements, feedback and notes.
        reflector: Writes the reflections and reviews.
        calls_models: Whether `reflector` calls a model. If so, it runs in threads and receives the holding
            period's events.
        feeds: The kinds of fact that the policy may read.
    """

    def __init__(
        self,
        market: Market,
        bank: MemoryBank,
        reflector: Reflector,
        calls_models: bool,
        feeds: Collection[FactKind] = (),
    ) -> None:
        self._calls_models = calls_models
        self._feeds = feeds
        self._market = market
        self._bank = bank
        self._reflector = reflector

    def settle_due(self, now: datetime) -> SettlementResult:
        """Settle the decisions whose outcome is known at `now`, write the reviews that are due, and return both.

        Raises:
            ModelSetupError: The model cannot be used at all. Other model errors are returned as `problems`.
        """
        result = SettlementResult()
        result.problems += [
            f"The decision {quote_input(key)} has invalid values, so it will not be settled."
            for key in self._bank.decisions.dequeue_invalid()
        ]
        settlements = []
        for recorded in self._bank.decisions.list_unsettled():
            try:
                if settlement := compute_settlement(self._market, recorded, now):
                    settlements.append(settlement)
            except (InputError, UnavailableError) as error:
                result.problems.append(f"{recorded.ticker} on {recorded.date} cannot settle yet: {error}")
        self._process_settlements(settlements, now, result)
        return result

    def settle_with_outcome(self, settlement: Settlement) -> SettlementResult:
        """Store the caller's `settlement`, unless its decision is settled. Returns and raises as `settle_due`."""
        result = SettlementResult()
        if self._bank.decisions.get_settlement(settlement.recorded.key) is None:
            self._process_settlements([settlement], settlement.known_at, result)
        return result

    def _write_reflections(self, settlement: Settlement) -> Reflections:
        if self._calls_models:
            settlement = replace(settlement, events=fetch_holding_events(self._market, settlement, self._feeds))
        return self._reflector.write_reflections(settlement)

    def _process_settlements(self, settlements: list[Settlement], now: datetime, result: SettlementResult) -> None:
        settlements.sort(key=lambda settlement: (settlement.known_at, settlement.recorded.key))
        reflected = self._request_reflections(self._write_reflections, settlements, result)
        notes = self._store_settlements(reflected, result)
        groups = self._list_review_groups(now)
        for group, reflections in self._request_reflections(self._reflector.write_review, groups, result):
            notes += self._store_review(group, reflections, result)
        self._bank.index_notes(notes)

    def _store_settlements(
        self, reflected: Sequence[tuple[Settlement, Reflections]], result: SettlementResult
    ) -> list[Note]:
        notes: list[Note] = []
        with self._bank.database.transaction():
            for settlement, reflections in reflected:
                if self._bank.decisions.add_settlement(settlement):
                    self._bank.notes.add_feedback(_build_feedback(settlement))
                    notes += _build_reflection_notes(settlement, reflections)
                    result.settlements.append(settlement)
            self._bank.notes.add_notes(notes)
        return notes

    def _store_review(
        self, group: Sequence[Settlement], reflections: Reflections, result: SettlementResult
    ) -> list[Note]:
        keys = [settlement.recorded.key for settlement in group]
        with self._bank.database.transaction():
            # During the model call, another job may have reviewed this group or one that overlaps it.
            if not self._bank.decisions.are_unreviewed(keys):
                return []
            notes = _build_review_notes(group, reflections)
            self._bank.notes.add_notes(notes)
            self._bank.decisions.mark_reviewed(keys)
        result.reviews += 1
        return notes

    def _list_review_groups(self, now: datetime) -> list[list[Settlement]]:
        settlements_by_policy = defaultdict(list)
        for settlement in self._bank.decisions.list_unreviewed():
            if settlement.known_at <= now:
                settlements_by_policy[settlement.recorded.policy].append(settlement)
        return [
            settlements[start : start + REVIEW_INTERVAL]
            for settlements in settlements_by_policy.values()
            for start in range(0, len(settlements) - REVIEW_INTERVAL + 1, REVIEW_INTERVAL)
        ]

    def _request_reflections[T](
        self, write_texts: Callable[[T], Reflections], subjects: Sequence[T], result: SettlementResult
    ) -> list[tuple[T, Reflections]]:
        errors: dict[int, TradingAgentsError] = {}
        replies = concurrency.run_tasks(
            {index: partial(write_texts, subject) for index, subject in enumerate(subjects)}, errors, self._calls_models
        )
        for index, error in errors.items():
            if not isinstance(error, ModelError) or isinstance(error, ModelSetupError):
                raise error
            subject = subjects[index]
            label = (
                f"reflection on {subject.recorded.ticker}, {subject.recorded.date},"
                if isinstance(subject, Settlement)
                else "review"
            )
            result.problems.append(f"The {label} was put off: {error}")
        result.usage = sum((reflections.usage for reflections in replies.values()), result.usage)
        return [(subjects[index], reflections) for index, reflections in replies.items()]


def _build_feedback(settlement: Settlement) -> list[Feedback]:
    recorded, known_at = settlement.recorded, to_seconds(settlement.known_at)
    return [
        Feedback(role, normalize_memory_id(memory_id), recorded.key, known_at, 1 if settlement.was_right else -1)
        for role, cited_ids in recorded.decision.cited.items()
        for memory_id in cited_ids
    ]


def _build_reflection_notes(settlement: Settlement, reflections: Reflections) -> list[Note]:
    recorded = settlement.recorded
    return [
        Note(
            id=f"reflection:{compute_digest(recorded.key, role)}",
            role=role,
            kind="reflection",
            layer="shallow",
            situation=recorded.situation,
            text=f"{settlement.summary} {text}",
            ticker=recorded.ticker,
            date=recorded.date,
            known_at=settlement.known_at,
            visible_at=settlement.known_at,
        )
        for role, text in reflections.by_role.items()
    ]


def _build_review_notes(group: Sequence[Settlement], reflections: Reflections) -> list[Note]:
    latest = group[-1]
    right_count = sum(settlement.was_right for settlement in group)
    return [
        Note(
            id=f"review:{compute_digest(*(settlement.recorded.key for settlement in group), role)}",
            role=role,
            kind="review",
            layer="deep",
            situation=latest.recorded.situation,
            text=f"{right_count} of {len(group)} decisions were right. {text}",
            date=latest.known_at.date(),
            known_at=latest.known_at,
            visible_at=latest.known_at,
        )
        for role, text in reflections.by_role.items()
    ]
