"""Import a broker's statement into the paper account, in two steps: a preview and its commit."""

import math
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from tradingagents.application import Application
from tradingagents.brokers.holdings_file import read_statement
from tradingagents.brokers.valuation import Valuation, value_statement
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import DateLike, parse_date
from tradingagents.domain.statement import Statement, normalize_account_name
from tradingagents.domain.text import collapse_whitespace, quote_input
from tradingagents.market_data.quotes import build_session
from tradingagents.market_data.splits import find_nearest_split_ratio
from tradingagents.portfolio.sources import VERSION_1_SOURCE, ImportEffect, StatementUpdate
from tradingagents.portfolio.state import FIRST_DAY

MAX_ACCOUNT_NAME_CHARS = 80

_ROUNDING_PER_ROW = 0.005
_MAX_CLOSE_AGE_DAYS = 7
_SPLIT_LOG_TOLERANCE = 0.12
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# The parts of a file name that differ between exports: a date, a time, and a browser's "(1)".
_FILE_NAME_VERSION = re.compile(
    rf"\(\d+\)|(?<![a-z])(?:{_MONTHS})[a-z]{{0,6}}[-_ ]?(?:\d\d?[-_ ])?20\d\d|(?:\d\d?[-_.]){{0,2}}20\d\d[-_.\d]*"
)


@dataclass(frozen=True)
class ImportPreview:
    """What a file has (`statement`), how it is valued (`valuation`), and the `effect` of committing its `update`."""

    statement: Statement
    valuation: Valuation
    update: StatementUpdate
    effect: ImportEffect

    @property
    def holding_count(self) -> int:
        """The number of distinct positions and other assets. Cash does not count."""
        return len({valued.row.name for valued in self.valuation.rows if valued.row.kind != "cash"})

    @property
    def has_removals(self) -> bool:
        """Whether the commit would remove shares, cash or an other asset."""
        return any(change.is_removal for change in self.effect.changes)

    @property
    def imported_total(self) -> float:
        """The value that the rows have in the account, at the close of the valuation date."""
        return math.fsum(valued.value or 0 for valued in self.valuation.rows)

    @property
    def rows_total(self) -> float | None:
        """The sum of the file's own values for the rows in the account's currency, or None if it gives none."""
        rows = [valued.row for valued in self.valuation.rows if valued.value is not None]
        rows = [row for row in rows if row.currency in ("", self.valuation.currency)]
        return None if any(row.value is None for row in rows) else math.fsum(row.value or 0 for row in rows)

    @property
    def unexplained_amount(self) -> float | None:
        """The file's total minus its rows, read or left out: 0 within rounding, or None if it states no total."""
        if self.statement.stated_total is None:
            return None
        values = [row.value for row in self.statement.rows] + [omission.value for omission in self.statement.omissions]
        difference = self.statement.stated_total - math.fsum(value or 0 for value in values)
        return 0.0 if abs(difference) <= _ROUNDING_PER_ROW * (len(values) + 1) else difference

    def to_json(self) -> dict[str, Any]:
        """Return the `import` object of `portfolio import --json`."""
        valuation, effect = self.valuation, self.effect
        row_fields = ("line", "account", "name", "description", "kind", "quantity", "currency")
        return {
            "statement_date": valuation.statement_day.isoformat(),
            "date": self.update.day.isoformat(),
            "currency": valuation.currency,
            "holding_count": self.holding_count,
            "rows": [
                {name: getattr(item.row, name) for name in row_fields}
                | {"stated_value": item.row.value, "imported_as": item.imported_as}
                | {"value": item.value, "note": item.note}
                for item in valuation.rows
            ],
            "left_out": [asdict(omission) for omission in self.statement.omissions],
            "stated_total": self.statement.stated_total,
            "rows_total": self.rows_total,
            "imported_total": self.imported_total,
            "unexplained_amount": self.unexplained_amount,
            "accounts": {"added": list(effect.added), "replaced": list(effect.replaced), "kept": list(effect.kept)},
            "changes": [asdict(change) | {"is_removal": change.is_removal} for change in effect.changes],
            "equity_before": effect.equity_before,
            "equity_after": effect.equity_after,
        }


class HoldingsService:
    """Imports statements into the paper account of `application`."""

    def __init__(self, application: Application) -> None:
        self._market = application.market
        self._account = application.create_account()

    def preview_import(
        self,
        path: Path | str,
        day: DateLike | None = None,
        account: str | None = None,
        replaced_accounts: tuple[str, ...] = (),
    ) -> ImportPreview:
        """Return what importing the file at `path` would do. Nothing is written.

        Args:
            path: A broker's export of positions. Its name helps to identify a re-export.
            day: The valuation date, which is also the statement's if the file gives no earlier one.
            account: The source account of the rows for which the file names none.
            replaced_accounts: Further source accounts that the file supersedes.

        Raises:
            InputError: The file, `day` or an account name is invalid, or the currency is not the account's.
            UnavailableError: The price source failed.
        """
        name = collapse_whitespace(account or "")
        if account is not None and not (0 < len(name) <= MAX_ACCOUNT_NAME_CHARS and name.isprintable()):
            raise InputError(f"The account {quote_input(account)} must have 1 to {MAX_ACCOUNT_NAME_CHARS} characters.")
        given_day = None if day is None else parse_date(day)
        statement = read_statement(Path(path), given_day)
        valuation, update = self._build_update(statement, given_day, name, replaced_accounts)
        return ImportPreview(statement, valuation, update, self._account.preview_update(update))

    def preview_broker_statement(
        self, statement: Statement, day: DateLike | None = None, replaced_accounts: tuple[str, ...] = ()
    ) -> ImportPreview:
        """Return what importing a broker's current `statement` would do, like `preview_import` for a file.

        Raises:
            InputError: As for `preview_import`, or a source account that is not in `replaced_accounts` would change.
            UnavailableError: The price source failed.
        """
        given_day = None if day is None else parse_date(day)
        valuation, update = self._build_update(statement, given_day, "", replaced_accounts)
        head = self._account.get_head()
        if day is None:
            self._check_share_basis(valuation)
            # A decision of today moves the clock past the latest close.
            update = replace(update, day=max(update.day, head.day))
        effect = self._account.preview_update(update)
        if VERSION_1_SOURCE in head.sources:
            version_1_tickers = set(head.sources[VERSION_1_SOURCE].holdings)
        else:
            version_1_tickers = set() if head.sources else set(head.positions)
        has_overlap = effect.added and any(version_1_tickers & source.holdings.keys() for source in update.accounts)
        is_changed = VERSION_1_SOURCE in effect.replaced or (VERSION_1_SOURCE in effect.kept and has_overlap)
        if is_changed and VERSION_1_SOURCE not in replaced_accounts:
            raise InputError(
                f'The holdings of the source account "{VERSION_1_SOURCE}" may be those at the broker. If they are, '
                f'add --replace "{VERSION_1_SOURCE}". If not, run `tradingagents portfolio import` on their file first.'
            )
        return ImportPreview(statement, valuation, update, effect)

    def commit_import(self, preview: ImportPreview) -> None:
        """Write `preview` to the ledger. Raises InputError, and writes nothing, if its effect has since changed."""
        self._account.commit_update(preview.update, preview.effect)

    def _check_share_basis(self, valuation: Valuation) -> None:
        """Raise InputError if a broker's current quantity may reflect a split that the latest close precedes."""
        if (self._market.now().date() - valuation.day).days > _MAX_CLOSE_AGE_DAYS:
            return  # the difference from an older close is no evidence of a split
        for item in valuation.rows:
            if item.holding and item.value and item.row.value and (ratio := item.value / item.row.value) > 0:
                split_ratio = float(find_nearest_split_ratio(np.array([ratio]))[0])
                if abs(math.log(ratio / split_ratio)) <= _SPLIT_LOG_TOLERANCE:
                    raise InputError(
                        f"The broker values {item.row.ticker} at {1 / ratio:.0%} of its close of {valuation.day}, as "
                        "after a split that the prices do not have yet, so nothing was imported. Sync after today's "
                        f"close or, if the move is real, add --date {valuation.day}."
                    )

    def _build_update(
        self, statement: Statement, given_day: date | None, name: str, replaced_accounts: tuple[str, ...]
    ) -> tuple[Valuation, StatementUpdate]:
        head = self._account.get_head()
        min_day = head.day
        if given_day and self._account.ledger.list_entries(["decision"], limit=1):
            min_day = FIRST_DAY  # a date before the clock is then refused, since trades may have followed it
        elif not given_day and head.day != FIRST_DAY and self._account.is_live():
            min_day = date.max
        valuation = value_statement(statement, self._market, given_day, min_day, head.currency)
        accounts = tuple(
            source
            if source.name
            else replace(source, name=name, file_key=_build_file_key(statement.path), layout=statement.layout)
            for source in valuation.accounts
        )
        if len({normalize_account_name(source.name) for source in accounts}) < len(accounts):
            raise InputError(f"The file already has an account {quote_input(name)}. Give its unnamed rows another.")
        for item in valuation.rows:
            is_foreign = item.row.currency not in ("", valuation.currency)
            if item.row.ticker in head.positions and (item.value is None or is_foreign):
                raise InputError(
                    f"{item.row.ticker} is held, and cannot be valued, so nothing was imported. {item.note}"
                )
        # A long and a short in two source accounts may cancel, which leaves no position to take a price from.
        sessions = dict(valuation.sessions)
        for ticker in {ticker for source in head.sources.values() for ticker in source.holdings} - {*head.positions}:
            with suppress(InputError):
                cutoff = self._market.get_cutoff(ticker, valuation.day)
                sessions.setdefault(ticker, build_session(cutoff.stock, cutoff.row))
        update = StatementUpdate(accounts, sessions, valuation.currency, valuation.day, valuation.at, replaced_accounts)
        return valuation, update


def _build_file_key(path: Path) -> str:
    stem = _FILE_NAME_VERSION.sub(" ", path.stem.casefold())
    return " ".join(re.findall(r"[^\W_]+", stem))[:MAX_ACCOUNT_NAME_CHARS] or "holdings"
