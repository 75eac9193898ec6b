"""List and find saved analyses, with the outcomes of their decisions."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import list_ticker_spellings, normalize_ticker, parse_ticker
from tradingagents.domain.run import RunRecord, shorten_run_id
from tradingagents.domain.settlement import Settlement, to_recorded_decision
from tradingagents.domain.text import quote_input
from tradingagents.memory.decisions import DecisionStore
from tradingagents.runs.analysis_store import RunStore

# "unjudged" will never settle: this memory did not record the decision, or settled its date over another span.
Status = Literal["right", "wrong", "pending", "unjudged"]

_RUN_ID = re.compile(r"(?P<ticker>.+)-\d{4}-\d\d-\d\d-[0-9a-f]+")
_MAX_LISTED_MATCHES = 5


@dataclass(frozen=True)
class PastRun:
    """A `record` in `store`, the `status` of its decision, and its `settlement` if it is right or wrong."""

    record: RunRecord
    store: RunStore
    status: Status
    settlement: Settlement | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the output of `analyze --json` for this run, with its creation time and outcome."""
        created_at = self.record.created_at.isoformat()
        return self.store.serialize_record(self.record) | {
            "created_at": created_at,
            "outcome": self._serialize_outcome(),
        }

    def _serialize_outcome(self) -> dict[str, Any]:
        settlement = self.settlement
        return {
            "status": self.status,
            "horizon_days": self.record.briefing.horizon_days,
            "return": settlement and settlement.total_return,
            "excess_return": settlement and settlement.excess_return,
            "beyond_noise": settlement and settlement.beyond_noise,
            "known_at": settlement and settlement.known_at.isoformat(),
        }


@dataclass
class RunListing:
    """The latest `runs` of `total_count` matches. `problems` has the error of each unreadable record."""

    total_count: int
    runs: list[PastRun] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def _list_aliases(run_id: str) -> list[str]:
    """Return `run_id` in lower case, with each spelling of its ticker."""
    ticker = run_id.rsplit("-", 4)[0]
    return [f"{spelling}{run_id.removeprefix(ticker)}".lower() for spelling in list_ticker_spellings(ticker)]


class RunHistory:
    """The saved analyses of `application`. Reading settles no decision and calls no vendor."""

    def __init__(self, application: Application) -> None:
        self._application = application
        self.store = application.run_store

    def list_ids(self, ticker: str | None = None) -> list[str]:
        """Return the ids of all runs, or of those of `ticker`, newest first. No record is opened.

        Raises:
            InputError: `ticker` is invalid.
        """
        ticker_filter, modified_times = ticker and parse_ticker(ticker), {}
        for run_directory in self.store.directory.iterdir() if self.store.directory.is_dir() else ():
            run_id = run_directory.name
            match = _RUN_ID.fullmatch(run_id)
            if match and (not ticker_filter or normalize_ticker(match["ticker"]) == ticker_filter):
                try:
                    modified_times[run_id] = self.store.get_record_path(run_id).stat().st_mtime_ns
                except OSError:
                    continue  # a backtest, or a run that is still being written
        return sorted(modified_times, key=lambda run_id: (modified_times[run_id], run_id), reverse=True)

    def list_latest(self, count: int = 20, ticker: str | None = None) -> RunListing:
        """Return the newest `count` runs, of `ticker` if it is given. Raises InputError if `ticker` is invalid."""
        run_ids = self.list_ids(ticker)
        listing = RunListing(len(run_ids))
        for run_id in run_ids[:count]:
            try:
                listing.runs.append(self._load_run(run_id))
            except InputError as error:
                listing.problems.append(str(error))
        return listing

    def find_run(self, prefix: str | None = None) -> PastRun:
        """Return the run whose id, or else short id, starts with `prefix`. With None, return the newest.

        Raises:
            InputError: No run or several runs match, or the record is unreadable.
        """
        run_ids = self.list_ids()
        if not run_ids:
            raise InputError(
                f"There are no runs in {self.store.directory} yet. To create one: tradingagents analyze NVDA"
            )
        if prefix is None:
            return self._load_run(run_ids[0])
        query, quoted_prefix = prefix.strip().lower(), quote_input(prefix, 60)
        matches = [run_id for run_id in run_ids if any(alias.startswith(query) for alias in _list_aliases(run_id))]
        matches = matches or [run_id for run_id in run_ids if shorten_run_id(run_id).startswith(query)]
        if not matches:
            raise InputError(f"No run id starts with {quoted_prefix}. To list the ids: tradingagents runs list")
        if len(matches) > 1:
            newest_ids = "".join(f"\n  {run_id}" for run_id in matches[:_MAX_LISTED_MATCHES])
            raise InputError(
                f"{len(matches):,} run ids start with {quoted_prefix}. Use a longer prefix. The newest:{newest_ids}"
            )
        return self._load_run(matches[0])

    def _load_run(self, run_id: str) -> PastRun:
        record = self.store.load_record(run_id)
        market = replace(record.briefing.market, ticker=normalize_ticker(record.ticker))
        record = replace(record, briefing=replace(record.briefing, market=market))
        recorded = to_recorded_decision(record)
        decisions = DecisionStore(self._application.memory_database) if self._application.has_memory() else None
        if decisions is None or not decisions.has_decision(recorded.key):
            return PastRun(record, self.store, "unjudged")
        settlement = decisions.get_settlement(recorded.key)
        if settlement is None:
            return PastRun(record, self.store, "pending")
        is_same_entry = settlement.entry_date is None or settlement.recorded.is_before_open == recorded.is_before_open
        if settlement.recorded.horizon != recorded.horizon or not is_same_entry:
            return PastRun(record, self.store, "unjudged")
        # Reruns of a date share one settlement, but each is evaluated on its own action.
        settlement = replace(settlement, recorded=recorded)
        return PastRun(record, self.store, "right" if settlement.was_right else "wrong", settlement)
