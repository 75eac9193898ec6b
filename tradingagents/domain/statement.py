"""The record types of brokers' statements: as read from a file, and as stored in the ledger."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

AssetKind = Literal["security", "cash", "option", "bond", "other"]


def normalize_account_name(name: str) -> str:
    """Return `name` without case, spaces or punctuation. Names with the same result are one account."""
    return "".join(filter(str.isalnum, name.casefold()))


@dataclass(frozen=True, slots=True)
class StatementRow:
    """One holding, as the file states it on `line`. A text that is not stated is empty, and a number is None.

    `ticker` is set only for a security. `quantity` and `value` are negative for a short; `price` and `cost` are per
    share.
    """

    line: int
    account: str
    kind: AssetKind
    name: str
    ticker: str
    description: str
    quantity: float | None
    price: float | None
    value: float | None
    cost: float | None
    currency: str
    day: date | None = None


@dataclass(frozen=True, slots=True)
class Omission:
    """The `row_count` rows from `line` on that were not imported, the `reason`, and their stated `value`, if any."""

    line: int
    reason: str
    row_count: int = 1
    value: float | None = None


@dataclass(frozen=True, slots=True)
class Statement:
    """A positions file. `layout` identifies its headings. `day` and `stated_total` are None if it gives none."""

    path: Path
    layout: str
    day: date | None
    rows: tuple[StatementRow, ...]
    omissions: tuple[Omission, ...]
    stated_total: float | None


@dataclass(frozen=True, slots=True)
class Holding:
    """A source account's `shares` of one ticker. `cost` is per share, or None if unknown."""

    shares: float
    cost: float | None


@dataclass(frozen=True, slots=True)
class OtherAsset:
    """A holding that is not priced or traded. `value` is the stated one, converted to `currency`, or None."""

    name: str
    kind: AssetKind
    description: str
    quantity: float | None
    value: float | None
    currency: str


@dataclass(frozen=True, slots=True)
class SourceAccount:
    """An account at a broker, as of its statement of `day`. `cash` is None if no statement gave it.

    `file_key` and `layout` identify a re-export. They are empty if the file itself names the account.
    `is_dated` is false if nothing gave the statement's date, so that `day` is that of the latest close.
    """

    name: str
    day: date
    holdings: dict[str, Holding] = field(default_factory=dict)
    cash: float | None = None
    other_assets: tuple[OtherAsset, ...] = ()
    file_key: str = ""
    layout: str = ""
    is_dated: bool = True
