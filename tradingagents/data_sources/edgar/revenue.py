"""Selects total revenue among a filing's revenue tags, any of which can hold a component or a mislabelled period."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from tradingagents.data_sources.edgar.xbrl import REVENUE_TAGS, XbrlEntry

# A total can be below a component after hedging or investment losses, but not below this fraction of it.
_MIN_TOTAL_RATIO = 0.75
_RECONCILIATION_TOLERANCE = 0.005
# Lease income below this fraction of contract revenue is immaterial, whether or not that includes it.
_MAX_IMMATERIAL_LEASE_RATIO = 0.1
# Annual lease income below this fraction of assets is incidental, so it is not a lessor's revenue.
_MIN_LEASE_YIELD = 0.03


def resolve_revenue(entries: Sequence[XbrlEntry]) -> list[XbrlEntry]:
    """Return `entries` with at most one `revenue` entry per filing, unit and period, in place of REVENUE_TAGS lines."""
    groups: dict[tuple[str, str, date, date], list[XbrlEntry]] = defaultdict(list)
    assets: dict[tuple[str, str], float] = {}
    earliest_starts: dict[tuple[str, str, date, float], date] = {}
    for entry in sorted(entries, key=lambda entry: (entry.start, -entry.rank)):
        if entry.line == "assets":
            assets[entry.accession, entry.unit] = entry.value
        elif entry.line in REVENUE_TAGS or entry.line in ("gross_profit", "cost_of_revenue"):
            # A quarter with exactly the amount of its year is the year with a wrong start date.
            start = earliest_starts.setdefault((entry.accession, entry.unit, entry.end, entry.value), entry.start)
            if entry.start < entry.end and (start == entry.start or entry.value == 0):
                groups[entry.accession, entry.unit, entry.start, entry.end].append(entry)
    resolved = [entry for entry in entries if entry.line not in REVENUE_TAGS]
    for (accession, unit, start, end), group in groups.items():
        min_lease_income = assets.get((accession, unit), 0) * _MIN_LEASE_YIELD * (end - start).days / 365
        if (value := _select_revenue({entry.line: entry.value for entry in group}, min_lease_income)) is not None:
            resolved.append(replace(group[0], line="revenue", rank=0, value=value))
    return resolved


def _select_revenue(values: dict[str, float], min_lease_income: float) -> float | None:
    if "net_interest_income" in values and "noninterest_income" in values:
        # A bank's contract revenue is only its fees, and its `Revenues` can be before interest expense.
        bank_revenue = values["net_interest_income"] + values["noninterest_income"]
        if bank_revenue >= _MIN_TOTAL_RATIO * values.get("contract_revenue", 0):
            return bank_revenue
    sales = values.get("contract_revenue")
    if sales is None and values.keys() & {"goods_revenue", "services_revenue"}:
        sales = values.get("goods_revenue", 0) + values.get("services_revenue", 0)
    totals = [values[line] for line in ("net_total_revenue", "total_revenue") if line in values]
    bounds = [values.get(line, 0) for line in ("net_interest_income", "noninterest_income", "premiums", "gross_profit")]
    if "gross_profit" in values and "cost_of_revenue" in values:
        implied_revenue = values["gross_profit"] + values["cost_of_revenue"]
        for candidate in (*totals, sales):
            if candidate is not None and math.isclose(candidate, implied_revenue, rel_tol=_RECONCILIATION_TOLERANCE):
                return candidate
        bounds.append(implied_revenue)
    lease_income = values.get("lease_income", 0)
    minimum = _MIN_TOTAL_RATIO * max(*bounds, lease_income, sales or 0)
    candidates = (*totals, _add_lease_income(sales, lease_income, min_lease_income))
    return next((candidate for candidate in candidates if candidate is not None and candidate >= minimum), None)


def _add_lease_income(sales: float | None, lease_income: float, min_lease_income: float) -> float | None:
    if lease_income > max(sales or 0, min_lease_income):  # Smaller sales cannot include it.
        return lease_income + (sales or 0)
    return sales if sales is not None and lease_income <= _MAX_IMMATERIAL_LEASE_RATIO * sales else None
