"""The result directory of a backtest or a memory score."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tradingagents.domain.backtest import BACKTEST_FORMAT, BacktestRecord
from tradingagents.domain.errors import InputError
from tradingagents.domain.score_record import ScoreRecord
from tradingagents.infrastructure.storage import write_text


def save_result(results_directory: Path, record: BacktestRecord | ScoreRecord, reports: Mapping[str, str]) -> Path:
    """Write `record` as JSON, and the text of its `reports` by file name, below `results_directory`.

    Returns:
        The directory of this result.

    Raises:
        StorageError: A file cannot be written.
    """
    directory = results_directory / record.id
    record_name, indent = ("backtest.json", None) if isinstance(record, BacktestRecord) else ("score.json", 1)
    record_text = TypeAdapter(type(record)).dump_json(record, indent=indent).decode()
    for name, text in {record_name: record_text, **reports}.items():
        write_text(directory / name, text)
    return directory


def read_backtest(path: Path) -> BacktestRecord:
    """Return the record in the file at `path`. Raises InputError if it is missing, damaged or in a newer format."""
    name = path.parent.name or path.name
    try:
        record = TypeAdapter(BacktestRecord).validate_json(path.read_bytes())
    except FileNotFoundError as error:
        raise InputError(f"There is no backtest at {path}.") from error
    except (OSError, ValidationError) as error:
        raise InputError(f"The record of {name} is unreadable.") from error
    if record.format_version > BACKTEST_FORMAT:
        raise InputError(f"The record of {name} has format {record.format_version}, from a newer version.")
    return record
