"""A prompt, and how it is trimmed when it exceeds a model's context."""

import re
from dataclasses import dataclass, replace

from tradingagents.domain.text import truncate_text

_TASK_HEADING = "\n\n## Your task"
_TARGET_LENGTH_RATIO = 0.6
_MIN_LINE_LENGTH = 80
_DATED_LINE = re.compile(r"(- )?\d{4}-\d\d-\d\d")
# These sections state the limits on an order, so trimming them would change the task.
_PROTECTED_HEADINGS = ("## Position", "## Account")


@dataclass(frozen=True)
class Prompt:
    """The two messages of a request.

    Attributes:
        system: The system message.
        user: Sections joined by blank lines, ending with "## Your task" and the reply's keys.
    """

    system: str
    user: str

    def __str__(self) -> str:
        return f"{self.system}\n\n{self.user}"

    def trim_evidence(self) -> Prompt | None:
        """Return a copy with about 40% less evidence, removed from the longest sections, or None if none can be."""
        evidence, heading, task = self.user.rpartition(_TASK_HEADING)
        sections = evidence.split("\n\n")
        max_length = max(map(len, sections))
        while True:
            max_length = int(max_length * 0.9)
            trimmed = "\n\n".join(
                section if _is_protected(section, sections) else _trim_section(section, max_length)
                for section in sections
            )
            if len(trimmed) <= len(evidence) * _TARGET_LENGTH_RATIO or max_length == 0:
                return replace(self, user=trimmed + heading + task) if len(trimmed) < len(evidence) else None


def _is_protected(section: str, sections: list[str]) -> bool:
    is_snapshot = section is sections[0] and section.startswith("# ")
    return is_snapshot or section.startswith(_PROTECTED_HEADINGS)


def _trim_section(section: str, max_length: int) -> str:
    # Removes the oldest dated lines first, then truncates all lines equally, so both sides of a debate remain.
    lines, length = section.split("\n"), len(section)
    for dated_line in [line for line in lines if _DATED_LINE.match(line)][:-1]:
        if length > max_length:
            lines.remove(dated_line)
            length -= len(dated_line) + 1
    if length > max_length:
        lines = [_truncate_line(line, max(max_length // len(lines), _MIN_LINE_LENGTH)) for line in lines]
    return "\n".join(lines)


def _truncate_line(line: str, max_length: int) -> str:
    if len(line) <= max_length:
        return line
    truncated = truncate_text(line, max_length - 1)
    # Untrusted text must stay inside its quotes.
    has_open_quote = re.sub(r"\\.", "", truncated).count('"') % 2 == 1
    return f'{truncated}"' if has_open_quote else truncated
