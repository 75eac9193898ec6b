"""The paper account: its positions, cash, risk and journal."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response

from tradingagents.domain.inputs import parse_amount, parse_choice
from tradingagents.reports.charts.lines import render_line_chart
from tradingagents.services.equity_curve import EquityCurveService
from tradingagents.services.portfolio import PortfolioService
from tradingagents.services.risk import get_portfolio_risk, parse_what_if
from tradingagents.web.pages.form_values import Submitted
from tradingagents.web.rendering import redirect_to
from tradingagents.web.state import WebState

router = APIRouter(prefix="/portfolio")

_JOURNAL_PAGE_SIZE = 50


@router.get("")
def show_portfolio(state: WebState, submission: Submitted) -> Response:
    """Render the balances, the equity curve, the holdings and the cash form."""
    service = EquityCurveService(state.application)
    snapshot, curve, chart = service.get_snapshot(), service.get_equity_curve(), None
    if len(curve) > 1:
        chart = render_line_chart(list(curve), {"Equity": list(curve.values())}, "Cash and positions at each close")
    return submission.render_page("portfolio.html", snapshot=snapshot, account=snapshot.state, chart=chart)


@router.post("")
def transfer_cash(state: WebState, submission: Submitted) -> Response:
    """Deposit or withdraw the field `amount`, as the field `direction` says."""
    with submission.capture_error():
        service, amount = PortfolioService(state.application), parse_amount(submission.values["amount"])
        if parse_choice(submission.values["direction"], ("deposit", "withdraw"), "direction") == "deposit":
            service.deposit_cash(amount)
            return redirect_to(submission.request, "/portfolio", f"Deposited {amount:,.2f}.")
        service.withdraw_cash(amount)
        return redirect_to(submission.request, "/portfolio", f"Withdrew {amount:,.2f}.")
    return show_portfolio(state, submission)


@router.get("/risk")
def show_risk(state: WebState, submission: Submitted) -> Response:
    """Render the account's risk, beside that of the weights in the field `what_if`."""
    risk = None
    with submission.capture_error():
        pairs = "=".join(map(str.strip, submission.values["what_if"].split("="))).replace(",", " ").split()
        risk = get_portfolio_risk(state.application, None, parse_what_if(pairs))
    submission.error = submission.error.replace("--what-if", "What if")
    return submission.render_page("portfolio_risk.html", risk=risk)


@router.get("/journal")
def show_journal(state: WebState, submission: Submitted, page: Annotated[int, Query(ge=1, le=10_000)] = 1) -> Response:
    """Render the `page` of the journal, newest first, or the closed trades that are most like the field `like`."""
    service, matches = PortfolioService(state.application), None
    if text := submission.values["like"]:
        with submission.capture_error():
            matches = service.search_trades(text)
    end = page * _JOURNAL_PAGE_SIZE
    entries = service.list_journal(end + 1)[::-1]
    return submission.render_page(
        "portfolio_journal.html",
        entries=entries[end - _JOURNAL_PAGE_SIZE : end],
        page=page,
        has_older=len(entries) > end,
        matches=matches,
    )
