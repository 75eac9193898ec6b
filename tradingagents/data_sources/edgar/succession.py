"""Links a company that a reorganisation gave a new CIK to its earlier one. EDGAR has no field for the link."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from datetime import date

from tradingagents.data_sources.edgar.filings import PERIODIC_FORMS, SUCCESSION_FORMS, Submissions

_MAX_CANDIDATES = 3


@dataclass(frozen=True, slots=True)
class Predecessor:
    """The company `cik`, whose filings before `succession_date` belong to its successor's ticker."""

    cik: int
    succession_date: date


# By the successor's CIK: Alphabet, Disney, BlackRock and ExxonMobil. Inference needs the succession notice among the
# recent filings, and a filing that the predecessor submitted without an agent.
KNOWN_PREDECESSORS = {
    1652044: Predecessor(1288776, date(2015, 10, 2)),
    1744489: Predecessor(1001039, date(2019, 3, 20)),
    2012383: Predecessor(1364742, date(2024, 10, 1)),
    2115436: Predecessor(34088, date(2026, 7, 1)),
}


def list_candidates(submissions: Submissions, listed_ciks: Container[int]) -> list[Predecessor]:
    """Return the submitters of a successor's `submissions` that are not in `listed_ciks`, most frequent first.

    An accession number starts with its submitter's CIK. A company is a successor if it filed a succession notice
    before any periodic report.
    """
    filings = submissions.recent_filings
    day = min((filing.filing_date for filing in filings if filing.form in SUCCESSION_FORMS), default=None)
    if day is None or _has_report_before(submissions, day):
        return []
    prefixes = Counter(filing.accession.partition("-")[0] for filing in filings)
    ciks = [int(prefix) for prefix, _ in prefixes.most_common() if prefix.isdecimal()]
    return [Predecessor(cik, day) for cik in ciks if cik not in listed_ciks][:_MAX_CANDIDATES]


def is_predecessor(candidate: Submissions, successor: Submissions, succession_date: date) -> bool:
    """Return whether `candidate` reported before `succession_date` in the industry of `successor`, as no agent does."""
    return candidate.sic_code == successor.sic_code != "" and _has_report_before(candidate, succession_date)


def _has_report_before(submissions: Submissions, day: date) -> bool:
    return any(filing.form in PERIODIC_FORMS and filing.filing_date < day for filing in submissions.recent_filings)
