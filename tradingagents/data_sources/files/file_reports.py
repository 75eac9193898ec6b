"""Reports of how one file is read. The field names are the JSON keys of `data check`, and dates are ISO strings."""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tradingagents.data_sources.files.fact_file import read_facts
from tradingagents.data_sources.files.file_names import get_stem, try_parse_ticker
from tradingagents.data_sources.files.price_catalog import format_label_problem
from tradingagents.data_sources.files.price_file import PriceFile, parse_price_table
from tradingagents.data_sources.files.price_layouts import read_price_tables
from tradingagents.domain.errors import InputError
from tradingagents.domain.market import FactKind
from tradingagents.domain.text import format_price
from tradingagents.infrastructure.tables.table import SEPARATORS
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.jumps import find_jumps

_MAX_LINE_NUMBERS = 8


@dataclass(frozen=True)
class FileReport(ABC):
    """The base of the reports that a subdirectory's checker returns."""

    @abstractmethod
    def format_summary(self) -> str:
        """Return what was read, in one line."""

    def format_details(self) -> list[str]:
        """Return the lines that follow the summary when one file is checked."""
        return []

    def list_errors(self) -> list[str]:
        """Return a message for each part of the file that could not be read."""
        return []

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return asdict(self)


@dataclass(frozen=True)
class SkippedRow:
    """A `line` of the file that was skipped, and the `reason`."""

    line: int
    reason: str


@dataclass(frozen=True)
class SuspectJump:
    """A one-day `change`, as a fraction, that may be an unadjusted split."""

    date: str
    change: float
    blocks_outcomes: bool
    note: str


@dataclass(frozen=True)
class PriceFileReport(FileReport):
    """How the prices of one ticker were read."""

    ticker: str
    rows: int
    first_date: str
    last_date: str
    last_close: float
    separator: str
    columns: dict[str, str]
    ignored_columns: list[str]
    date_order: str
    time_zone: str | None
    decimal_mark: str
    skipped_rows: list[SkippedRow]
    splits: dict[str, float]
    jumps: list[SuspectJump]
    repairs: list[str]

    def format_summary(self) -> str:
        """Return the row count and the dates, and the counts of any repairs and suspect jumps."""
        counts = {"repairs": len(self.repairs), "suspect jumps": len(self.jumps)}
        notes = "".join(f"; {name}: {count:,}" for name, count in counts.items() if count)
        return f"{self.rows:,} rows, {self.first_date} to {self.last_date}{notes}"

    def format_details(self) -> list[str]:
        """Return the detected format, and the skipped rows, splits, repairs and suspect jumps."""
        zone_note = f"; times are placed in {self.time_zone}" if self.time_zone else ""
        lines = [
            f"Last close: {format_price(self.last_close)}",
            "Columns used: " + ", ".join(f'{field} from "{name}"' for field, name in self.columns.items()),
            f"Columns ignored: {', '.join(self.ignored_columns) or 'none'}",
            f"Separator: {self.separator}",
            f"Dates: {self.date_order}{zone_note}",
            f"Decimal mark: {'point' if self.decimal_mark == '.' else 'comma'}",
            *(_format_skipped_rows(self.skipped_rows) or ["Rows skipped: none"]),
            *(f"Split on {day}: {ratio:g} new shares for each old one" for day, ratio in self.splits.items()),
            *(f"Repair: {repair}" for repair in self.repairs),
        ]
        for jump in self.jumps:
            suffix = " No lesson is built across it." if jump.blocks_outcomes else ""
            lines.append(f"Suspect jump: {jump.note}{suffix}")
        return lines if self.jumps else [*lines, "Suspect jumps: none"]


@dataclass(frozen=True)
class PriceTableReport(FileReport):
    """How a table of several tickers was read: a report for each of `tickers`, and `errors` for the others."""

    layout: str
    tickers: dict[str, PriceFileReport]
    errors: dict[str, str]

    def format_summary(self) -> str:
        """Return the counts of tickers and rows, and the layout."""
        row_count = sum(report.rows for report in self.tickers.values())
        return f"{len(self.tickers):,} tickers, {row_count:,} rows ({self.layout})"

    def format_details(self) -> list[str]:
        """Return a line for each ticker."""
        return [
            f"{ticker}: {report.format_summary()}; last close {format_price(report.last_close)}"
            for ticker, report in self.tickers.items()
        ]

    def list_errors(self) -> list[str]:
        """Return the error of each ticker that could not be read."""
        return [f"{ticker}: {message}" for ticker, message in self.errors.items()]


@dataclass(frozen=True)
class FactFileReport(FileReport):
    """How a file of news, filings or posts was read. The times are in UTC, and None if it has no `items`."""

    kind: FactKind
    items: int
    first_known_at: str | None
    last_known_at: str | None
    last_title: str | None

    def format_summary(self) -> str:
        """Return the item count, and when the first and the last became known."""
        period = f", known from {self.first_known_at} to {self.last_known_at}" if self.items else ""
        return f"{self.items:,} items ({self.kind}){period}"

    def format_details(self) -> list[str]:
        """Return the title of the latest item."""
        return [f"Latest: {self.last_title}"] if self.last_title else []


def check_price_file(path: Path, ticker: str | None = None) -> PriceFileReport | PriceTableReport:
    """Return how `path` is read. `ticker` selects one of several tickers, or names the only one.

    Raises:
        InputError: The file cannot be read as daily prices, or has several tickers but not `ticker`.
    """
    prices = read_price_tables(path)
    if len(prices.tables) == 1:
        ((label, table),) = prices.tables.items()
        name = ticker or label or get_stem(path).upper()
        return _create_price_report(name, parse_price_table(table, name))
    if ticker:
        if ticker not in prices.tables:
            raise InputError(f"No prices for {ticker}: {path} holds other tickers.")
        return _create_price_report(ticker, parse_price_table(prices.tables[ticker], ticker))
    reports, errors = {}, {}
    for label, table in sorted(prices.tables.items()):
        if not try_parse_ticker(label):
            errors[label] = format_label_problem(path, label)
            continue
        try:
            reports[label] = _create_price_report(label, parse_price_table(table, label))
        except InputError as error:
            errors[label] = str(error)
    return PriceTableReport(prices.layout, reports, errors)


def check_fact_file(kind: FactKind, path: Path, ticker: str | None = None) -> FactFileReport:
    """Return how the facts of `kind` in `path` are read, in the time zone of `ticker` or else of the file's name.

    Raises:
        InputError: The file is invalid.
    """
    facts = sorted(
        read_facts(path, kind, get_exchange(ticker or get_stem(path).upper())), key=lambda fact: fact.known_at
    )
    if not facts:
        return FactFileReport(kind, 0, None, None, None)
    first, last = facts[0], facts[-1]
    title = last.title or last.text[:200] or last.form
    return FactFileReport(kind, len(facts), first.known_at.isoformat(), last.known_at.isoformat(), title)


def _create_price_report(ticker: str, price_file: PriceFile) -> PriceFileReport:
    bars, table, columns = price_file.bars, price_file.table, price_file.columns
    headings = [heading or f"column {number}" for number, heading in enumerate(table.header, 1)]
    return PriceFileReport(
        ticker=ticker,
        rows=len(bars),
        first_date=f"{bars.index[0]:%Y-%m-%d}",
        last_date=f"{bars.index[-1]:%Y-%m-%d}",
        last_close=float(bars["close"].iloc[-1]),
        separator=SEPARATORS[table.separator],
        columns={field: headings[index] for field, index in columns.items()},
        ignored_columns=[heading for index, heading in enumerate(headings) if index not in columns.values()],
        date_order=price_file.date_order,
        time_zone=price_file.zone,
        decimal_mark=price_file.decimal_mark,
        skipped_rows=[SkippedRow(line, reason) for line, reason in sorted(table.skipped)],
        splits={f"{day:%Y-%m-%d}": ratio for day, ratio in bars["split"][bars["split"] != 1].items()},
        jumps=[
            SuspectJump(str(jump.day), jump.change, jump.blocks_outcomes, jump.warning_text)
            for jump in find_jumps(bars)
        ],
        repairs=list(price_file.repairs),
    )


def _format_skipped_rows(rows: list[SkippedRow]) -> list[str]:
    line_numbers_by_reason = defaultdict(list)
    for row in rows:
        line_numbers_by_reason[row.reason].append(str(row.line))
    lines = []
    for reason, line_numbers in line_numbers_by_reason.items():
        omitted_count = len(line_numbers) - _MAX_LINE_NUMBERS
        suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
        noun = "lines" if len(line_numbers) > 1 else "line"
        lines.append(f"Skipped ({reason}): {noun} {', '.join(line_numbers[:_MAX_LINE_NUMBERS])}{suffix}")
    return lines
