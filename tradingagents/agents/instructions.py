"""The instructions of each task: packaged, registered with an analyst, or replaced through the settings."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from tradingagents.domain.analysts import ANALYST_REGISTRY
from tradingagents.domain.errors import InputError
from tradingagents.domain.text import quote_input
from tradingagents.settings import Settings


@cache
def load_packaged_instructions() -> dict[str, str]:
    """Return the text of each packaged file `prompts/NAME.md`, by name."""
    return {
        path.name.removesuffix(".md"): path.read_text(encoding="utf-8").strip()
        for path in files("tradingagents.agents").joinpath("prompts").iterdir()
        if path.name.endswith(".md")
    }


def load_instructions(settings: Settings) -> dict[str, str]:
    """Return every task's instructions by name. In `settings`, `prompts` overrides `prompts_dir`, and both the default.

    Raises:
        InputError: `prompts_dir` is unreadable, or a replacement is empty or names no task.
    """
    analyst_prompts = {name: spec.prompt for name, spec in ANALYST_REGISTRY.get_entries().items() if spec.prompt}
    instructions = load_packaged_instructions() | analyst_prompts
    directory_prompts = _read_directory(settings.prompts_dir) if settings.prompts_dir else {}
    for setting, replacements in (("prompts_dir", directory_prompts), ("prompts", settings.prompts)):
        for name, text in replacements.items():
            if name not in instructions:
                names = ", ".join(sorted(instructions))
                raise InputError(f"{setting} has the unknown prompt {quote_input(name)}. The names are: {names}.")
            if not text.strip():
                raise InputError(f"The prompt {name!r} in {setting} is empty.")
            instructions[name] = text.strip()
    return instructions


def _read_directory(directory: Path) -> dict[str, str]:
    try:
        paths = [path for path in directory.iterdir() if path.suffix == ".md" and not path.name.startswith(".")]
        return {path.stem: path.read_text(encoding="utf-8-sig") for path in paths}
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"prompts_dir must be a directory of UTF-8 files, and {directory} is not: {error}.") from None
