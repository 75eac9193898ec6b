"""A periodic filing's values, and their encoding in `Fact.figures`, which holds only floats."""

from dataclasses import dataclass
from datetime import date

from tradingagents.domain.market import Fact

_CURRENCY_PREFIX = "currency_"
_DATE_SUFFIX = "_date"


@dataclass(frozen=True)
class Statement:
    """One periodic filing. docs/vendors.md lists the keys of `amounts` and `dates`."""

    form: str
    currency: str
    amounts: dict[str, float]
    dates: dict[str, date]

    @property
    def period_end(self) -> date:
        """The last day of the reporting period."""
        return self.dates["period_end"]

    @property
    def filing_date(self) -> date:
        """The day on which the statement was filed."""
        return self.dates["filed"]

    @property
    def is_foreign(self) -> bool:
        """Whether the form is a foreign issuer's annual report."""
        return self.form in ("20-F", "40-F")

    def to_figures(self) -> dict[str, float]:
        """Return the encoding for `Fact.figures`: the amounts, dates as YYYYMMDD, and a key for the currency."""
        dates = {name + _DATE_SUFFIX: float(f"{day:%Y%m%d}") for name, day in self.dates.items()}
        return self.amounts | dates | {_CURRENCY_PREFIX + self.currency: 1.0}

    @classmethod
    def from_fact(cls, fact: Fact) -> Statement | None:
        """Decode `fact.figures`, or return None if they do not encode a statement."""
        currency, amounts, dates = "", {}, {}
        for name, value in fact.figures.items():
            if name.startswith(_CURRENCY_PREFIX):
                currency = name.removeprefix(_CURRENCY_PREFIX)
            elif name.endswith(_DATE_SUFFIX):
                try:
                    dates[name.removesuffix(_DATE_SUFFIX)] = date.fromisoformat(f"{value:.0f}")
                except ValueError:
                    return None
            else:
                amounts[name] = value
        return cls(fact.form, currency, amounts, dates) if {"period_end", "filed"} <= dates.keys() else None


def format_compact(amount: float) -> str:
    """Format `amount` with a magnitude suffix, as in 85.78B."""
    for magnitude, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(amount) >= magnitude:
            return f"{amount / magnitude:.2f}{suffix}"
    return f"{amount:.0f}"
