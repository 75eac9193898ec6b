"""The store of mornings: one directory for each date, with its record and its brief."""

import json
from datetime import date
from pathlib import Path

from pydantic import TypeAdapter

from tradingagents.domain.daily import DAILY_FORMAT, DailyRecord
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.storage import check_format_version, write_text

_RECORD_ADAPTER = TypeAdapter(DailyRecord)


def get_brief_path(results_directory: Path, day: date) -> Path:
    """Return the path of the HTML brief of `day` below `results_directory`."""
    return results_directory / f"daily-{day}" / "report.html"


def list_daily_dates(results_directory: Path) -> list[date]:
    """Return the dates that have a record below `results_directory`, oldest first."""
    paths = results_directory.glob("daily-[12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]/daily.json")
    return sorted(date.fromisoformat(path.parent.name.removeprefix("daily-")) for path in paths)


def load_daily_record(results_directory: Path, day: date | None) -> DailyRecord | None:
    """Return the record of `day` (None for the latest) below `results_directory`, or None if there is none.

    Raises:
        InputError: The record is invalid or of a newer format.
    """
    day = day or max(list_daily_dates(results_directory), default=None)
    if day is None or not (path := _get_record_path(results_directory, day)).exists():
        return None
    try:
        document = json.loads(path.read_bytes())
        check_format_version(path, document["format_version"], DAILY_FORMAT)
        return _RECORD_ADAPTER.validate_python(document)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a daily record. Restore it from a backup, or delete it.") from error


def save_daily_record(results_directory: Path, record: DailyRecord, page: str) -> None:
    """Write the HTML `page` of `record`, then `record`, below `results_directory`. Raises StorageError on failure."""
    write_text(get_brief_path(results_directory, record.date), page)
    write_text(_get_record_path(results_directory, record.date), _RECORD_ADAPTER.dump_json(record, indent=1).decode())


def _get_record_path(results_directory: Path, day: date) -> Path:
    return get_brief_path(results_directory, day).with_name("daily.json")
