"""A table of text."""

from typing import NamedTuple


class Table(NamedTuple):
    """A `title`, column `headings`, and `rows` of formatted cells."""

    title: str
    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]
