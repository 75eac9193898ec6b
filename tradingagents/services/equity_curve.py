"""The history of the paper account's equity."""

from datetime import date

from tradingagents.services.portfolio import PortfolioService


class EquityCurveService(PortfolioService):
    """The paper account, with its daily closes."""

    def get_equity_curve(self) -> dict[date, float]:
        """Return the tradable equity at each close with a position or an order, in date order. It includes deposits."""
        entries = [*self._account.ledger.list_entries(["snapshot"]), *self._project(None)[0].entries]
        snapshots = (entry for entry in entries if entry.kind == "snapshot" and "equity" in entry.figures)
        return dict(sorted({entry.day: entry.figures["equity"] for entry in snapshots}.items()))
