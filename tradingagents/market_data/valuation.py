"""Market capitalisation, computed only when the filed share count and the price have the same share basis."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from datetime import date, timedelta
from fractions import Fraction

from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.market_data.statement import Statement
from tradingagents.market_data.stock import Stock

_MAX_FILING_AGE = timedelta(days=200)
# A split's legal effective date precedes its ex-date by up to this long.
_SPLIT_LEAD_TIME = timedelta(days=4)
# Share count ratios between consecutive filings: the maximum without a split, and the minimum that implies one.
_MAX_NORMAL_SHARE_RATIO = 1.2
_MIN_SUSPECT_SHARE_RATIO = 1.8
# The valid range of market value / public float. The float excludes only insiders' shares.
_FLOAT_MULTIPLES = (0.7, 4.5)


def compute_market_value(statements: Sequence[Statement], stock: Stock, row: int) -> float:
    """Return the last of `statements`' share count times the close of `stock` at `row`, in the price's currency.

    Raises:
        UnavailableError: The share basis is uncertain. The message is the reason, and appears in prompts.
    """
    latest, history = statements[-1], stock.history
    if latest.currency != history.exchange.currency:
        raise UnavailableError(f"the statements are in {latest.currency} and the price is not")
    if latest.is_foreign:
        raise UnavailableError(
            "a foreign issuer may trade as depositary receipts, each for an unknown number of shares"
        )
    if history.dates[row] - latest.filing_date > _MAX_FILING_AGE:
        raise UnavailableError("the last statement is too old")
    _, _, suffix = list_ticker_spellings(history.ticker)[0].partition("-")
    has_cover_count = latest.dates.get("shares", latest.period_end) > latest.period_end
    if suffix and not (suffix in ("A", "B", "C") and has_cover_count):
        raise UnavailableError("this class of shares may not be worth the same as those counted in the filing")
    shares = _compute_share_count(statements, stock, row)
    _check_against_previous(shares, statements[:-1], stock, row)
    _check_against_float(statements, stock, row)
    return shares * stock.get_quoted_close(row)


def get_split_since_filing(statement: Statement, stock: Stock, row: int) -> float | None:
    """Return the divisor that converts `statement`'s per-share amounts to `stock` at `row`, or None if uncertain."""
    if statement.filing_date < stock.history.dates[0]:
        return None
    if any(statement.filing_date < jump.day and jump.row <= row for jump in stock.blocking_jumps):
        return None
    if _list_split_ratios(
        stock, row, statement.filing_date - _SPLIT_LEAD_TIME, statement.filing_date + _SPLIT_LEAD_TIME
    ):
        return None
    ratios = _list_split_ratios(stock, row, statement.filing_date)
    return math.prod(ratios) if all(map(_is_split, ratios)) else None


def _compute_share_count(statements: Sequence[Statement], stock: Stock, row: int) -> float:
    """Return the last statement's share count on the share basis of `row`."""
    latest = statements[-1]
    if "shares" not in latest.amounts or "shares" not in latest.dates:
        raise UnavailableError("the filing has no count of all shares")
    count_date, ambiguity_end = latest.dates["shares"], latest.filing_date + _SPLIT_LEAD_TIME
    if count_date < stock.history.dates[0]:
        raise UnavailableError("the shares were counted before the prices begin")
    if not all(map(_is_split, _list_split_ratios(stock, row, count_date))):
        raise UnavailableError("the price was adjusted since the filing for what may be a spin-off")
    shares = latest.amounts["shares"] * math.prod(_list_split_ratios(stock, row, ambiguity_end))
    if not (ambiguous_splits := _list_split_ratios(stock, row, count_date - _SPLIT_LEAD_TIME, ambiguity_end)):
        return shares
    # The count may already be restated for this split. The previous filing's count disambiguates.
    if len(statements) > 1:
        previous_shares = _compute_share_count(statements[:-1], stock, row)
        for candidate in (shares, shares * math.prod(ambiguous_splits)):
            if 1 / _MAX_NORMAL_SHARE_RATIO < candidate / previous_shares < _MAX_NORMAL_SHARE_RATIO:
                return candidate
    raise UnavailableError("it is unclear whether the filed share count reflects a recent split")


def _check_against_previous(shares: float, previous_statements: Sequence[Statement], stock: Stock, row: int) -> None:
    """Detect a split that the filing reflects but the prices do not."""
    if not previous_statements:
        return
    try:
        previous_shares = _compute_share_count(previous_statements, stock, row)
    except UnavailableError:
        return
    if not previous_shares / _MIN_SUSPECT_SHARE_RATIO < shares < previous_shares * _MIN_SUSPECT_SHARE_RATIO:
        raise UnavailableError("the share count jumped since the filing before, with no split in the prices")


def _check_against_float(statements: Sequence[Statement], stock: Stock, row: int) -> None:
    """Validate the prices' share basis against the public float in the latest annual report."""
    annual_indices = [index for index, statement in enumerate(statements) if "public_float" in statement.dates]
    if not annual_indices:
        return
    statement = statements[annual_indices[-1]]
    float_date = statement.dates["public_float"]
    float_row = min(bisect_right(stock.history.dates, float_date) - 1, row)
    if float_row < 0:
        return
    try:
        shares = _compute_share_count(statements[: annual_indices[-1] + 1], stock, row)
    except UnavailableError:
        return
    value = shares * stock.get_quoted_close(float_row) / math.prod(_list_split_ratios(stock, row, float_date))
    min_value, max_value = (multiple * statement.amounts.get("public_float", 0) for multiple in _FLOAT_MULTIPLES)
    if not min_value <= value <= max_value:
        raise UnavailableError("price times shares disagrees with the public float that the company filed")


def _list_split_ratios(stock: Stock, row: int, after: date, through: date = date.max) -> list[float]:
    """Return the split ratios dated in (`after`, `through`], excluding bars after `row`."""
    dates = stock.history.dates
    span = slice(bisect_right(dates, after), min(bisect_right(dates, through), row + 1))
    return [ratio for ratio in stock.history.columns["split"][span].tolist() if ratio != 1]


def _is_split(ratio: float) -> bool:
    """Yahoo records a spin-off as a split at an odd ratio, such as 1.281, though no shares are added."""
    larger = max(ratio, 1 / ratio)
    return math.isclose(larger, Fraction(larger).limit_denominator(4), rel_tol=1e-3)
