"""`ask`: follow-up questions about a saved analysis."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from cli import options
from cli.completion import complete_run_ids
from cli.output import print_json, print_stdout, show_spinner

if TYPE_CHECKING:
    from tradingagents.services.ask import AskResult


def ask_question(
    run_id: Annotated[
        str,
        Argument(metavar="RUN", help="The start of an id, or the code at its end.", autocompletion=complete_run_ids),
    ],
    question: Annotated[
        str | None, Argument(metavar="[QUESTION]", help="Without one, the saved answers are shown.", show_default=False)
    ] = None,
    provider: options.Provider = None,
    model: options.Model = None,
    backend_url: options.BackendUrl = None,
    language: options.Language = None,
    max_cost: options.MaxCost = None,
    fresh: options.Fresh = False,
    as_json: options.Json = False,
) -> None:
    """Ask about a past analysis, in one model call.

    \b
    Examples:
      tradingagents ask NVDA-2024-02-15 "What was the bear's best point?"
      tradingagents ask NVDA-2024-02-15
    """
    from tradingagents.services.ask import ask_about_run, list_answers

    flags = {"backend_url": backend_url, "output_language": language, "max_cost_usd": max_cost, "fresh": fresh or None}
    with options.open_application(provider, model, **flags) as application:
        if question is None:
            _print_saved_answers(list_answers(application, run_id), as_json)
            return
        with show_spinner("Asking"):
            result = ask_about_run(application, application.create_context(), run_id, question)
    if as_json:
        print_json(result.to_json())
    else:
        print_stdout(_format_answer(result))


def _print_saved_answers(results: list[AskResult], as_json: bool) -> None:
    if as_json:
        print_json([result.to_json() for result in results])
        return
    entries = (f"Question: {result.question}\n\n{_format_answer(result)}" for result in results)
    print_stdout("\n\n".join(entries) or "This run has no saved answers.")


def _format_answer(result: AskResult) -> str:
    from tradingagents.reports.formatting import format_usage

    return "\n".join([result.answer, "", *result.notes, f"Answered by {result.model}. {format_usage(result.usage)}"])
