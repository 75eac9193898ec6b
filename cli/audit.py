"""`audit`: check that nothing after a date reaches a prompt."""

from typing import Annotated

import typer
from typer import Argument, Option

from cli import options
from cli.output import create_console, print_json, show_spinner


def audit_prompts(
    ticker: Annotated[str, Argument(metavar="TICKER")],
    date: Annotated[str, Option(metavar="YYYY-MM-DD", help="The date of the analysis.")],
    policy: Annotated[
        str, Option(metavar="NAME", help="Your own as module:function, to compare its context and decision.")
    ] = "desk",
    depth: options.Depth = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Check that nothing after a date reaches a prompt. Needs no model.

    \b
    Example:
      tradingagents audit NVDA --date 2024-02-15
    """
    with (
        options.open_application(depth=depth, data_dir=data_dir, memory_dir=memory_dir) as application,
        show_spinner("Comparing prompts with the future removed and scrambled"),
    ):
        from tradingagents.policies.own.user_code import import_policy
        from tradingagents.services.audit import audit_analysis

        result = audit_analysis(application, ticker, date, import_policy(policy))
    console = create_console()
    if as_json:
        print_json(result.to_json())
    elif not result.leaks:
        console.print(f"No leak in {result.ticker} on {result.date}.", style="bold green")
        is_own = ":" in policy
        subject = "inputs and outputs of the policy" if is_own else "prompts"
        console.print(
            f"All {result.prompts} {subject} stayed the same with the future removed, and with it scrambled, in: "
            f"{', '.join(result.checked)}.\n"
            "This cannot see a model's training data, survivorship, or a vendor's silent revisions."
        )
        if is_own:
            console.print("Nor can it see data that the policy reads itself, or anything after its first model call.")
    else:
        for leak in result.leaks:
            console.print(f"Leak from {leak.source}, with the future {leak.change}, to {leak.role}:", style="bold red")
            console.print(f"  as it is: {leak.original}\n  altered:  {leak.altered}")
    if result.leaks:
        raise typer.Exit(1)
