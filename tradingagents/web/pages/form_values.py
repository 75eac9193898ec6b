"""Submitted fields as text, so that a page can show them again after an error."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.responses import Response

from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.text import quote_input
from tradingagents.web.rendering import render_page


@dataclass
class Submission:
    """The `fields` of `request` as (name, text) pairs, and the `error` that they caused, if any."""

    request: Request
    fields: list[tuple[str, str]]
    error: str = ""
    status_code: int = 200

    @property
    def values(self) -> dict[str, str]:
        """The text of each field by name. A missing field is empty."""
        return defaultdict(str, self.fields)

    def list_values(self, name: str) -> list[str]:
        """Return the text of every field called `name`."""
        return [text for field_name, text in self.fields if field_name == name]

    def parse_number[T: (int, float)](self, name: str, number_type: type[T]) -> T | None:
        """Return the field `name` as `number_type`, or None if it is empty. Raises InputError for other text."""
        try:
            return number_type(text) if (text := self.values[name]) else None
        except ValueError:
            expected = "an integer" if number_type is int else "a number"
            raise InputError(f"{name} must be {expected}, not {quote_input(self.values[name])}.") from None

    @contextmanager
    def capture_error(self) -> Generator[None]:
        """Suppress a TradingAgentsError of the block, and keep its redacted message as `error`."""
        try:
            yield
        except TradingAgentsError as error:
            self.error = redact_text(str(error))
            self.status_code = 400 if isinstance(error, InputError) else 503

    def render_page(self, template: str, **values: object) -> Response:
        """Return the page of `template`, with `values`, the fields as `form`, and `error` as variables."""
        return render_page(self.request, template, self.status_code, form=self.values, error=self.error, **values)


async def read_submission(request: Request) -> Submission:
    """Return the stripped text fields of the form of `request` if it is a POST, or else of its query string."""
    fields = await request.form() if request.method == "POST" else request.query_params
    return Submission(request, [(name, text.strip()) for name, text in fields.multi_items() if isinstance(text, str)])


Submitted = Annotated[Submission, Depends(read_submission)]
