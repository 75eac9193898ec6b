"""The answers to the interactive prompts, and their conversion to settings and to a command line."""

import shlex
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from cli import options
from tradingagents.domain.errors import StorageError
from tradingagents.infrastructure.storage import write_text
from tradingagents.settings import Settings

_FILE_NAME = "last_answers.json"


class ModelChoice(BaseModel):
    """The selected `provider`, `model` and `backend_url`. None keeps the configured value."""

    model_config = ConfigDict(frozen=True)

    provider: str | None = None
    model: str | None = None
    backend_url: str | None = None


class Answers(BaseModel):
    """The inputs of one interactive analysis. `date` is in ISO format, or None for today."""

    model_config = ConfigDict(frozen=True)

    tickers: list[str] = []
    date: str | None = None
    analysts: list[str] = []
    depth: str = ""
    choice: ModelChoice | None = None

    @classmethod
    def load_last(cls, home: Path) -> Answers:
        """Return the answers saved in `home`, or empty ones if the file is missing or invalid."""
        try:
            return cls.model_validate_json((home / _FILE_NAME).read_bytes())
        except OSError, ValueError:
            return cls()

    def save_answers(self, home: Path) -> None:
        """Save the answers in `home` as the next defaults. A write error is ignored."""
        with suppress(StorageError):
            write_text(home / _FILE_NAME, self.model_dump_json(indent=1))

    def to_settings(self) -> Settings:
        """Return the environment's settings, overridden by the answers. Raises InputError if one is invalid."""
        choice = self.choice or ModelChoice()
        return options.load_cli_settings(**choice.model_dump(), analysts=self.analysts, depth=self.depth)

    def format_command(self, defaults: Settings) -> str:
        """Return the equivalent shell command, without analysts or a depth that equal those of `defaults`."""
        choice = self.choice or ModelChoice()
        flags = {
            "--date": self.date,
            "--analysts": ",".join(self.analysts) if set(self.analysts) != set(defaults.analysts) else None,
            "--depth": self.depth if self.depth != defaults.depth else None,
            "--provider": choice.provider,
            "--model": choice.model,
            "--backend-url": choice.backend_url,
        }
        arguments = [argument for flag, value in flags.items() if value for argument in (flag, value)]
        return shlex.join(["tradingagents", "analyze", *self.tickers, *arguments])
