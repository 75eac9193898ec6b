"""A write-ahead journal for the runs of one step, which are saved as several files and one transaction."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tradingagents.domain.memory import Note
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.storage import translate_storage_errors, write_text
from tradingagents.settings import Settings


@dataclass(frozen=True)
class Recording:
    """The `records` of one step, and the `notes` that enter the memory with their decisions."""

    records: Sequence[RunRecord]
    notes: Sequence[Note]


_RECORDING_ADAPTER = TypeAdapter(Recording)


class RecordingJournal:
    """The unfinished recordings for the results directory and the memory of `settings`. An instance owns one entry.

    Every method raises StorageError if a file cannot be read or written.
    """

    def __init__(self, settings: Settings) -> None:
        # Homes may share a cache directory.
        stores_digest = compute_digest(str(settings.results_path.resolve()), str(settings.memory_path.resolve()))
        self._directory = settings.cache_path / "recordings" / stores_digest
        self._path = self._directory / f"{uuid.uuid4().hex}.json"

    def write_entry(self, records: Sequence[RunRecord], notes: Sequence[Note]) -> None:
        """Store `records` and `notes` atomically, unless `records` is empty."""
        if records:
            write_text(self._path, _RECORDING_ADAPTER.dump_json(Recording(records, notes)).decode())

    def delete_entry(self) -> None:
        """Delete what `write_entry` stored, if it exists."""
        _delete_file(self._path)

    def drain_entries(self) -> Iterator[Recording]:
        """Yield each entry of any process, and delete it when the caller resumes. A corrupt entry is only deleted."""
        for path in sorted(self._directory.glob("*.json")):
            if recording := _read_recording(path):
                yield recording
            _delete_file(path)


def _read_recording(path: Path) -> Recording | None:
    with translate_storage_errors(path):
        try:
            return _RECORDING_ADAPTER.validate_json(path.read_bytes())
        except FileNotFoundError, ValidationError:  # another process may have completed it since it was listed
            return None


def _delete_file(path: Path) -> None:
    with translate_storage_errors(path):
        path.unlink(missing_ok=True)
