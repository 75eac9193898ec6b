"""Parses EDGAR's filing lists, and computes when each filing became public."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

PERIODIC_FORMS = {
    "10-K": "Annual report",
    "10-Q": "Quarterly report",
    "20-F": "Annual report of a foreign issuer",
    "40-F": "Annual report of a Canadian issuer",
}
REPORT_FORMS = {*PERIODIC_FORMS, "8-K"}
INSIDER_FORM = "4"
SUCCESSION_FORMS = ("8-K12B", "8-K12G3")

_NEW_YORK = ZoneInfo("America/New_York")
_EDGAR_OPENING_TIME = time(6)
_PAGE_NAME_PATTERN = re.compile(r"CIK\d{10}-submissions-\d+\.json")
_EARNINGS_ITEM = "2.02"
_EXHIBITS_ITEM = "9.01"
_ITEM_DESCRIPTIONS = {
    "1.01": "a material agreement",
    "1.02": "the end of a material agreement",
    "1.03": "bankruptcy or receivership",
    "1.04": "a mine safety order",
    "1.05": "a material cybersecurity incident",
    "2.01": "a completed acquisition or disposal",
    "2.02": "results of operations",
    "2.03": "a new debt or other financial obligation",
    "2.04": "an event that accelerates or increases an obligation",
    "2.05": "restructuring or exit costs",
    "2.06": "a material impairment",
    "3.01": "a delisting notice, an unmet listing rule or a move of listing",
    "3.02": "an unregistered sale of shares",
    "3.03": "a change to shareholders' rights",
    "4.01": "a change of auditor",
    "4.02": "earlier statements that should no longer be relied on",
    "5.01": "a change of control",
    "5.02": "a change of directors or officers, or of their pay",
    "5.03": "a change to the charter, bylaws or fiscal year",
    "5.04": "a pause in trading under employee benefit plans",
    "5.05": "a change to or waiver of the code of ethics",
    "5.06": "the end of shell company status",
    "5.07": "the results of a shareholder vote",
    "5.08": "shareholders' nominations of directors",
    "7.01": "a disclosure under Regulation FD",
    "8.01": "other events",
    "9.01": "financial statements and exhibits",
}


@dataclass(frozen=True, slots=True)
class Filing:
    """One filing. `known_at` is its publication time, and `items` are the item numbers of an 8-K."""

    accession: str
    form: str
    filing_date: date
    known_at: datetime
    period: str
    items: tuple[str, ...]
    document: str

    @property
    def has_results_item(self) -> bool:
        """Whether this is an 8-K with item 2.02, which covers earnings, pre-announcements and delivery figures."""
        return self.form == "8-K" and _EARNINGS_ITEM in self.items

    def format_title(self, is_release: bool) -> str:
        """Return the kind of report, which is an earnings release if `is_release`, and its filing date."""
        name = "Earnings release" if is_release else PERIODIC_FORMS.get(self.form, "Current report")
        return f"{name}, filed {self.filing_date}"

    def format_summary(self) -> str:
        """Return a sentence with the report's period or items, or an empty string if it has neither."""
        if self.form in PERIODIC_FORMS:
            return f"For the period to {self.period}." if self.period else ""
        # Nearly every 8-K has exhibits, so they are listed only if there is no other item.
        items = [item for item in self.items if item != _EXHIBITS_ITEM] or self.items
        return f"Reports {'; '.join(_ITEM_DESCRIPTIONS.get(item, f'item {item}') for item in items)}." if items else ""


@dataclass(frozen=True, slots=True)
class SubmissionsPage:
    """A file of older filings, dated from `first_date` to `last_date` inclusive."""

    name: str
    first_date: date
    last_date: date


@dataclass(frozen=True, slots=True)
class Submissions:
    """A company's recent filings, the pages that list its older ones, and its SIC industry, if it has one."""

    recent_filings: list[Filing]
    older_pages: list[SubmissionsPage]
    sic_code: str
    sic_description: str


def compute_publication_time(filing_date: date, acceptance_time: str | None = None) -> datetime:
    """Return the UTC time by which a filing was public: never early, and at most 5 hours late given `acceptance_time`.

    Args:
        filing_date: The official date. A filing accepted after 17:30 is dated, and published on, the next business day.
        acceptance_time: EDGAR's `acceptanceDateTime`. It always ends in Z, but is UTC for some filings and New York
            time for others, even in one list. It is read as New York time, the later instant.
    """
    accepted_at = datetime.fromisoformat(acceptance_time).replace(tzinfo=_NEW_YORK) if acceptance_time else None
    # Old filings have no time of day, which appears as midnight in UTC or in New York.
    if accepted_at is None or (accepted_at.date() <= filing_date and accepted_at.time() in (time(0), time(4), time(5))):
        return datetime.combine(filing_date + timedelta(days=1), time(), _NEW_YORK).astimezone(UTC)
    return max(accepted_at, datetime.combine(filing_date, _EDGAR_OPENING_TIME, _NEW_YORK)).astimezone(UTC)


def parse_submissions(body: Any) -> Submissions:
    """Parse the JSON `body` of the submissions endpoint. Call it within `translate_parse_errors`."""
    older_pages = [
        SubmissionsPage(page["name"], date.fromisoformat(page["filingFrom"]), date.fromisoformat(page["filingTo"]))
        for page in body["filings"].get("files", [])
    ]
    if not all(_PAGE_NAME_PATTERN.fullmatch(page.name) for page in older_pages):
        raise ValueError("A submissions page has an invalid name.")
    sic_code, sic_description = (str(body.get(key) or "") for key in ("sic", "sicDescription"))
    return Submissions(parse_filings(body["filings"]["recent"]), older_pages, sic_code, sic_description)


def parse_filings(columns: Any) -> list[Filing]:
    """Return the reports, succession notices and Form 4 filings in the column-oriented table `columns`.

    Other forms are skipped, because a bank can list tens of thousands of prospectuses.
    """
    required_columns = [columns[name] for name in ("accessionNumber", "form", "filingDate")]
    empty_column = [""] * len(required_columns[0])
    optional_columns = [
        columns.get(name, empty_column) for name in ("acceptanceDateTime", "reportDate", "items", "primaryDocument")
    ]
    filings = []
    for accession, form, date_text, acceptance_time, period, items, document in zip(
        *required_columns, *optional_columns, strict=True
    ):
        if form in REPORT_FORMS or form in SUCCESSION_FORMS or form == INSIDER_FORM:
            filing_date = date.fromisoformat(date_text)
            item_numbers = tuple((items or "").replace(",", " ").split())
            known_at = compute_publication_time(filing_date, acceptance_time)
            filings.append(
                Filing(accession.strip(), form, filing_date, known_at, period, item_numbers, (document or "").strip())
            )
    return filings
