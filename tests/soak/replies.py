"""Checks that a reply is requested again only if it was in flight at a kill."""

import re
from collections import Counter

from tests.soak.harness import MAX_CONCURRENT_CALLS
from tests.soak.process import require
from tests.soak.snapshot import fetch_rows


def read_cached_digests(home):
    """Return the prompt digests of the replies of `reply_by_prompt_digest` that are cached in `home`."""
    path = home / "cache/replies.sqlite"
    entries = fetch_rows(path, "SELECT entry FROM replies") if path.exists() else []
    return {re.search(r"Case ([0-9a-f]{16})", entry)[1] for (entry,) in entries}


def count_lost_calls(calls, cached_digests):
    """Return how many of a killed process's `calls` are not in `cached_digests`. Raises SoakError if too many."""
    lost_count = sum(digest not in cached_digests for _, digest in calls)
    require(lost_count <= MAX_CONCURRENT_CALLS, f"{lost_count} of {len(calls)} replies were not cached")
    return lost_count


def require_same_calls(calls, expected_calls, lost_count):
    """Raise SoakError unless `calls` are `expected_calls`, of which exactly `lost_count` were repeated."""
    differing_roles = Counter(role for role, _ in set(calls) ^ set(expected_calls))
    require(not differing_roles, f"These prompts differ from an uninterrupted run's: {dict(differing_roles)}")
    repeat_count = len(calls) - len(expected_calls)
    require(repeat_count == lost_count, f"{repeat_count} calls were repeated, and {lost_count} were in flight")
