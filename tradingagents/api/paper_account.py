"""The paper account from Python."""

from pathlib import Path
from typing import Any

from tradingagents.api.base import ApplicationClient, ConfigOrApplication
from tradingagents.domain.account import Entry, Trade
from tradingagents.domain.inputs import DateLike
from tradingagents.services.holdings import HoldingsService, ImportPreview
from tradingagents.services.portfolio import PortfolioService


class PaperAccount(ApplicationClient):
    """The paper account of `config`: settings, overrides of them, or an application to share."""

    def __init__(self, config: ConfigOrApplication = None) -> None:
        super().__init__(config)
        self._service = PortfolioService(self.application)

    def show(self, as_of: DateLike | None = None) -> dict[str, Any]:
        """Return the balances, positions, exits and open orders at the close of `as_of`, as JSON values."""
        return self._service.get_snapshot(as_of).to_json()

    def summary(self, as_of: DateLike | None = None) -> str:
        """Return the text that the trader and the risk manager receive at the close of `as_of`."""
        return self._service.get_summary(as_of)

    def journal(self, count: int = 50) -> list[Entry]:
        """Return the latest `count` entries that moved cash or shares, oldest first."""
        return self._service.list_journal(count)

    def trades_like(self, text: str, count: int = 5) -> list[tuple[Trade, float]]:
        """Return the `count` closed trades that are most like `text`, each with its cosine similarity."""
        matches = self._service.search_trades(text, count)
        return [(match.trade, match.similarity) for match in matches]

    def deposit(self, amount: float) -> None:
        """Add `amount` in the account's currency. Raises InputError if it is out of range."""
        self._service.deposit_cash(amount)

    def withdraw(self, amount: float) -> None:
        """Remove `amount` in the account's currency. Raises InputError if it exceeds the free cash."""
        self._service.withdraw_cash(amount)

    def set_goal(self, text: str) -> None:
        """Set the goal that the deciding roles see to `text`. Raises InputError if it is too long."""
        self._service.set_goal(text)

    def preview_holdings(
        self, path: Path | str, day: DateLike | None = None, account: str | None = None
    ) -> ImportPreview:
        """Return what `import_holdings` would read and change for `path`, `day` and `account`. Nothing is written."""
        return HoldingsService(self.application).preview_import(path, day, account)

    def import_holdings(self, path: Path | str, day: DateLike | None = None, account: str | None = None) -> int:
        """Import the holdings file at `path`, and return the number of its positions and other assets.

        Args:
            path: A broker's export of positions.
            day: The valuation date. The default is the statement's date, or else the latest close.
            account: The source account, if the file names none.

        Raises:
            InputError: The file is invalid. Nothing was written.
        """
        service = HoldingsService(self.application)
        preview = service.preview_import(path, day, account)
        service.commit_import(preview)
        return preview.holding_count
