"""The account, asset class and date that a statement gives outside its columns."""

import re
from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from tradingagents.domain.errors import InputError
from tradingagents.domain.statement import AssetKind, Omission
from tradingagents.domain.text import collapse_whitespace, quote_input
from tradingagents.infrastructure.tables.timestamps import DAY_FIRST, MONTH_FIRST, parse_timestamp, to_date

_MAX_CAPTION_CHARS = 200
_DATE = re.compile(
    r"\b(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|[a-z]{3,9}[ -]\d\d?,?[ -]\d{4}"
    r"|\d\d?[ -][a-z]{3,9}[ -]\d{4})\b",
    re.IGNORECASE,
)
_DATE_LABEL = re.compile(r"\b(as (of|at)|date downloaded|(statement|valuation) date|period end(ing|ed))\b", re.I)
_ACCOUNT_TITLE = re.compile(
    r"(?:.* for account:?|account(?: name| number| no\.?| ?#)? ?[:,]) (.+?)(?:,? as of .*)?", re.I
)
_ACCOUNT_LABEL = re.compile(r"(?:[^\W\d][\w ]{0,40} )?(?:[A-Z]{0,2}\d[\d-]{5,}|[.X*]{3,}-?\w{2,6})")
_ASSET_CLASSES: dict[AssetKind, re.Pattern[str]] = {
    "option": re.compile(r"(.* )?(options?|opt|calls?|puts?)", re.IGNORECASE),
    "bond": re.compile(r"(.* )?(bonds?|fixed income|bills?|cds?)", re.IGNORECASE),
    "other": re.compile(r"futures?|fut|warrants?|cfds?|crypto(currency)?", re.IGNORECASE),
    "cash": re.compile(r"core account|cash (and|&) .*|money market( funds?)?", re.IGNORECASE),
    "security": re.compile(r"(.* )?(stocks?|equit(y|ies)|etfs?|etps?|funds?|other)", re.IGNORECASE),
}


def classify_asset_class(label: str) -> AssetKind | None:
    """Return the kind of asset that `label`, such as "Fixed Income", names, or None."""
    return next((kind for kind, pattern in _ASSET_CLASSES.items() if pattern.fullmatch(label[:60])), None)


def parse_statement_date(text: str, is_month_first: bool) -> date | None:
    """Return the date in `text`, or None if it has none or is ambiguous. `is_month_first` settles 01/02/2024."""
    days: list[date] = []
    for order in (MONTH_FIRST, DAY_FIRST):
        with suppress(ValueError):
            days.append(to_date(parse_timestamp(text, order)))
    if days and re.match(r"\d\d?\.", text):  # a dotted date is day first
        return days[-1]
    return days[0] if days and (is_month_first or days[0] == days[-1]) else None


class Captions:
    """Interprets `captions`, the line numbers and texts outside the tables of the file `file_name`.

    Attributes:
        day: The statement's date, or None.
        omissions: The captions that have no meaning for the import.

    Raises:
        InputError: A caption below `first_header_line` is one word, so it may be a symbol without a quantity.
    """

    def __init__(
        self, file_name: str, captions: Sequence[tuple[int, str]], first_header_line: int, is_month_first: bool
    ) -> None:
        self.day: date | None = None
        self.omissions: list[Omission] = []
        self._lines = [0]
        self._contexts: list[tuple[str, AssetKind | None, date | None]] = [("", None, None)]
        for line, full_text in captions:
            text = collapse_whitespace(full_text[:_MAX_CAPTION_CHARS])
            account, kind, day = self._contexts[-1]
            if (label := _DATE_LABEL.search(text)) and (match := _DATE.search(text, label.end())):
                day = parse_statement_date(match[0], is_month_first or bool(re.search(r"\bE[SD]?T\b", text))) or day
                self.day = max(filter(None, (self.day, day)), default=None)
            if title := _ACCOUNT_TITLE.fullmatch(text):
                account, kind = title[1], None
            elif _ACCOUNT_LABEL.fullmatch(text) and not _DATE.search(text):
                account, kind = text, None
            elif line > first_header_line and text.count(" ") < 4 and (label_kind := classify_asset_class(text)):
                kind = label_kind
            elif line > first_header_line and re.fullmatch(r"\w\S*", text) and not text.lower().startswith("total"):
                raise InputError(f"{file_name}, line {line}: a blank is not a quantity of {quote_input(full_text)}.")
            elif day == self._contexts[-1][2]:
                self.omissions.append(Omission(line, "a title or note"))
                kind = None
            self._lines.append(line)
            self._contexts.append((account, kind, day))

    def get_context(self, line: int) -> tuple[str, AssetKind | None, date | None]:
        """Return the account, the asset class and the date that the captions above `line` give."""
        return self._contexts[bisect(self._lines, line) - 1]
