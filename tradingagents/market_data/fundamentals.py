"""The fundamentals analyst's evidence, built from the statements known on a date."""

from collections.abc import Sequence
from dataclasses import replace

from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact
from tradingagents.market_data.statement import Statement, format_compact
from tradingagents.market_data.stock import Stock
from tradingagents.market_data.valuation import compute_market_value, get_split_since_filing

_MAX_PERIODS = 5


def build_fundamentals(statements: Sequence[Fact], stock: Stock, row: int) -> tuple[Fact, ...]:
    """Return one fact per section: recent periods, trailing year, balance sheet and valuation.

    Args:
        statements: The statement facts known at the cutoff, oldest first.
        stock: Supplies the close and the splits.
        row: The index of the last bar at the cutoff.

    Returns:
        Facts with the `known_at` of the latest period's filing; empty if no fact is a statement.
    """
    by_period: dict[object, tuple[Statement, Fact]] = {}
    for fact in statements:
        if statement := Statement.from_fact(fact):
            by_period.setdefault(statement.period_end, (statement, fact))
    if not by_period:
        return ()
    ordered = sorted(by_period.values(), key=lambda pair: pair[0].period_end)
    latest, filing = ordered[-1]
    comparable = [statement for statement, _ in ordered if statement.currency == latest.currency]
    end, currency = latest.period_end, latest.currency
    is_quarterly = "revenue" in latest.amounts or "net_income" in latest.amounts
    periods = [
        _format_period(statement, "" if is_quarterly else "_year", stock, row)
        for statement in comparable[::-1][:_MAX_PERIODS]
    ]
    sections = {
        f"Recent {'quarters' if is_quarterly else 'years'} in {currency}, newest first": " ".join(
            filter(None, periods)
        ),
        f"Twelve months to {end}, in {currency}": _format_trailing_year(latest.amounts),
        f"Balance sheet at {end}, in {currency}": _format_balance_sheet(latest.amounts),
        f"Valuation at the close of {stock.history.dates[row]}": _format_valuation(comparable, stock, row),
    }
    return tuple(replace(filing, title=title, text=text, figures={}) for title, text in sections.items() if text)


def _format_period(statement: Statement, suffix: str, stock: Stock, row: int) -> str:
    amounts = statement.amounts
    eps = amounts.get(f"eps{suffix}")
    # A foreign issuer's earnings are for an ordinary share, which may not be what trades.
    split = None if statement.is_foreign else get_split_since_filing(statement, stock, row)
    text = _join_clauses(
        _format_with_growth("revenue", amounts, f"revenue{suffix}"),
        _format_percent("operating margin", amounts.get(f"operating_income{suffix}"), amounts.get(f"revenue{suffix}")),
        _format_amount("net income", amounts.get(f"net_income{suffix}")),
        f"diluted EPS {eps / split:.2f}" if eps is not None and split else "",
    )
    return text and f"To {statement.period_end}: {text}"


def _format_trailing_year(amounts: dict[str, float]) -> str:
    revenue = amounts.get("revenue_year")
    gross = amounts.get("gross_profit_year", _subtract_amounts(amounts, "revenue_year", "cost_of_revenue_year"))
    return _join_clauses(
        _format_with_growth("revenue", amounts, "revenue_year") or "revenue unavailable",
        _format_with_growth("net income", amounts, "net_income_year"),
        _format_percent("gross margin", gross, revenue),
        _format_percent("operating margin", amounts.get("operating_income_year"), revenue),
        _format_percent("net margin", amounts.get("net_income_year"), revenue),
        _format_percent("return on closing equity", amounts.get("net_income_year"), amounts.get("equity")),
        _format_amount("operating cash flow", amounts.get("operating_cash_flow_year")),
        _format_amount("capital spending", amounts.get("capital_spending_year")),
        _format_amount("free cash flow", _compute_free_cash_flow(amounts)),
    )


def _format_balance_sheet(amounts: dict[str, float]) -> str:
    line_items = ("cash", "short_term_investments", "assets", "equity")
    qualifier = " at least" if amounts.get("debt_is_partial") else ""
    return _join_clauses(
        *(_format_amount(line_item.replace("_", " "), amounts.get(line_item)) for line_item in line_items),
        _format_amount(f"debt{qualifier}", amounts.get("debt")) or "debt unavailable",
        _format_multiple(f"debt to equity{qualifier}", amounts.get("debt"), amounts.get("equity")),
        _format_percent("liabilities to assets", amounts.get("liabilities"), amounts.get("assets")),
    )


def _format_valuation(statements: Sequence[Statement], stock: Stock, row: int) -> str:
    try:
        value = compute_market_value(statements, stock, row)
    except UnavailableError as error:
        return f"Unavailable, as {error}."
    amounts = statements[-1].amounts
    earnings = amounts.get("net_income_year")
    return _join_clauses(
        f"market value {statements[-1].currency} {format_compact(value)}",
        "no P/E, after a loss"
        if earnings is not None and earnings < 0
        else _format_multiple("trailing P/E", value, earnings),
        _format_multiple("price to sales", value, amounts.get("revenue_year")),
        _format_multiple("price to book", value, amounts.get("equity")),
        _format_percent("free cash flow yield", _compute_free_cash_flow(amounts), value),
    )


def _compute_free_cash_flow(amounts: dict[str, float]) -> float | None:
    return _subtract_amounts(amounts, "operating_cash_flow_year", "capital_spending_year")


def _subtract_amounts(amounts: dict[str, float], minuend: str, subtrahend: str) -> float | None:
    return amounts[minuend] - amounts[subtrahend] if minuend in amounts and subtrahend in amounts else None


def _format_with_growth(label: str, amounts: dict[str, float], name: str) -> str:
    if name not in amounts:
        return ""
    text, prior_value = _format_amount(label, amounts[name]), amounts.get(f"{name}_before")
    if prior_value is None:
        return text
    if prior_value > 0 and amounts[name] >= 0:
        return f"{text} ({amounts[name] / prior_value - 1:+.1%} on the year)"
    return f"{text} ({format_compact(prior_value)} a year before)"


def _format_amount(label: str, value: float | None) -> str:
    return "" if value is None else f"{label} {format_compact(value)}"


def _format_percent(label: str, numerator: float | None, denominator: float | None) -> str:
    return (
        f"{label} {numerator / denominator:.1%}"
        if numerator is not None and denominator is not None and denominator > 0
        else ""
    )


def _format_multiple(label: str, numerator: float | None, denominator: float | None) -> str:
    return (
        f"{label} {numerator / denominator:.2f}"
        if numerator is not None and denominator is not None and denominator > 0
        else ""
    )


def _join_clauses(*parts: str) -> str:
    text = ", ".join(filter(None, parts))
    return text and f"{text}."
