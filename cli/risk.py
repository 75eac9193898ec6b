"""`portfolio risk`: the range of the whole account, and where its risk comes from."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from cli import options
from cli.output import create_console, print_json, print_stderr, print_stdout, print_table

if TYPE_CHECKING:
    from tradingagents.services.risk import PortfolioRisk


def show_risk(
    what_if: Annotated[
        list[str] | None, Option(metavar="TICKER=WEIGHT", help="Compare with this weight, as 0.1 or 10%. Repeatable.")
    ] = None,
    as_of: options.AsOf = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """The range of the whole account, its sources of risk and past crises.

    \b
    Examples:
      tradingagents portfolio risk
      tradingagents portfolio risk --what-if NVDA=5% --what-if KO=0
    """
    from tradingagents.services.risk import get_portfolio_risk, parse_what_if

    changes = parse_what_if(what_if or ())
    with options.open_application(data_dir=data_dir, memory_dir=memory_dir) as application:
        risk = get_portfolio_risk(application, as_of, changes)
    if risk.unpriced:
        print_stderr(f"The risk is understated: there are no recent prices of {', '.join(risk.unpriced)}.")
    if as_json:
        print_json(risk.to_json())
    elif not risk.weights and not risk.what_if:
        print_stdout("The account holds no position. Try `portfolio import`, or --what-if TICKER=WEIGHT.")
    else:
        _print_ranges(risk)
        _print_details(risk.what_if or risk, ", after the change" if risk.what_if else "")
        _print_crises(risk)


def _print_heading(text: str) -> None:
    create_console().print(f"\n{text}", style="bold")


def _print_ranges(risk: PortfolioRisk) -> None:
    create_console().print(
        f"Risk of {risk.equity:,.2f} {risk.currency or ''}".strip() + f" on {risk.date}", style="bold"
    )
    rows = []
    for horizon in risk.horizons:
        for label, portfolio in (("", risk), (", what if", risk.what_if)):
            if portfolio:
                quantiles, shortfall = (
                    portfolio.horizons[horizon].quantiles,
                    portfolio.horizons[horizon].expected_shortfall,
                )
                returns = (f"{value:+z.1%}" for value in (shortfall, *map(quantiles.get, ("q05", "q50", "q95"))))
                rows.append((f"{horizon} days{label}", *returns, f"{quantiles['q05'] * risk.equity:+z,.0f}"))
    print_table(("Horizon", "Worst 5% mean", "5% point", "Median", "95% point", "5% in money"), rows)
    if risk.what_if and (cash := 1 - sum(risk.what_if.weights.values())) < -1e-9:
        print_stdout(f"The change needs {-cash:.1%} of equity more than the cash.")


def _print_details(risk: PortfolioRisk, suffix: str) -> None:
    if risk.contributions:
        _print_heading(f"Shares of the loss in the worst 5% of months{suffix}")
        holding_rows = [
            (row.ticker, row.sector, f"{row.weight:.1%}", f"{row.share:z.1%}") for row in risk.contributions
        ]
        print_table(("Ticker", "Sector", "Weight", "Share"), holding_rows, text_column_count=2)
        print_stdout("")
        sector_rows = [(row.sector, f"{row.weight:.1%}", f"{row.share:z.1%}") for row in risk.sectors]
        print_table(("Sector", "Weight", "Share"), sector_rows)
    if risk.releases:
        _print_heading(f"Earnings releases ahead{suffix}")
        release_rows = [
            (row.ticker, f"{'about ' * row.is_estimate}{row.date} {row.timing or ''}", f"{row.bad_case:+z.2%}")
            for row in risk.releases
        ]
        print_table(("Ticker", "Date", "5% point, of equity"), release_rows, text_column_count=2)


def _print_crises(risk: PortfolioRisk) -> None:
    if not (crises := (risk.what_if or risk).crises or risk.crises):
        return
    _print_heading("Past crises, replayed")
    portfolios = {"Return": risk} | ({"What if": risk.what_if} if risk.what_if else {})
    columns = [
        {crisis.name: f"{crisis.portfolio_return:+z.1%}" for crisis in portfolio.crises}
        for portfolio in portfolios.values()
    ]
    rows = [
        (crisis.name, ", ".join(crisis.estimated), *(column.get(crisis.name, "n/a") for column in columns))
        for crisis in crises
    ]
    print_table(("Crisis", "Estimated from beta", *portfolios), rows, text_column_count=2)
