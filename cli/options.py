"""Options that several commands share, and their conversion to settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cli.completion import ANALYSTS, complete_choices

if TYPE_CHECKING:
    from tradingagents.application import Application
    from tradingagents.settings import Settings

Json = Annotated[bool, Option("--json", help="Print JSON only on stdout.")]
Tickers = Annotated[list[str], Argument(metavar="TICKER", help="Such as NVDA, BRK.B, 0700.HK or BTC-USD.")]
OptionalTickers = Annotated[list[str] | None, Argument(metavar="[TICKER]...", show_default=False)]
All = Annotated[bool, Option("--all", help="Every ticker in the data folder.")]
DataDir = Annotated[Path | None, Option(metavar="DIR", help="Read this data folder, and contact no data vendor.")]
MemoryDir = Annotated[Path | None, Option(metavar="DIR", help="The memory folder.")]
AsOf = Annotated[str | None, Option(metavar="DATE", help="Only what was known by the end of this day.")]
Provider = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="openai, rules, ollama, openai_compatible, anthropic, ...",
        autocompletion=complete_choices("provider"),
    ),
]
Model = Annotated[str | None, Option(metavar="NAME", help="One model for every role.")]
DeepModel = Annotated[str | None, Option(metavar="NAME", help="The model of the two managers.")]
QuickModel = Annotated[str | None, Option(metavar="NAME", help="The model of the other roles.")]
BackendUrl = Annotated[str | None, Option(metavar="URL", help="The model server's address.")]
Fresh = Annotated[bool, Option("--fresh", help="Ask again, instead of reusing saved replies.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Work in N processes. Needs the `scale` extra.")]
MaxCost = Annotated[float | None, Option(metavar="USD", help="Stop, ready to resume, at this spending.")]
Depth = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="quick, standard or deep: 5, 12 or 17 model calls at most.",
        autocompletion=complete_choices("depth"),
    ),
]
Analysts = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help=f"Any of {', '.join(ANALYSTS)}.", autocompletion=complete_choices("analysts")),
]
Language = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The language that models write in. [default: English]",
        autocompletion=complete_choices("language"),
    ),
]


def load_cli_settings(provider: str | None = None, model: str | None = None, **flags: Any) -> Settings:
    """Return the environment's settings, overridden by each argument that is not None.

    Args:
        provider: The provider of both model tiers.
        model: The model of each tier that `flags` does not set.
        **flags: Other overrides, by setting name.

    Raises:
        InputError: A setting is invalid.
    """
    from tradingagents.settings import load_settings

    overrides = {key: value for key, value in flags.items() if value is not None}
    if provider is not None:
        # The flag takes precedence over a provider that the environment sets for one tier.
        overrides |= {"llm_provider": provider, "deep_think_provider": None, "quick_think_provider": None}
    if model is not None:
        overrides = {"deep_think_llm": model, "quick_think_llm": model} | overrides
    return load_settings(overrides)


def open_application(provider: str | None = None, model: str | None = None, **flags: Any) -> Application:
    """Return an application with the settings of `load_cli_settings` for these arguments. The caller closes it."""
    from tradingagents.application import Application

    return Application(load_cli_settings(provider, model, **flags))
