"""`tradingagents` with no arguments: prompt for the inputs, then run the analysis."""

from datetime import date
from functools import partial

from cli import questions
from cli.analyze import run_analysis
from cli.answers import Answers
from cli.model_questions import ask_model, offer_to_save
from cli.output import count_rows, create_console, on_interrupt, print_error, print_stdout, show_spinner
from cli.progress import ProgressDisplay
from tradingagents.application import Application
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.text import truncate_text
from tradingagents.llm.keys import list_configured_keys
from tradingagents.services.preflight import InitialBuildPlan, Preflight
from tradingagents.services.setup import needs_sec_contact, validate_sec_contact
from tradingagents.settings import ANALYSTS, Settings, get_env_name, load_settings

_DEPTH_DESCRIPTIONS = {
    "quick": "5 model calls: the five roles with a memory",
    "standard": "up to 12: analysts, a debate and three risk voices",
    "deep": "up to 17: two rounds of each debate",
}
_MAX_TICKER_LIST_CHARS = 66


def run_interactive() -> None:
    """Prompt for the inputs, run the analysis, and print the equivalent command.

    Raises:
        TradingAgentsError: The settings are invalid, or the analysis cannot start.
        KeyboardInterrupt: The user pressed Ctrl-C.
    """
    settings = load_settings()
    with Application(settings) as application:
        preflight = Preflight(application)
        _print_banner(settings, preflight)
        answers, settings = _ask_questions(settings, preflight, Answers.load_last(settings.home))
    answers.save_answers(settings.home)
    if needs_sec_contact(settings, answers.analysts):
        settings = _ask_sec_contact(settings)
    run_settings = answers.to_settings().with_changes(sec_contact=settings.sec_contact)
    footer = f"The same, in one line:\n{answers.format_command(settings)}"
    try:
        with Application(run_settings.with_credentials(settings.credentials)) as application:
            _offer_memory_build(application, answers)
            run_analysis(application, answers.tickers, answers.date, as_json=False, reserved_rows=count_rows(footer))
    finally:
        print_stdout(footer)  # after a failure, this command resumes the analysis


def _print_banner(settings: Settings, preflight: Preflight) -> None:
    console = create_console()
    console.print("TradingAgents", style="bold", end="  ")
    console.print("Enter takes the default, and Ctrl-C leaves.", style="dim")
    tickers = truncate_text(" ".join(preflight.known_tickers), _MAX_TICKER_LIST_CHARS)
    console.print(f"Data folder: {tickers}" if tickers else "Data: Yahoo, and any vendor with a key", style="dim")
    console.print(f"Keys set: {', '.join(list_configured_keys(settings.credentials)) or 'none'}\n", style="dim")


def _ask_questions(settings: Settings, preflight: Preflight, previous: Answers) -> tuple[Answers, Settings]:
    # A previous answer is the default only while it is still valid.
    candidates = [" ".join(previous.tickers), "NVDA", *preflight.known_tickers]
    default_tickers = next(
        (text for text in candidates if not questions.get_validation_error(text, preflight.validate_tickers)), ""
    )
    tickers = questions.ask_text("Ticker, or several", preflight.validate_tickers, default_tickers)

    validate_date = partial(preflight.validate_date, tickers)
    is_date_valid = previous.date and not questions.get_validation_error(previous.date, validate_date)
    default_date = str(previous.date) if is_date_valid else preflight.get_latest_date(tickers)
    day = questions.ask_text("Date", validate_date, default_date)

    analysts = questions.ask_choices("Analysts", ANALYSTS, set(previous.analysts) & set(ANALYSTS) or settings.analysts)
    default_depth = previous.depth if previous.depth in _DEPTH_DESCRIPTIONS else settings.depth
    depth = questions.ask_choice("Depth", _DEPTH_DESCRIPTIONS, default_depth)
    choice, settings = ask_model(settings, previous.choice)
    answers = Answers(
        tickers=tickers, date=day.isoformat() if day else None, analysts=analysts, depth=depth, choice=choice
    )
    return answers, settings


def _ask_sec_contact(settings: Settings) -> Settings:
    print_stdout("  The SEC gives fundamentals only to requests that carry an email address.")
    validate_contact = partial(validate_sec_contact, settings)
    if contact := questions.ask_text("Your email address", validate_contact, hint="Enter to go without"):
        offer_to_save(settings, {get_env_name("sec_contact"): contact})
    return settings.with_changes(sec_contact=contact or None)


def _offer_memory_build(application: Application, answers: Answers) -> None:
    preflight = Preflight(application)
    with show_spinner("Opening the memory"):
        from tradingagents.services.memory_build import build_memory

        plan = preflight.plan_initial_build(answers.tickers, date.fromisoformat(answers.date) if answers.date else None)
    if plan is None:
        return
    print_stdout("  The memory is empty, so the roles have no history to learn from.")
    if not questions.ask_confirmation(f"Build one from {len(plan.tickers):,} tickers? It calls no model."):
        return
    resume_hint = f"To finish the memory: {_format_build_command(plan, application.settings)}"
    try:
        with on_interrupt(resume_hint), ProgressDisplay() as progress:
            context = application.create_context(listener=progress)
            build = build_memory(application, context, plan.tickers, plan.start, plan.end, interval=plan.interval).build
    except TradingAgentsError as error:
        print_error(f"{error} The analysis continues without a memory.")
        return
    failure_note = f" Left out: {', '.join(build.failures)}." if build.failures else ""
    print_stdout(f"  The memory holds {build.samples:,} past situations.{failure_note}")


def _format_build_command(plan: InitialBuildPlan, settings: Settings) -> str:
    flags = {"--start": plan.start, "--end": plan.end, "--interval": plan.interval}
    command = "tradingagents memory build --all" if settings.data_dir else "tradingagents memory build"
    return command + "".join(f" {flag} {value}" for flag, value in flags.items() if value)
