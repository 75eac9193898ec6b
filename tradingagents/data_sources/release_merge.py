"""Merges several vendors' lists of earnings releases."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

from tradingagents.market_data.releases import ReleaseRecord

# Records within this span of the earliest describe one release.
_MAX_DATE_SPREAD = timedelta(days=20)


def merge_releases(estimated: Iterable[ReleaseRecord], filed: Iterable[ReleaseRecord]) -> list[ReleaseRecord]:
    """Return one record for each release, oldest first.

    Args:
        estimated: The records of vendors of estimates, the preferred one first. One without results may be a guess.
        filed: The records of releases that were filed with a regulator.
    """
    records = [(record, record.eps_actual is not None) for record in estimated] + [(record, True) for record in filed]
    groups, remaining = [], records
    while remaining:
        last_day = min(record.day for record, _ in remaining) + _MAX_DATE_SPREAD
        group = [(record, is_reported) for record, is_reported in remaining if record.day <= last_day]
        groups.append([record for record, is_reported in group if is_reported] or [record for record, _ in group])
        remaining = [(record, is_reported) for record, is_reported in remaining if record.day > last_day]
    return [_merge_group(group) for group in groups]


def _merge_group(records: Sequence[ReleaseRecord]) -> ReleaseRecord:
    # A tie goes to the later time, so that results are never known too early.
    votes = Counter(record.day for record in records)
    day = max(votes, key=lambda candidate: (votes[candidate], candidate))
    timings = {record.timing for record in records if record.day == day and record.timing}
    # Estimates and results come from one vendor, because vendors adjust earnings differently.
    preferred = next((record for record in records if record.surprise is not None), records[0])
    return replace(preferred, day=day, timing=timings.pop() if len(timings) == 1 else None)
