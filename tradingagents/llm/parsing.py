"""Parses a model's text into a typed reply. It repairs no JSON, and infers nothing from free text."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

_REASONING_TAG = r"(?:think|thinking|thought|reasoning|scratchpad|seed:think)"
_REASONING_START = rf"<{_REASONING_TAG}>|\[THINK\]|◁think▷|<\|channel\|>analysis"
_REASONING_END = rf"</{_REASONING_TAG}>|\[/THINK\]|◁/think▷|<\|channel\|>final"
_REASONING_BLOCK = re.compile(rf"(?:{_REASONING_START}).*?(?:{_REASONING_END}|\Z)", re.DOTALL | re.IGNORECASE)
_CLOSING_TAG = re.compile(_REASONING_END, re.IGNORECASE)
_NEXT_TOKEN = re.compile(
    rf'(?P<reasoning>{_REASONING_BLOCK.pattern})|(?P<closing>{_REASONING_END})|\{{\s*"', _REASONING_BLOCK.flags
)
_MAX_NESTING_DEPTH = 4
# Each failed decoding can scan the rest of the text, so an unlimited number would take quadratic time.
_MAX_DECODING_FAILURES = 20
_DECODER = json.JSONDecoder(strict=False)


class BadReplyError(Exception):
    """The model's response is not a valid reply.

    Args:
        message: The reason, which a retry appends to the prompt. It never quotes the reply.
        is_truncated: Whether the response stopped at the output token limit.
    """

    def __init__(self, message: str, *, is_truncated: bool = False) -> None:
        super().__init__(message)
        self.is_truncated = is_truncated


def build_json_schema(reply_type: type[BaseModel]) -> dict[str, Any]:
    """Return the JSON schema of `reply_type` as strict modes accept it, without the descriptions in the prompt."""
    fields = reply_type.model_json_schema()["properties"]
    return {
        "title": reply_type.__name__,
        "type": "object",
        "properties": {
            name: {key: value for key, value in field.items() if key not in ("title", "description", "default")}
            for name, field in fields.items()
        },
        "required": list(fields),
        "additionalProperties": False,
    }


def parse_reply[Reply: BaseModel](text: str, reply_type: type[Reply]) -> tuple[Reply, tuple[str, ...]]:
    """Return the `reply_type` in `text`, and the notes that its validators appended to their context.

    Raises:
        BadReplyError: Outside its reasoning, `text` has no valid reply, or several different ones.
    """
    objects = _extract_visible_objects(text)
    if not objects:
        raise BadReplyError("the reply held no JSON object" if _strip_reasoning(text) else "the reply was empty")
    results, error_message = [], f"the reply lacked the keys {', '.join(reply_type.model_fields)}"
    for fields in _find_candidates(objects, reply_type.model_fields, _MAX_NESTING_DEPTH + 1):
        notes: list[str] = []
        try:
            results.append((reply_type.model_validate(fields, context=notes), tuple(notes)))
        except ValidationError as error:
            first_error = error.errors()[0]
            error_message = f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}"
    if not results:
        raise BadReplyError(error_message)
    if any(reply != results[0][0] for reply, _ in results):
        raise BadReplyError("the reply held several different answers")
    return results[0]


def _strip_reasoning(text: str) -> str:
    return _CLOSING_TAG.split(_REASONING_BLOCK.sub("", text))[-1].strip()


def _extract_visible_objects(text: str) -> list[Any]:
    # Scans from left to right, so that a tag inside a JSON string is not parsed as the end of reasoning.
    objects: list[Any] = []
    position, is_truncated, failure_count = 0, False, 0
    while match := _NEXT_TOKEN.search(text, position):
        position = match.end()
        if match["closing"]:  # the chat template opened the tag, so all preceding text is reasoning
            objects, is_truncated = [], False
        elif match["reasoning"]:
            continue
        elif failure_count >= _MAX_DECODING_FAILURES:
            break
        else:
            try:
                value, position = _DECODER.raw_decode(text, match.start())
                objects.append(value)
            except ValueError, RecursionError:
                failure_count += 1
                # Invalid JSON in prose may precede the reply, but an unclosed brace means truncation.
                remainder = text[match.start() :]
                is_truncated |= remainder.count("{") > remainder.count("}")
    if match or is_truncated or (not objects and '{"' in "".join(_strip_reasoning(text).split())):
        raise BadReplyError("the reply was not whole, valid JSON")
    return objects


def _find_candidates(value: Any, field_names: Collection[str], remaining_depth: int) -> Iterator[dict[str, Any]]:
    # Yields the nested objects that have any of `field_names`, ignoring case and punctuation.
    if remaining_depth < 0:
        return
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            value = _DECODER.decode(value)
    if isinstance(value, dict):
        names_by_key = {_normalize_key(name): name for name in field_names}
        fields = {name: item for key, item in value.items() if (name := names_by_key.get(_normalize_key(key)))}
        if fields:
            yield {name: _strip_reasoning(item) if isinstance(item, str) else item for name, item in fields.items()}
        value = [item for key, item in value.items() if not re.fullmatch(_REASONING_TAG, key, re.IGNORECASE)]
    if isinstance(value, list):
        for item in value:
            yield from _find_candidates(item, field_names, remaining_depth - 1)


def _normalize_key(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()
