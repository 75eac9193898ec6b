"""Look-up of the saved analyses that stand on a morning."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from tradingagents.domain.errors import InputError
from tradingagents.domain.run import RunRecord
from tradingagents.llm.providers import RULES_PROVIDER
from tradingagents.market_data.market import MarketCutoff
from tradingagents.runs.analysis_store import RunStore

_RUN_ID = re.compile(r"(?P<ticker>.+)-(?P<date>\d{4}-\d\d-\d\d)-[0-9a-f]+")


class SavedViews(NamedTuple):
    """The newest analysis at a cutoff's date and prices (`current`), and the newest one before those (`earlier`)."""

    current: RunRecord | None
    earlier: RunRecord | None


class ViewIndex:
    """The runs in `store` that are at most `max_age_days` old: those by rules if `uses_rules`, else those by models."""

    def __init__(self, store: RunStore, uses_rules: bool, max_age_days: int) -> None:
        self._store, self._uses_rules, self._max_age_days = store, uses_rules, max_age_days
        self._run_ids: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for path in store.directory.glob("*/run.json"):
            if match := _RUN_ID.fullmatch(path.parent.name):
                self._run_ids[match["ticker"]][match["date"]].append(match[0])

    def find_views(self, cutoff: MarketCutoff) -> SavedViews:
        """Return the views at `cutoff`. A run with a later date or later prices, or an unreadable one, is ignored."""
        history, current = cutoff.stock.history, None
        bar_date, run_ids = history.dates[cutoff.row], self._run_ids[history.ticker]
        for day in sorted(run_ids, reverse=True):
            if not 0 <= (cutoff.date - date.fromisoformat(day)).days <= self._max_age_days:
                continue
            for record in self._load_records(run_ids[day]):
                view = record.briefing.market
                if (view.date, view.bars[-1].day) == (cutoff.date, bar_date):
                    current = current or record
                elif view.bars[-1].day <= bar_date:
                    return SavedViews(current, record)
        return SavedViews(current, None)

    def _load_records(self, run_ids: list[str]) -> list[RunRecord]:
        records = []
        for run_id in run_ids:
            with suppress(InputError):  # the stock is then analysed again
                records.append(self._store.load_record(run_id))
        records = [record for record in records if (record.provider == RULES_PROVIDER) == self._uses_rules]
        return sorted(records, key=lambda record: record.created_at, reverse=True)
