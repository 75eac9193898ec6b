"""The result of a model call, and its form in the reply cache."""

import json
from dataclasses import asdict, dataclass

from pydantic import BaseModel

from tradingagents.domain.decision import Usage
from tradingagents.llm.prompt import Prompt

# An entry without "validation_notes" is of version 1, in which these were the only validation notes.
_V1_VALIDATION_PREFIXES = ("No stop:", "No target:")


@dataclass(frozen=True)
class CallResult[Reply: BaseModel]:
    """A validated reply.

    Attributes:
        reply: The reply.
        usage: The usage of every attempt, or of one cached call.
        prompt: The prompt that was sent, which is shorter than the caller's if it had to be trimmed.
        notes: Every note: `validation_notes`, then those on changes to the request.
        validation_notes: The notes that the reply type's validators added.
    """

    reply: Reply
    usage: Usage
    prompt: Prompt
    notes: tuple[str, ...] = ()
    validation_notes: tuple[str, ...] = ()


def encode_result[Reply: BaseModel](result: CallResult[Reply], original_prompt: Prompt) -> str:
    """Return the cache entry of `result`. It includes the prompt only if that differs from `original_prompt`."""
    return json.dumps(
        {
            "reply": result.reply.model_dump(mode="json"),
            "notes": result.notes,
            "validation_notes": result.validation_notes,
            "trimmed": None if result.prompt == original_prompt else asdict(result.prompt),
        }
    )


def decode_result[Reply: BaseModel](
    entry: bytes, reply_type: type[Reply], original_prompt: Prompt
) -> CallResult[Reply] | None:
    """Return the `reply_type` result of `original_prompt` that the cache `entry` stores, or None if it is corrupt."""
    try:
        fields = json.loads(entry)
        notes = tuple(fields["notes"])
        v1_notes = (note for note in notes if note.startswith(_V1_VALIDATION_PREFIXES))
        return CallResult(
            reply=reply_type.model_validate(fields["reply"]),
            usage=Usage(calls=1, cached_calls=1),
            prompt=Prompt(**fields["trimmed"]) if fields["trimmed"] else original_prompt,
            notes=notes,
            validation_notes=tuple(fields.get("validation_notes", v1_notes)),
        )
    except AttributeError, KeyError, TypeError, ValueError:
        return None
