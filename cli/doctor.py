"""`doctor`: check the keys, models, data and stores that an analysis needs."""

import typer

from cli import options
from cli.output import create_console, print_json, show_spinner

_STATUS_STYLES = {"ok": "green", "off": "dim", "warning": "yellow", "broken": "bold red"}


def check_setup(
    provider: options.Provider = None,
    model: options.Model = None,
    backend_url: options.BackendUrl = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Check keys, model, data, memory and account.

    Each model gets one tiny call, and no key is shown. The exit status is 1 if something needed is broken.

    \b
    Examples:
      tradingagents doctor
      tradingagents doctor --provider ollama --model qwen3 --json
    """
    from rich.table import Table
    from rich.text import Text

    application = options.open_application(
        provider, model, backend_url=backend_url, data_dir=data_dir, memory_dir=memory_dir
    )
    with application, show_spinner("Checking keys, model, data, memory and account"):
        from tradingagents.services.doctor import diagnose_setup

        diagnosis = diagnose_setup(application)
    checks, broken_names = diagnosis.checks, diagnosis.broken_names
    if as_json:
        print_json(diagnosis.to_json())
    else:
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(no_wrap=True, style="bold")
        table.add_column(overflow="fold")
        for check in checks:
            table.add_row(Text(check.status, _STATUS_STYLES[check.status]), check.name, check.summary)
        console = create_console()
        console.print(table)
        for check in checks:
            if check.remedy:  # printed at the full width
                console.print(f"\nFor the {check.name}:\n{check.remedy}")
        console.print(
            f"\nTo fix first: {', '.join(broken_names)}." if broken_names else "\nReady to analyse.", style="bold"
        )
    if broken_names:
        raise typer.Exit(1)
