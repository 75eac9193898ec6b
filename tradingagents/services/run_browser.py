"""Page through saved analyses, and compare one with the previous view of its stock."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from tradingagents.domain.errors import InputError
from tradingagents.domain.market import Fact
from tradingagents.domain.run import RunRecord
from tradingagents.services.runs import PastRun, RunHistory, RunListing

PAGE_SIZE = 20


@dataclass(frozen=True)
class RunPage:
    """The `listing` of the 1-based `page`, of `page_count` pages."""

    listing: RunListing
    page: int
    page_count: int


@dataclass(frozen=True)
class ViewChanges:
    """The differences between the runs `previous` and `current` of one stock.

    Attributes:
        stances: The title, the previous stance and the current stance of each role whose stance changed.
        new_facts: The evidence of `current` that `previous` lacks and that is not older than it, newest first.
    """

    previous: RunRecord
    current: RunRecord
    stances: list[tuple[str, str, str]]
    new_facts: list[Fact]


class RunBrowser(RunHistory):
    """Selects runs by their ids, so that only the records that are shown are opened."""

    def list_page(
        self, page: int = 1, ticker: str | None = None, start: date | None = None, end: date | None = None
    ) -> RunPage:
        """Return `page`, clamped to those that exist, of the runs of `ticker` dated from `start` to `end` inclusive.

        Raises:
            InputError: `ticker` is invalid.
        """
        first, last = str(start or date.min), str(end or date.max)
        run_ids = [run_id for run_id in self.list_ids(ticker) if first <= _get_date_text(run_id) <= last]
        page_count = max(1, math.ceil(len(run_ids) / PAGE_SIZE))
        page, listing = min(max(page, 1), page_count), RunListing(len(run_ids))
        for run_id in run_ids[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]:
            try:
                listing.runs.append(self._load_run(run_id))
            except InputError as error:
                listing.problems.append(str(error))
        return RunPage(listing, page, page_count)

    def get_run(self, run_id: str) -> PastRun | None:
        """Return the run with exactly `run_id`, or None. Raises InputError if its record is unreadable."""
        return self._load_run(run_id) if run_id in self.list_ids() else None

    def compare_with_previous(self, record: RunRecord) -> ViewChanges | None:
        """Return the changes in `record` since the newest readable run of its ticker with an earlier date, if any."""
        view = record.briefing.market
        earlier_ids = [run_id for run_id in self.list_ids(record.ticker) if _get_date_text(run_id) < str(view.date)]
        for run_id in sorted(earlier_ids, key=_get_date_text, reverse=True):
            with suppress(InputError):
                return _compare_records(self.store.load_record(run_id), record)
        return None


def _get_date_text(run_id: str) -> str:
    return run_id.rpartition("-")[0][-len("YYYY-MM-DD") :]


def _get_stances(record: RunRecord) -> dict[str, str]:
    replies = {turn.title: turn.reply for turn in record.transcript if turn.reply}
    return {title: stance for title, reply in replies.items() if (stance := reply.get("stance") or reply.get("action"))}


def _compare_records(previous: RunRecord, current: RunRecord) -> ViewChanges:
    view, previous_stances = current.briefing.market, _get_stances(previous)
    stances = [
        (title, previous_stances[title], stance)
        for title, stance in _get_stances(current).items()
        if previous_stances.get(title, stance) != stance
    ]
    previous_view = previous.briefing.market
    previous_keys = {(fact.known_at, fact.title) for feed in previous_view.feeds.values() for fact in feed.items}
    new_facts = [
        fact
        for feed in view.feeds.values()
        for fact in feed.items
        if view.get_fact_date(fact) >= previous_view.date and (fact.known_at, fact.title) not in previous_keys
    ]
    return ViewChanges(previous, current, stances, sorted(new_facts, key=lambda fact: fact.known_at, reverse=True))
