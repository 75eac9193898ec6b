"""Parses EDGAR's company facts, and maps XBRL tags to statement lines."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any

# Each line's tags in US GAAP and IFRS, in order of preference. A company can change tags in any filing.
REVENUE_TAGS = {
    "net_total_revenue": ("RevenuesNetOfInterestExpense",),
    "total_revenue": ("Revenues", "Revenue", "RegulatedAndUnregulatedOperatingRevenue"),
    "contract_revenue": (
        "RevenueFromContractWithCustomerExcludingAssessedTax",
        "RevenueFromContractWithCustomerIncludingAssessedTax",
        "SalesRevenueNet",
        "RealEstateRevenueNet",
        "RevenueFromContractsWithCustomers",
    ),
    "goods_revenue": ("SalesRevenueGoodsNet", "RevenueFromSaleOfGoods"),
    "services_revenue": ("SalesRevenueServicesNet", "RevenueFromRenderingOfServices"),
    "lease_income": (
        "OperatingLeaseLeaseIncome",
        "OperatingLeasesIncomeStatementLeaseRevenue",
        "RentalIncomeFromInvestmentProperty",
    ),
    "net_interest_income": ("InterestIncomeExpenseNet", "InterestRevenueExpense"),
    "noninterest_income": ("NoninterestIncome",),
    "premiums": ("PremiumsEarnedNet", "InsuranceRevenue"),
}
FLOW_TAGS: dict[str, tuple[str, ...]] = {
    "revenue": (),  # Derived from REVENUE_TAGS.
    "cost_of_revenue": ("CostOfRevenue", "CostOfGoodsAndServicesSold", "CostOfGoodsSold", "CostOfSales"),
    "gross_profit": ("GrossProfit",),
    "operating_income": ("OperatingIncomeLoss", "ProfitLossFromOperatingActivities"),
    "net_income": (
        "NetIncomeLoss",
        "NetIncomeLossAvailableToCommonStockholdersBasic",
        "ProfitLossAttributableToOwnersOfParent",
        "ProfitLoss",
    ),
    "operating_cash_flow": (
        "NetCashProvidedByUsedInOperatingActivities",
        "NetCashProvidedByUsedInOperatingActivitiesContinuingOperations",
        "CashFlowsFromUsedInOperatingActivities",
        "CashFlowsFromUsedInOperations",
    ),
    "capital_spending": (
        "PaymentsToAcquirePropertyPlantAndEquipment",
        "PaymentsToAcquireProductiveAssets",
        "PurchaseOfPropertyPlantAndEquipmentClassifiedAsInvestingActivities",
    ),
}
BALANCE_TAGS = {
    "assets": ("Assets",),
    "liabilities": ("Liabilities",),
    "equity": (
        "StockholdersEquity",
        "EquityAttributableToOwnersOfParent",
        "StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest",
        "Equity",
    ),
    "cash": (
        "CashAndCashEquivalentsAtCarryingValue",
        "CashAndCashEquivalents",
        "CashCashEquivalentsRestrictedCashAndRestrictedCashEquivalents",
    ),
    "short_term_investments": (
        "MarketableSecuritiesCurrent",
        "ShortTermInvestments",
        "AvailableForSaleSecuritiesCurrent",
        "AvailableForSaleSecuritiesDebtSecuritiesCurrent",
        "DebtSecuritiesCurrent",
    ),
}
_AUXILIARY_TAGS = {
    "all_debt": ("DebtLongtermAndShorttermCombinedAmount", "DebtAndCapitalLeaseObligations", "Borrowings"),
    "notes": ("NotesPayable", "SeniorNotes"),
    "secured_debt": ("SecuredDebt",),
    "unsecured_debt": ("UnsecuredDebt",),
    "noncurrent_debt": (
        "LongTermDebtNoncurrent",
        "LongTermDebtAndCapitalLeaseObligations",
        "LongtermBorrowings",
    ),
    "long_term_debt": ("LongTermDebt", "LongTermDebtAndCapitalLeaseObligationsIncludingCurrentMaturities"),
    "noncurrent_notes": ("LongTermNotesPayable", "ConvertibleDebtNoncurrent", "ConvertibleLongTermNotesPayable"),
    "current_debt": ("DebtCurrent", "CurrentBorrowingsAndCurrentPortionOfNoncurrentBorrowings"),
    "maturing_debt": (
        "LongTermDebtCurrent",
        "LongTermDebtAndCapitalLeaseObligationsCurrent",
        "ConvertibleDebtCurrent",
        "CurrentPortionOfLongtermBorrowings",
    ),
    "short_term_debt": ("ShortTermBorrowings", "CommercialPaper", "ShorttermBorrowings"),
    "eps": ("EarningsPerShareDiluted", "EarningsPerShareBasicAndDiluted", "DilutedEarningsLossPerShare"),
    "cover_shares": ("EntityCommonStockSharesOutstanding",),
    "balance_shares": ("CommonStockSharesOutstanding",),
    "average_shares": (
        "WeightedAverageNumberOfSharesOutstandingBasic",
        "WeightedAverageNumberOfShareOutstandingBasicAndDiluted",
        "WeightedAverageNumberOfDilutedSharesOutstanding",
    ),
    "public_float": ("EntityPublicFloat",),
}
_LINE_AND_RANK_BY_TAG = {
    tag: (line, rank)
    for line, tags in (REVENUE_TAGS | FLOW_TAGS | BALANCE_TAGS | _AUXILIARY_TAGS).items()
    for rank, tag in enumerate(tags)
}
_TAXONOMIES = ("us-gaap", "ifrs-full", "dei")


@dataclass(frozen=True, slots=True)
class XbrlEntry:
    """One value in one filing. For a balance, `start` equals `end`. `rank` is the tag's index in its line's tags."""

    line: str
    rank: int
    unit: str
    start: date
    end: date
    value: float
    accession: str
    form: str
    filing_date: date


def parse_entries(body: Any) -> list[XbrlEntry]:
    """Return the entries with known tags in the company facts `body`. Call it within `translate_parse_errors`."""
    return [
        _parse_entry(tag, unit, row)
        for taxonomy in _TAXONOMIES
        for tag, concept in body["facts"].get(taxonomy, {}).items()
        if tag in _LINE_AND_RANK_BY_TAG
        for unit, rows in concept["units"].items()
        for row in rows
    ]


def _parse_entry(tag: str, unit: str, row: Any) -> XbrlEntry:
    start, end, filing_date = map(date.fromisoformat, (row.get("start", row["end"]), row["end"], row["filed"]))
    if not math.isfinite(value := float(row["val"])):
        raise ValueError(f"{tag} must be finite, got {value}.")
    return XbrlEntry(
        *_LINE_AND_RANK_BY_TAG[tag], unit, start, end, value, row["accn"].strip(), str(row["form"]), filing_date
    )
