"""`demo`: build a memory and run an analysis on the bundled sample, with no key and no data vendor."""

from cli import options
from cli.analyze import run_analysis
from cli.output import count_rows, print_stderr
from cli.progress import ProgressDisplay

_NEXT_STEPS = """\
Try next (after `make demo`, first run: source .venv/bin/activate):
  tradingagents         # asks what to analyse; works with no key
  tradingagents doctor  # checks keys, model, data and memory"""


def run_demo(as_json: options.Json = False) -> None:
    """Build a memory from the bundled sample and analyse one stock. Needs no key.

    \b
    Example:
      tradingagents demo
    """
    from tradingagents.application import Application
    from tradingagents.services.demo import DEMO_DATE, DEMO_TICKER, build_demo_memory, create_demo_settings

    with Application(create_demo_settings(options.load_cli_settings().home)) as application:
        print_stderr("The demo uses bundled closes of 20 US stocks. They end in December 2022.")
        print_stderr(f"Its memory is kept apart from yours, in {application.settings.home}")
        with ProgressDisplay() as progress:
            result = build_demo_memory(application, application.create_context(listener=progress))
        print_stderr(f"The memory holds {result.build.samples:,} past situations.")
        run_analysis(
            application, [DEMO_TICKER], DEMO_DATE, as_json, reserved_rows=count_rows(_NEXT_STEPS), is_in_history=False
        )
    print_stderr(_NEXT_STEPS)
