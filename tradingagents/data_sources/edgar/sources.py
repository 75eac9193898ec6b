"""SEC EDGAR: filing dates, statements as first filed, and insiders' trades."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter
from urllib.parse import quote

from tradingagents.data_sources.archive import Archive, ArchivedSource, FetchResult
from tradingagents.data_sources.edgar.client import (
    VENDOR_NAME,
    EdgarClient,
    FilingIndex,
    build_filing_url,
    translate_parse_errors,
)
from tradingagents.data_sources.edgar.context import MAX_REPORT_DELAY, list_unclassified_filings, select_release_filings
from tradingagents.data_sources.edgar.exhibits import extract_release_text, find_release_document
from tradingagents.data_sources.edgar.filings import (
    INSIDER_FORM,
    PERIODIC_FORMS,
    REPORT_FORMS,
    Filing,
    compute_publication_time,
)
from tradingagents.data_sources.edgar.form4 import parse_form4
from tradingagents.data_sources.edgar.statements import build_statements
from tradingagents.data_sources.edgar.xbrl import FLOW_TAGS, XbrlEntry
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.domain.market import Fact, FactKind
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.sources import FactSource, IncompleteError
from tradingagents.market_data.statement import Statement, format_compact

MAX_INSIDER_FORMS = 30

# Part of every archive key. Increment it when the same download gives other facts, so that they are fetched again.
_PARSER_VERSION = 2
_VERSION_1_FORM4_SOURCE = f"{VENDOR_NAME}:form4"
_SECOND = timedelta(seconds=1)
# An item 2.02 filing is compared with the release of a year before.
_RELEASE_HISTORY_SPAN = timedelta(days=400)
_LAGGING_FACTS_TTL = timedelta(minutes=5)
# A document that is still missing this long after its filing was withdrawn.
_MAX_POSTING_DELAY = timedelta(days=3)
_HEADERS_SUFFIX = "-index-headers.html"


def create_edgar_sources(client: EdgarClient, archive: Archive) -> list[FactSource]:
    """Return the sources of filings, statements and insider trades, which share `client` and `archive`."""
    return [
        _ReportSource(_ReportVendor(client), archive),
        _StatementSource(_StatementVendor(client), archive),
        _InsiderSource(_InsiderFormVendor(client), archive),
    ]


@dataclass
class _EdgarVendor:
    """A fetch returns every final fact in the download, so the next one picks up filings that were posted late."""

    client: EdgarClient
    name = VENDOR_NAME

    def get_archive_key(self, stock: PriceHistory) -> str:
        return f"{list_ticker_spellings(stock.ticker)[0]}:{_PARSER_VERSION}"


class _ReportVendor(_EdgarVendor):
    kind: FactKind = "filing"

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> FetchResult:
        return self.fetch_reports(stock, start, end)[0]

    def fetch_reports(self, stock: PriceHistory, start: datetime, end: datetime) -> tuple[FetchResult, list[Fact]]:
        """Return the facts to archive, and those in (start, end] whose form a later filing can change."""
        history_start = min(start, end - _RELEASE_HISTORY_SPAN)
        index = self.client.fetch_filing_index(stock, history_start, end, MAX_REPORT_DELAY)
        with translate_parse_errors("a list of filings"):
            releases = set(select_release_filings(index.filings))
        unclassified = list_unclassified_filings(index.filings, datetime.now(UTC).date())
        facts = [
            _build_report_fact(filing, index, filing in releases)
            for filing in index.filings
            if filing.form in REPORT_FORMS
            and filing not in unclassified
            # Outside the range, the report that classifies it may be on a page that was not fetched.
            and (not filing.has_results_item or history_start < filing.known_at <= index.complete_until)
        ]
        provisional_facts = [
            _build_report_fact(filing, index, filing in releases)
            for filing in unclassified
            if start < filing.known_at <= end
        ]
        return FetchResult(facts, start, _get_coverage_end(index.complete_until, unclassified)), provisional_facts


def _build_report_fact(filing: Filing, index: FilingIndex, is_release: bool) -> Fact:
    url = build_filing_url(index.get_cik(filing.filing_date), filing.accession)
    if filing.has_results_item:
        url += quote(f"{filing.accession}{_HEADERS_SUFFIX}")
    form = "EARNINGS" if is_release else filing.form
    return Fact(
        "filing", filing.known_at, filing.format_title(is_release), filing.format_summary(), VENDOR_NAME, form, url
    )


def _get_coverage_end(complete_until: datetime, pending_filings: Sequence[Filing]) -> datetime:
    return min([complete_until, *(filing.known_at - _SECOND for filing in pending_filings)])


class _StatementVendor(_EdgarVendor):
    kind: FactKind = "statement"

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> FetchResult:
        index = self.client.fetch_filing_index(stock, start, end)
        entries, downloaded_at = self.client.fetch_xbrl_entries(index, end)
        if _list_lagging_reports(index, entries, start):
            entries, downloaded_at = self.client.fetch_xbrl_entries(index, datetime.now(UTC) - _LAGGING_FACTS_TTL)
        complete_until = min(index.complete_until, downloaded_at)
        publication_times = {filing.accession: filing.known_at for filing in index.filings}
        facts = []
        with translate_parse_errors("financial statements"):
            if not (statements := build_statements(entries)):
                raise UnavailableError("the SEC has no machine-readable statements for this filer")
            for accession, statement in statements.items():
                known_at = publication_times.get(accession) or compute_publication_time(statement.filing_date)
                # Outside the range, the time of acceptance may be on a page that was not fetched.
                if accession in publication_times or start < known_at <= complete_until:
                    url = build_filing_url(index.get_cik(statement.filing_date), accession)
                    facts.append(_build_statement_fact(statement, known_at, url))
        return FetchResult(
            facts, start, _get_coverage_end(complete_until, _list_lagging_reports(index, entries, start))
        )


def _list_lagging_reports(index: FilingIndex, entries: Sequence[XbrlEntry], start: datetime) -> list[Filing]:
    """Return the periodic reports after `start` that are newer than every report with amounts in `entries`."""
    latest_date = max(
        (entry.filing_date for entry in entries if entry.form in PERIODIC_FORMS and entry.start < entry.end),
        default=date.min,
    )
    return [
        filing
        for filing in index.filings
        if filing.form in PERIODIC_FORMS and filing.filing_date > latest_date and filing.known_at > start
    ]


def _build_statement_fact(statement: Statement, known_at: datetime, url: str) -> Fact:
    period_name, suffix = ("quarter", "") if statement.form == "10-Q" else ("year", "_year")
    amounts = [
        f"{line.replace('_', ' ')} {format_compact(statement.amounts[line + suffix])}"
        for line in FLOW_TAGS
        if line + suffix in statement.amounts
    ]
    title = f"{PERIODIC_FORMS[statement.form]} for the {period_name} to {statement.period_end}"
    text = f"In {statement.currency}: {', '.join(amounts)}." if amounts else ""
    return Fact("statement", known_at, title, text, VENDOR_NAME, statement.form, url, statement.to_figures())


class _InsiderFormVendor(_EdgarVendor):
    """Lists Form 4 filings without their contents, which require one request per form."""

    kind: FactKind = "insider"

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> FetchResult:
        index = self.client.fetch_filing_index(stock, start, end)
        forms = [filing for filing in index.filings if filing.form == INSIDER_FORM]
        facts = [self._build_fact(filing, index.get_cik(filing.filing_date)) for filing in forms]
        return FetchResult(facts, start, index.complete_until)

    def _build_fact(self, filing: Filing, cik: int) -> Fact:
        title = f"An insider's report, filed {filing.filing_date}"
        # The index gives the path of the HTML rendering. The XML has the same name in the parent directory.
        url = build_filing_url(cik, filing.accession, quote(filing.document.rpartition("/")[2]))
        return Fact(
            self.kind, filing.known_at, title, "Its contents were not read.", VENDOR_NAME, "Form 4", url, {"cik": cik}
        )


class _EdgarSource(ArchivedSource):
    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return one fact per filing, oldest first. A filing's acceptance time can differ between downloads."""
        try:
            return _deduplicate_facts(super().get_facts(stock, start, end))
        except IncompleteError as error:
            raise IncompleteError(str(error), _deduplicate_facts(error.facts)) from None

    def _has_gaps(self, stock: PriceHistory, start: datetime, end: datetime) -> bool:
        subject = self._vendor.get_archive_key(stock)
        return bool(self._archive.find_gaps(f"{self.name}:{self.kind}", subject, start, end))


def _deduplicate_facts(facts: Sequence[Fact]) -> list[Fact]:
    facts_by_url: dict[str, Fact] = {}
    for fact in sorted(facts, key=attrgetter("known_at", "url")):
        facts_by_url.setdefault(fact.url, fact)
    return list(facts_by_url.values())


class _StatementSource(_EdgarSource):
    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return the statements in (start, end]. Raises IncompleteError if the company facts lag a report in it."""
        facts = super().get_facts(stock, start, end)
        # The time since the download is always a gap.
        if self._has_gaps(stock, start, min(end, datetime.now(UTC) - _LAGGING_FACTS_TTL) - _LAGGING_FACTS_TTL):
            raise IncompleteError("the SEC has not yet published the figures of the latest report", facts)
        return facts


class _DocumentSource(_EdgarSource, ABC):
    """Replaces index facts with their documents' contents, which are archived separately, by URL."""

    def __init__(self, vendor: _ReportVendor | _InsiderFormVendor, archive: Archive) -> None:
        super().__init__(vendor, archive)
        self._client = vendor.client

    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return the facts in (start, end]. After a failure, raises IncompleteError with all that is archived."""
        failure: UnavailableError | None = None
        try:
            index_facts = self._get_index_facts(stock, start, end)
        except IncompleteError as error:
            index_facts, failure = error.facts, error
        except UnavailableError as error:
            # Version 1 had no suffix. Its rows are the only record of a ticker that was since delisted.
            subject = list_ticker_spellings(stock.ticker)[0]
            index_facts = _deduplicate_facts(self._archive.get_facts(f"{self.name}:{self.kind}", subject, start, end))
            if not index_facts:
                raise
            failure = error
        source = f"{self.name}:{self.kind}:document:{_PARSER_VERSION}"
        document_urls = {fact.url for fact in self._select_documents(index_facts)}
        facts = []
        for fact in index_facts:
            time_range = fact.known_at - _SECOND, fact.known_at
            if fact.url not in document_urls:
                facts.append(fact)
            elif not self._archive.find_gaps(source, fact.url, *time_range):
                # The index fact's form can have been provisional when the document was archived.
                archived = self._archive.get_facts(source, fact.url, *time_range)
                facts += [self._merge_document(fact, document) for document in archived]
            elif failure:
                facts += self._archive.get_facts(_VERSION_1_FORM4_SOURCE, fact.url, *time_range) or [fact]
            else:
                try:
                    documents = self._download_document(fact)
                except UnavailableError as error:
                    documents, failure = None, error
                if documents is not None:
                    self._archive.add_facts(source, fact.url, FetchResult(documents, *time_range))
                facts += [fact] if documents is None else documents
        if failure:
            raise IncompleteError(str(failure), facts)
        return facts

    def _get_index_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        return super().get_facts(stock, start, end)

    def _merge_document(self, index_fact: Fact, document: Fact) -> Fact:
        return document if document.form == index_fact.form else replace(index_fact, text=document.text)

    @abstractmethod
    def _select_documents(self, index_facts: Sequence[Fact]) -> Sequence[Fact]: ...

    @abstractmethod
    def _download_document(self, index_fact: Fact) -> list[Fact] | None:
        """Return the facts that replace `index_fact`, or None if its document may not have been posted yet."""

    def _resolve_missing_document(self, index_fact: Fact) -> list[Fact] | None:
        return [index_fact] if datetime.now(UTC) - index_fact.known_at > _MAX_POSTING_DELAY else None


class _ReportSource(_DocumentSource):
    """Adds the press release to each item 2.02 filing."""

    def _get_index_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        facts = super()._get_index_facts(stock, start, end)
        if self._has_gaps(stock, start, end):
            _, provisional_facts = _ReportVendor(self._client).fetch_reports(stock, start, min(end, self._clock()))
            return _deduplicate_facts([*facts, *provisional_facts])
        return facts

    def _select_documents(self, index_facts: Sequence[Fact]) -> Sequence[Fact]:
        return [fact for fact in index_facts if fact.url.endswith(_HEADERS_SUFFIX)]

    def _download_document(self, index_fact: Fact) -> list[Fact] | None:
        if (headers := self._client.fetch_document(index_fact.url)) is None:
            return self._resolve_missing_document(index_fact)
        if (name := find_release_document(headers)) is None:
            return [index_fact]
        if (document := self._client.fetch_document(f"{index_fact.url.rpartition('/')[0]}/{name}")) is None:
            return self._resolve_missing_document(index_fact)
        return [replace(index_fact, text=f"{index_fact.text} {extract_release_text(document)}".strip())]


class _InsiderSource(_DocumentSource):
    """Downloads the newest MAX_INSIDER_FORMS forms in a range."""

    def _select_documents(self, index_facts: Sequence[Fact]) -> Sequence[Fact]:
        # Forms before mid-2003 are not XML.
        return [fact for fact in index_facts[-MAX_INSIDER_FORMS:] if fact.url.lower().endswith(".xml")]

    def _download_document(self, index_fact: Fact) -> list[Fact] | None:
        if (xml := self._client.fetch_document(index_fact.url)) is None:
            return self._resolve_missing_document(index_fact)
        with translate_parse_errors("a Form 4"):
            fact = parse_form4(xml, index_fact, int(index_fact.figures["cik"]))
        return [fact] if fact else []
