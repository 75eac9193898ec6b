"""Builds a statement for every periodic filing, from its own values and those filed earlier."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date

from tradingagents.data_sources.edgar import periods
from tradingagents.data_sources.edgar.filings import PERIODIC_FORMS
from tradingagents.data_sources.edgar.revenue import resolve_revenue
from tradingagents.data_sources.edgar.xbrl import BALANCE_TAGS, FLOW_TAGS, XbrlEntry
from tradingagents.market_data.statement import Statement

_YEAR_OVER_YEAR_LINES = ("revenue", "net_income")
# A stated share count below this fraction of the period's average covers only one share class.
_MIN_SHARE_COUNT_RATIO = 0.75
# A total can be slightly below its parts, which may be stated at face value or exclude a negative minority interest.
_MAX_PART_RATIO = 1.05
# Each part cannot exceed its total. The part is omitted if it does.
_TOTALS_BY_PART = {
    "revenue": "revenue_year",
    "revenue_before": "revenue_year_before",
    "gross_profit": "revenue",
    "gross_profit_year": "revenue_year",
    "cash": "assets",
    "short_term_investments": "assets",
    "equity": "assets",
    "debt": "liabilities",
}
_NON_NEGATIVE_PREFIXES = ("revenue", "cost_of_revenue", "capital_spending", "assets", "liabilities", "cash", "debt")


def build_statements(entries: Sequence[XbrlEntry]) -> dict[str, Statement]:
    """Return the statements in `entries` by accession number. An amendment affects only later statements."""
    entries_by_filing, entries_by_line = defaultdict(list), defaultdict(list)
    for entry in resolve_revenue(entries):
        entries_by_line[entry.line, entry.unit].append(entry)
        # A period that ends after its filing is a typo or a forecast.
        if entry.form in PERIODIC_FORMS and entry.end <= entry.filing_date:
            entries_by_filing[entry.accession].append(entry)
    statements = {
        accession: _build_statement(filing_entries, entries_by_line)
        for accession, filing_entries in entries_by_filing.items()
    }
    return {accession: statement for accession, statement in statements.items() if statement}


def _build_statement(
    filing_entries: list[XbrlEntry], entries_by_line: dict[tuple[str, str], list[XbrlEntry]]
) -> Statement | None:
    flows = [
        entry
        for entry in filing_entries
        if entry.line in FLOW_TAGS and (entry.end - entry.start).days >= periods.QUARTER_DAYS.start
    ]
    if not flows:
        return None
    # A convenience translation into USD covers fewer periods than the reporting currency.
    currency = Counter(entry.unit for entry in flows).most_common(1)[0][0]
    end, filing_date = max(entry.end for entry in flows), filing_entries[0].filing_date
    filing_entries = sorted(
        (entry for entry in filing_entries if _has_expected_unit(entry, currency)), key=lambda entry: -entry.rank
    )
    current = [entry for entry in filing_entries if entry.end == end]

    values: dict[str, float | None] = {}
    for line in FLOW_TAGS:
        if ranks := [entry.rank for entry in current if entry.line == line]:
            values |= _compute_flow_amounts(
                line, _collect_known_periods(entries_by_line[line, currency], filing_entries[0], min(ranks)), end
            )
    balances = {entry.line: entry.value for entry in current if entry.start == end}
    values |= {line: balances.get(line) for line in BALANCE_TAGS} | _compute_debt(balances)
    # Earnings per share cannot be subtracted, as the shares differ between periods.
    eps = {(entry.start, end): entry.value for entry in current if entry.line == "eps"}
    values["eps"] = periods.find_filed_value(eps, end, periods.QUARTER_DAYS)
    values["eps_year"] = periods.find_filed_value(eps, end, periods.YEAR_DAYS)

    dates = {"period_end": end, "filed": filing_date}
    if shares := _select_share_count(filing_entries, end):
        values["shares"], dates["shares"] = shares.value, shares.end
    for entry in filing_entries:
        if entry.line == "public_float" and entry.value > 0:
            values["public_float"], dates["public_float"] = entry.value, entry.end
    return Statement(filing_entries[0].form, currency, _select_consistent_amounts(values), dates)


def _select_consistent_amounts(values: dict[str, float | None]) -> dict[str, float]:
    amounts = {
        name: value
        for name, value in values.items()
        if value is not None and (value >= 0 or not name.startswith(_NON_NEGATIVE_PREFIXES))
    }
    for part, total in _TOTALS_BY_PART.items():
        if part in amounts and total in amounts and amounts[part] > _MAX_PART_RATIO * amounts[total]:
            del amounts[part]
    if "debt" not in amounts:
        amounts.pop("debt_is_partial", None)
    return amounts


def _has_expected_unit(entry: XbrlEntry, currency: str) -> bool:
    if entry.line.endswith("_shares"):
        return entry.unit == "shares"
    return entry.unit == currency or (entry.line == "eps" and entry.unit == f"{currency}/shares")


def _collect_known_periods(entries: list[XbrlEntry], filing: XbrlEntry, rank: int) -> periods.Periods:
    """Return every period's latest value as of `filing`, preferring the tag with the given `rank`."""
    known_values = [
        entry for entry in entries if entry.filing_date < filing.filing_date or entry.accession == filing.accession
    ]
    known_values.sort(key=lambda entry: (entry.filing_date, entry.rank == rank, -entry.rank))
    return {(entry.start, entry.end): entry.value for entry in known_values}


def _compute_flow_amounts(line: str, known_values: periods.Periods, end: date) -> dict[str, float | None]:
    amounts = {
        line: periods.compute_quarter_value(known_values, end),
        f"{line}_year": periods.compute_trailing_year_value(known_values, end),
    }
    if line in _YEAR_OVER_YEAR_LINES and (prior_end := periods.find_prior_year_end(known_values, end)):
        amounts[f"{line}_before"] = periods.compute_quarter_value(known_values, prior_end)
        amounts[f"{line}_year_before"] = periods.compute_trailing_year_value(known_values, prior_end)
    return amounts


def _compute_debt(balances: dict[str, float]) -> dict[str, float]:
    """Return `debt`, with `debt_is_partial` if it is a lower bound. Tags overlap, so only disjoint ones are added."""
    short_term = balances.get("short_term_debt", 0)
    current = balances.get("current_debt", balances.get("maturing_debt", 0) + short_term)
    additions = {"all_debt": 0, "noncurrent_debt": current, "long_term_debt": short_term, "noncurrent_notes": current}
    # The current portion alone is no useful bound.
    lower_bound = max(
        balances.get("secured_debt", 0) + balances.get("unsecured_debt", 0),
        *(balances.get(line, 0) for line in ("notes", "noncurrent_debt", "noncurrent_notes")),
    )
    for line, addition in additions.items():
        if line in balances and _MAX_PART_RATIO * (total := balances[line] + addition) >= lower_bound:
            return {"debt": total}
    return {"debt": lower_bound, "debt_is_partial": 1} if lower_bound else {}


def _select_share_count(filing_entries: list[XbrlEntry], end: date) -> XbrlEntry | None:
    """Prefer the cover page's count, which is the newest. Company facts omit it if it is given per share class."""
    counts = [
        entry for entry in filing_entries if entry.line.endswith("_shares") and entry.value > 0 and entry.end >= end
    ]
    averages = [entry for entry in counts if entry.line == "average_shares"]
    average = max(averages, key=lambda entry: (entry.start, -entry.rank), default=None)
    for line in ("cover_shares", "balance_shares"):
        stated_counts = [entry for entry in counts if entry.line == line]
        is_unambiguous = len({entry.value for entry in stated_counts}) == 1
        if is_unambiguous and (average is None or stated_counts[0].value >= _MIN_SHARE_COUNT_RATIO * average.value):
            return stated_counts[0]
    return average
