"""Backup creation."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_core import to_jsonable_python

from tradingagents.backup.archive import is_backup, write_archive
from tradingagents.backup.databases import snapshot_databases
from tradingagents.backup.layout import find_databases, find_files
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.output_paths import ConfirmReplacement, check_output_path
from tradingagents.infrastructure.storage import translate_storage_errors
from tradingagents.settings import Config, load_settings


@dataclass(frozen=True)
class BackupResult:
    """The archive at `path`: its size in bytes, and the member names of its databases and other files."""

    path: Path
    created_at: datetime
    size: int
    databases: tuple[str, ...]
    files: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return dict(to_jsonable_python(self))


def create_backup(
    path: str | Path, config: Config = None, *, confirm: ConfirmReplacement | None = None
) -> BackupResult:
    """Write the databases, results, saved prices and weights to one archive. Other commands may be running.

    Args:
        path: The archive to write. An earlier backup is replaced, and a store never is.
        config: The settings that locate the data.
        confirm: Decides whether a file that is not a backup is replaced.

    Returns:
        A description of the archive.

    Raises:
        InputError: `path` is a store or a file of another kind, or there is nothing to back up.
        StorageError: A database is damaged, or a file cannot be read or written.
    """
    settings, path = load_settings(config), Path(path).expanduser().absolute()
    weights = [settings.weights] if settings.weights else []
    check_output_path(path, settings, kind="a backup", is_same_kind=is_backup, inputs=weights, confirm=confirm)
    with translate_storage_errors(settings.home, "back up"), TemporaryDirectory(prefix="tradingagents-") as directory:
        databases = snapshot_databases(find_databases(settings), Path(directory))
        files = find_files(settings)  # after the snapshot, so that no run saved before it is missed
        if not databases and not files:
            raise InputError(f"There is nothing to back up in {settings.home}. Check TRADINGAGENTS_HOME.")
        manifest = write_archive(path, databases | files)
    return BackupResult(path, manifest.created_at, path.stat().st_size, tuple(databases), tuple(files))
