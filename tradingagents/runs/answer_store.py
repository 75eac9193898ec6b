"""The answers to follow-up questions: one file for each, in the directory of its run."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.storage import check_format_version, write_text

ANSWER_FORMAT = 1


@dataclass(frozen=True)
class AskResult:
    """The answer to one question about a run. The field names are the keys of `answer-*.json`.

    Attributes:
        run_id: The run's full id.
        question: The user's question.
        answer: The model's answer, as plain text.
        asked_at: The time at which the answer was received.
        model: The label of the model that answered.
        usage: The calls, tokens and cost of the answer.
        unverified: The figures in the answer that match nothing in the run's evidence.
        notes: Notes to show with the answer, including one on `unverified`.
        prompt: The text that was sent.
        format_version: The version of the stored format.
    """

    run_id: str
    question: str
    answer: str
    asked_at: datetime
    model: str
    usage: Usage
    unverified: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    prompt: str = ""
    format_version: int = ANSWER_FORMAT

    def to_json(self) -> dict[str, Any]:
        """Return the output of `ask --json`."""
        return dict(_ADAPTER.dump_python(self, mode="json", exclude={"prompt", "format_version"}))


_ADAPTER = TypeAdapter(AskResult)


def save_answer(results_directory: Path, result: AskResult) -> None:
    """Write `result` in its run's directory below `results_directory`. Raises StorageError on failure.

    If the same model has given the same answer to the question, the first file, which has its cost, is kept.
    """
    digest = hashlib.sha256(json.dumps([result.question, result.answer, result.model]).encode()).hexdigest()
    path = results_directory / result.run_id / f"answer-{digest[:16]}.json"
    if not path.exists():
        write_text(path, _ADAPTER.dump_json(result, indent=1).decode())


def load_answers(results_directory: Path, run_id: str) -> list[AskResult]:
    """Return the answers of `run_id`, oldest first. Raises InputError if a file is invalid or of a newer format."""
    answers = [_load_answer(path) for path in sorted((results_directory / run_id).glob("answer-*.json"))]
    return sorted(answers, key=lambda answer: answer.asked_at)


def _load_answer(path: Path) -> AskResult:
    try:
        document = json.loads(path.read_bytes())
        check_format_version(path, document["format_version"], ANSWER_FORMAT)
        return _ADAPTER.validate_python(document)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a saved answer. Move or delete it.") from error
