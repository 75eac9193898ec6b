"""Paging through saved runs."""

from dataclasses import replace
from datetime import date

from tradingagents.services.analysis import analyze_tickers
from tradingagents.services.run_browser import RunBrowser


def test_pages_cover_each_run_once_and_report_an_unreadable_record(application):
    record = analyze_tickers(application, application.create_context(), "NVDA", "2024-02-15").records[0]
    run_ids = {f"NVDA-2024-01-{day:02}-abc" for day in range(1, 25)}
    for run_id in run_ids:
        application.run_store.save_record(replace(record, id=run_id), {})
    browser = RunBrowser(application)

    pages = [browser.list_page(page, "nvda", end=date(2024, 1, 31)) for page in (1, 99)]
    assert [(page.page, page.page_count, len(page.listing.runs)) for page in pages] == [(1, 2, 20), (2, 2, 4)]
    assert {run.record.id for page in pages for run in page.listing.runs} == run_ids
    assert browser.list_page(ticker="AMD").listing.total_count == 0

    application.run_store.get_record_path("NVDA-2024-01-24-abc").write_text("{")
    listing = browser.list_page(start=date(2024, 1, 24)).listing
    assert ([run.record.id for run in listing.runs], len(listing.problems)) == ([record.id], 1)
    assert browser.compare_with_previous(record).previous.id == "NVDA-2024-01-23-abc"
