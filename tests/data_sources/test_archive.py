from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.vendors import create_history, fetch_facts, parse_utc
from tradingagents.data_sources.archive import Archive, ArchivedSource, FetchResult
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact
from tradingagents.market_data.sources import IncompleteError

FACT = Fact("news", parse_utc("2024-02-10"), "Title", "First wording", "wire", url="https://example.com/1")


class ScriptedVendor:
    name, kind = "Scripted", "news"

    def __init__(self, respond):
        self.respond, self.requested_ranges = respond, []

    def get_archive_key(self, stock):
        return stock.ticker

    def fetch_facts(self, stock, start, end):
        self.requested_ranges.append((start, end))
        return self.respond(start, end)


def test_fetches_only_gaps_and_retains_first_revision(tmp_path):
    fetch_facts(ScriptedVendor(lambda *span: FetchResult([FACT], *span)), tmp_path, "2024-02-08", "2024-02-15")
    vendor = ScriptedVendor(lambda *span: FetchResult([replace(FACT, text="Edited")], *span))
    assert fetch_facts(vendor, tmp_path, "2024-02-01", "2024-02-20") == [FACT]
    assert vendor.requested_ranges == [
        (parse_utc("2024-02-15"), parse_utc("2024-02-20")),
        (parse_utc("2024-02-01"), parse_utc("2024-02-08")),
    ]


def test_distinguishes_empty_range_from_unavailable_range(tmp_path):
    vendor = ScriptedVendor(lambda start, end: FetchResult([], parse_utc("2024-02-01"), end, is_oldest=True))
    assert fetch_facts(vendor, tmp_path, "2024-02-08", "2024-02-15") == []
    with pytest.raises(UnavailableError, match="that far back"):
        fetch_facts(vendor, tmp_path, "2024-01-08", "2024-01-15")
    assert len(vendor.requested_ranges) == 1


def test_does_not_mark_future_as_covered(tmp_path):
    assert fetch_facts(ScriptedVendor(lambda *span: FetchResult([], *span)), tmp_path, "2024-02-08", "2999-01-01") == []
    with closing(Archive(tmp_path)) as archive:
        assert archive.find_gaps("Scripted:news", "NVDA", parse_utc("2998-01-01"), parse_utc("2999-01-01"))


def test_archives_pages_before_failure_and_reports_incomplete(tmp_path):
    def yield_pages(start, end):
        yield FetchResult([FACT], start, parse_utc("2024-02-11"))
        raise UnavailableError("it broke")

    with pytest.raises(IncompleteError, match="it broke") as error_info:
        fetch_facts(ScriptedVendor(yield_pages), tmp_path, "2024-02-08", "2024-02-15")
    assert error_info.value.facts == [FACT]
    vendor = ScriptedVendor(lambda *span: FetchResult([], *span))
    assert fetch_facts(vendor, tmp_path, "2024-02-08", "2024-02-15") == [FACT]
    assert vendor.requested_ranges == [(parse_utc("2024-02-11"), parse_utc("2024-02-15"))]


@given(spans=st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=5))
def test_gaps_are_complement_of_fetched_ranges(tmp_path_factory, spans):
    origin = parse_utc("2024-01-01")
    with closing(Archive(tmp_path_factory.mktemp("archive"))) as archive:
        for start_day, end_day in spans:
            archive.add_facts(
                "source", "subject", FetchResult([], origin + timedelta(start_day), origin + timedelta(end_day))
            )
        gaps = archive.find_gaps("source", "subject", origin + timedelta(3), origin + timedelta(17))
    days = [day for start_day, end_day in gaps for day in range((start_day - origin).days, (end_day - origin).days)]
    assert days == [day for day in range(3, 17) if not any(start_day <= day < end_day for start_day, end_day in spans)]


def test_range_excludes_start_and_includes_end(tmp_path):
    vendor = ScriptedVendor(lambda *span: FetchResult([FACT], *span))
    assert fetch_facts(vendor, tmp_path, "2024-02-08", "2024-02-10") == [FACT]
    assert fetch_facts(vendor, tmp_path, "2024-02-08", "2024-02-09 23:59:59") == []
    assert fetch_facts(vendor, tmp_path, "2024-02-10", "2024-02-12") == []


def fetch_provisional_facts(vendor, cache_directory, now, end="2024-02-15"):
    with closing(Archive(cache_directory)) as archive:
        source = ArchivedSource(vendor, archive, lambda: parse_utc(now), is_provisional=True)
        return source.get_facts(create_history(), parse_utc("2024-02-08"), parse_utc(end))


def test_short_reply_is_fetched_again_until_a_later_reply_adds_nothing(tmp_path):
    replies = [[], [FACT], [FACT]]
    vendor = ScriptedVendor(lambda *span: FetchResult(replies.pop(0), *span))
    times = ("2024-03-01", "2024-03-01 23:00", "2024-03-02", "2024-03-03", "2025-01-01")
    counts = [(len(fetch_provisional_facts(vendor, tmp_path, now)), len(vendor.requested_ranges)) for now in times]
    assert counts == [(0, 1), (0, 1), (1, 2), (1, 3), (1, 3)]


def test_latest_hour_is_fetched_again(tmp_path):
    vendor = ScriptedVendor(lambda *span: FetchResult([], *span))
    assert fetch_provisional_facts(vendor, tmp_path, "2024-02-10 00:10", "2024-02-10 00:10") == []
    vendor = ScriptedVendor(lambda *span: FetchResult([FACT], *span))
    assert fetch_provisional_facts(vendor, tmp_path, "2024-02-10 00:20", "2024-02-10 00:10") == [FACT]
    assert vendor.requested_ranges == [(parse_utc("2024-02-09 23:10"), parse_utc("2024-02-10 00:10"))]


def test_reach_of_short_reply_expires(tmp_path):
    vendor = ScriptedVendor(lambda start, end: FetchResult([], parse_utc("2024-02-12"), end, is_oldest=True))
    with pytest.raises(UnavailableError, match="that far back"):
        fetch_provisional_facts(vendor, tmp_path, "2024-03-01")
    assert fetch_provisional_facts(
        ScriptedVendor(lambda *span: FetchResult([FACT], *span)), tmp_path, "2024-03-02"
    ) == [FACT]
