"""The settings as a plain dict, with the environment's values already in it."""

from typing import Any

from tradingagents.settings import load_settings

DEFAULT_CONFIG: dict[str, Any] = load_settings().model_dump(mode="json")
