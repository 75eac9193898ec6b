"""Interactive prompts. Ctrl-C in any of them raises KeyboardInterrupt."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import questionary
from questionary import Choice, Style
from rich.text import Text

from cli.output import create_console
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.text import collapse_whitespace

# The terminal's own colours, which are readable on light and dark backgrounds.
_STYLE = Style(
    [
        *((name, "fg:ansicyan bold") for name in ("qmark", "pointer")),
        ("answer", "fg:ansicyan nobold"),
        ("selected", "noreverse"),
        ("validation-toolbar", "bg:default fg:ansired"),
    ]
)
_PROMPT_OPTIONS: dict[str, Any] = {"style": _STYLE, "erase_when_done": True}


def get_validation_error(text: str, parse: Callable[[str], object]) -> str | None:
    """Return the message of the TradingAgentsError that `parse` raises for `text`, on one line, or None."""
    try:
        parse(text)
    except TradingAgentsError as error:
        return collapse_whitespace(str(error))
    return None


def ask_text[T](
    question: str, parse: Callable[[str], T], default: str = "", hint: str = "", is_secret: bool = False
) -> T:
    """Prompt for a line of text until it is valid, and return it parsed.

    Args:
        question: The prompt.
        parse: Converts the text. It runs on each keystroke, and its TradingAgentsError is displayed.
        default: The text that replaces an empty answer.
        hint: Displayed if there is no default.
        is_secret: Whether the text is masked.
    """
    instruction = f"[{collapse_whitespace(default)}]" if default else hint and f"({hint})"
    create_prompt = questionary.password if is_secret else questionary.text
    prompt = create_prompt(
        question,
        validate=lambda text: get_validation_error(text.strip() or default, parse) or True,
        instruction=instruction or None,
        **_PROMPT_OPTIONS,
    )
    answer = prompt.unsafe_ask().strip() or default
    _echo_answer(question, "hidden" if answer and is_secret else answer or "none")
    return parse(answer)


def ask_choice(question: str, choices: Mapping[str, str], default: str) -> str:
    """Prompt with `question` for a key of `choices`, which maps to descriptions, starting at `default`."""
    width = max(map(len, choices))
    rows = [
        Choice(f"{name:<{width}}  {collapse_whitespace(description)}", name) for name, description in choices.items()
    ]
    answer: str = questionary.select(
        question, rows, default, instruction="(arrows move)", **_PROMPT_OPTIONS
    ).unsafe_ask()
    _echo_answer(question, answer)
    return answer


def ask_choices(question: str, choices: Sequence[str], default: Collection[str]) -> list[str]:
    """Prompt with `question` for one or more of `choices`, with `default` selected, and return the selection."""
    answers: list[str] = questionary.checkbox(
        question,
        [Choice(name, checked=name in default) for name in choices],
        validate=lambda selection: bool(selection) or "Choose at least one.",
        instruction="(arrows move, Space ticks)",
        **_PROMPT_OPTIONS,
    ).unsafe_ask()
    _echo_answer(question, ", ".join(answers))
    return answers


def ask_confirmation(question: str) -> bool:
    """Return whether the user answers yes to `question`."""
    # With auto_enter, the Enter after "y" would answer the next prompt.
    answer: bool = questionary.confirm(question, auto_enter=False, **_PROMPT_OPTIONS).unsafe_ask()
    _echo_answer(question, "yes" if answer else "no")
    return answer


def _echo_answer(question: str, answer: str) -> None:
    """Print a line in place of the erased prompt, so that an accepted default is visible too."""
    label = f"{question}:" if question[-1].isalpha() else question
    create_console().print(Text.assemble((label, "bold"), (f" {collapse_whitespace(answer)}", "cyan")))
