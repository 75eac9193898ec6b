"""The sector ETF of a sector's name, and the sector of a SIC code."""

from tradingagents.domain.context import SecurityProfile
from tradingagents.infrastructure.tables.table import normalize_heading
from tradingagents.market_data.calendar import get_exchange

# ETF -> the sector's name in GICS, followed by Yahoo's and other common names.
_SECTOR_NAMES = {
    "XLB": ("Materials", "Basic Materials"),
    "XLC": ("Communication Services", "Communications", "Telecommunication Services", "Telecommunications"),
    "XLE": ("Energy",),
    "XLF": ("Financials", "Financial Services", "Financial", "Finance"),
    "XLI": ("Industrials",),
    "XLK": ("Information Technology", "Technology"),
    "XLP": ("Consumer Staples", "Consumer Defensive"),
    "XLRE": ("Real Estate",),
    "XLU": ("Utilities",),
    "XLV": ("Health Care",),
    "XLY": ("Consumer Discretionary", "Consumer Cyclical"),
}
_ETF_BY_NAME = {normalize_heading(name): etf for etf, names in _SECTOR_NAMES.items() for name in names}

# ETF -> prefixes of four-digit SIC codes. The longest matching prefix decides. SIC classifies by product and GICS by
# market, so this is an approximation.
_SIC_PREFIXES = {
    "XLB": "08 10 14 24 26 28 30 32 33 341",
    "XLC": "27 48 731 7370 78",
    "XLE": "12 13 29 3533 46 4922 517",
    "XLF": "60 61 62 63 64 67 732",
    "XLI": "16 17 34 35 36 37 40 41 42 44 45 47 495 50 73 87",
    "XLK": "357 366 367 3823 3825 3827 5045 5065 737",
    "XLP": "01 02 20 21 284 514 5331 5399 54 5912",
    "XLRE": "65 6798",
    "XLU": "49",
    "XLV": "283 3826 384 385 5047 5122 6324 80 8731",
    "XLY": "15 22 23 25 301 302 31 363 371 375 39 52 53 55 56 57 58 59 70 72 79 82",
}
_ETF_BY_SIC_PREFIX = {prefix: etf for etf, prefixes in _SIC_PREFIXES.items() for prefix in prefixes.split()}


def create_profile(ticker: str, sector: str, industry: str = "") -> SecurityProfile:
    """Return the profile of `ticker`. It has an ETF if `sector` is a known name and `ticker` is listed in the US."""
    is_us_listing = get_exchange(ticker).calendar == "XNYS"
    return SecurityProfile(sector, industry, _ETF_BY_NAME.get(normalize_heading(sector)) if is_us_listing else None)


def find_sic_sector(code: str) -> str | None:
    """Return the GICS sector nearest to the SIC `code`, or None if there is none."""
    prefixes = (code.zfill(4)[:length] for length in (4, 3, 2))
    return next(
        (_SECTOR_NAMES[_ETF_BY_SIC_PREFIX[prefix]][0] for prefix in prefixes if prefix in _ETF_BY_SIC_PREFIX), None
    )
