"""`reflect`: settle the decisions whose horizon has passed."""

import typer

from cli import options
from cli.output import create_console, on_interrupt, print_error, print_json, show_spinner


def settle_decisions(
    as_of: options.AsOf = None,
    provider: options.Provider = None,
    model: options.Model = None,
    backend_url: options.BackendUrl = None,
    language: options.Language = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Settle decisions whose horizon has passed, and learn from them.

    \b
    Example:
      tradingagents reflect --as-of 2024-03-01 --provider rules
    """
    application = options.open_application(
        provider, model, backend_url=backend_url, output_language=language, data_dir=data_dir, memory_dir=memory_dir
    )
    with (
        application,
        on_interrupt("What has settled is saved: a rerun resumes from here."),
        show_spinner("Settling decisions"),
    ):
        from tradingagents.services.reflection import settle_due_decisions

        result = settle_due_decisions(application, application.create_context(), as_of)
    settled = result.settled
    if as_json:
        print_json(result.to_json())
    else:
        for settlement in settled.settlements:
            create_console().print(f"{settlement.recorded.ticker} on {settlement.recorded.date}: {settlement.summary}")
        counts = f"{len(settled.settlements)} settled, {result.pending_count} pending"
        print(f"{counts}, {settled.reviews} extended reflections.")
    for problem in settled.problems:
        print_error(problem)
    if settled.problems:
        raise typer.Exit(1)
