"""A console that removes terminal control characters from untrusted text."""

from typing import Any

from rich.console import Console
from rich.text import Text

from tradingagents.domain.text import strip_control_chars


class PlainConsole(Console):
    """A Rich console that strips the escape sequences which Rich itself passes through."""

    def render_str(self, text: str, **options: Any) -> Text:
        """Return `text` without control characters, rendered with `options`. Rich calls this for every string."""
        return super().render_str(strip_control_chars(text), **options)
