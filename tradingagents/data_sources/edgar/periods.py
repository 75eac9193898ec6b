"""Derives quarterly and annual amounts from the periods that were filed."""

from collections.abc import Mapping
from datetime import date, timedelta

# Amounts by the period's first and last day.
Periods = Mapping[tuple[date, date], float]

# In days. Retailers have quarters of 12 to 17 weeks, and years of 52 or 53.
QUARTER_DAYS = range(77, 123)
YEAR_DAYS = range(355, 376)
_ADJACENT_DAYS = range(8)


def find_filed_value(periods: Periods, end: date, length_days: range) -> float | None:
    """Return the amount in `periods` that ends on `end` and has a length in `length_days`, or None."""
    return next(
        (
            value
            for (first_day, last_day), value in periods.items()
            if last_day == end and _has_length(length_days, first_day, last_day)
        ),
        None,
    )


def compute_quarter_value(periods: Periods, end: date) -> float | None:
    """Return the amount of the quarter that ends on `end`, or None if `periods` does not determine it.

    Cash flows and fourth quarters are not filed, so they are the difference of two year-to-date amounts.
    """
    if (filed_value := find_filed_value(periods, end, QUARTER_DAYS)) is not None:
        return filed_value
    for start, year_to_date in _list_periods_ending(periods, end):
        for (first_day, last_day), earlier_value in periods.items():
            if first_day == start and _has_length(QUARTER_DAYS, last_day, end):
                return year_to_date - earlier_value
    return None


def compute_trailing_year_value(periods: Periods, end: date) -> float | None:
    """Return the amount of the 12 months that end on `end`, or None if `periods` does not determine it.

    Unless it was filed, it is the last fiscal year plus the year to date, minus the prior year to date.
    """
    if (filed_value := find_filed_value(periods, end, YEAR_DAYS)) is not None:
        return filed_value
    for start, year_to_date in _list_periods_ending(periods, end):
        for (first_day, last_day), fiscal_year_value in periods.items():
            if _has_length(YEAR_DAYS, first_day, last_day) and _has_length(_ADJACENT_DAYS, last_day, start):
                for (prior_start, prior_end), prior_year_to_date in periods.items():
                    if prior_start == first_day and _has_length(YEAR_DAYS, prior_end, end):
                        return fiscal_year_value + year_to_date - prior_year_to_date
    return None


def find_prior_year_end(periods: Periods, end: date) -> date | None:
    """Return the end date in `periods` that is closest to one year before `end`, or None if none is about a year."""
    end_dates = (last_day for _, last_day in periods if _has_length(YEAR_DAYS, last_day, end))
    return min(end_dates, key=lambda last_day: abs(end - last_day - timedelta(days=365)), default=None)


def _list_periods_ending(periods: Periods, end: date) -> list[tuple[date, float]]:
    return sorted((first_day, value) for (first_day, last_day), value in periods.items() if last_day == end)


def _has_length(length_days: range, first_day: date, last_day: date) -> bool:
    return (last_day - first_day).days in length_days
