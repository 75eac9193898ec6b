"""Restore: validate the archive, confirm, back up the files that it replaces, and write each file atomically."""

import filecmp
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_core import to_jsonable_python

from tradingagents.backup.archive import extract_archive, write_archive
from tradingagents.backup.databases import GuardedDatabase, check_database, install_database, snapshot_databases
from tradingagents.backup.layout import DATABASE_VERSIONS, resolve_member_path
from tradingagents.domain.errors import InputError, StorageError
from tradingagents.infrastructure.storage import (
    CorruptDatabaseError,
    lock_file,
    translate_storage_errors,
    write_atomically,
)
from tradingagents.settings import Config, load_settings


@dataclass(frozen=True)
class RestoreResult:
    """The outcome of restoring the archive at `path`, which was taken at `created_at`.

    Attributes:
        databases: The member names of the restored databases.
        files: The member names of the other restored files.
        replaced: The existing files that were overwritten.
        undo_path: A backup of the intact files among `replaced`, or None if there were none.
        damaged: The new paths of damaged databases and leftover logs, which are renamed and never deleted.
    """

    path: Path
    created_at: datetime
    databases: tuple[str, ...]
    files: tuple[str, ...]
    replaced: tuple[Path, ...]
    undo_path: Path | None
    damaged: tuple[Path, ...]

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return dict(to_jsonable_python(self))


def restore_backup(
    path: str | Path, config: Config = None, *, confirm_overwrite: Callable[[Sequence[Path]], bool] | None = None
) -> RestoreResult:
    """Restore an archive to the paths that the settings give. Files that it does not hold are kept.

    Args:
        path: The archive. All of it is checked before anything is written.
        config: The settings that locate the data.
        confirm_overwrite: Receives the existing files that would be replaced, if any, and returns whether to
            continue. With None, nothing is replaced.

    Returns:
        What was restored and replaced.

    Raises:
        InputError: The archive fails its check, or overwriting was refused. Nothing was changed.
        StorageError: A file cannot be written. No file is partly written, and a second call completes the restore.
    """
    settings, path = load_settings(config), Path(path).expanduser().absolute()
    with (
        translate_storage_errors(path, "restore"),
        TemporaryDirectory(prefix="tradingagents-") as directory,
        ExitStack() as stack,
    ):
        manifest, sources = extract_archive(path, Path(directory))
        targets = {name: resolve_member_path(name, settings) for name in sources}
        _check_targets(path, targets)
        conflicts = {name: target for name, target in targets.items() if _is_conflict(name, sources[name], target)}
        if conflicts and not (confirm_overwrite and confirm_overwrite(list(conflicts.values()))):
            raise InputError(
                f"Restoring {path} would replace existing data: {describe_paths(list(conflicts.values()))}. "
                "Nothing was changed. To replace it, and keep a backup of it, add --yes."
            )

        label = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        undo_path = settings.home / "backups" / f"before-restore-{label}.zip"
        intact = {name: target for name, target in conflicts.items() if _is_intact(name, target)}
        databases = {name: target for name, target in intact.items() if name in DATABASE_VERSIONS}
        # Opened before the snapshot, since a later commit would be in neither the undo archive nor the restored file.
        guards = {name: stack.enter_context(GuardedDatabase(target)) for name, target in databases.items()}
        if intact:
            write_archive(undo_path, intact | snapshot_databases(databases, Path(directory)))

        damaged = []
        for name, target in targets.items():
            if name not in DATABASE_VERSIONS:
                _restore_file(sources[name], target, manifest.members[name].mtime_ns, name in conflicts)
                continue
            with lock_file(Path(f"{target}.lock")):  # Database holds this lock while it opens or creates the file
                if name in intact:
                    if not guards[name].try_overwrite(sources[name]):
                        raise _build_race_error(target)
                elif name not in conflicts and target.exists():
                    raise _build_race_error(target)
                elif preserved_path := install_database(sources[name], target, label):
                    damaged.append(preserved_path)
    return RestoreResult(
        path=path,
        created_at=manifest.created_at,
        databases=tuple(name for name in targets if name in DATABASE_VERSIONS),
        files=tuple(name for name in targets if name not in DATABASE_VERSIONS),
        replaced=tuple(conflicts.values()),
        undo_path=undo_path if intact else None,
        damaged=tuple(damaged),
    )


def describe_paths(paths: Sequence[Path], max_count: int = 5) -> str:
    """Return the first `max_count` of `paths`, and the number of the rest, as one line."""
    remainder = f" and {len(paths) - max_count:,} more" if len(paths) > max_count else ""
    return ", ".join(map(str, paths[:max_count])) + remainder


def _check_targets(archive_path: Path, targets: Mapping[str, Path]) -> None:
    files = {archive_path, *targets.values()}
    parents = {parent for target in targets.values() for parent in target.parents}
    obstacles = [parent for parent in parents if parent in files or (parent.exists() and not parent.is_dir())]
    obstacles += [path for path in targets.values() if path == archive_path or (path.exists() and not path.is_file())]
    if obstacles:
        raise InputError(
            f"Cannot restore {archive_path}: a file or directory of another kind is at "
            f"{describe_paths(sorted(obstacles))}. Nothing was changed."
        )


def _is_conflict(name: str, source: Path, target: Path) -> bool:
    # A database is never opened as a plain file: closing it would release this process's SQLite locks.
    return target.exists() and (name in DATABASE_VERSIONS or not filecmp.cmp(source, target, shallow=False))


def _is_intact(name: str, path: Path) -> bool:
    try:
        if name in DATABASE_VERSIONS:
            check_database(path)
    except CorruptDatabaseError:
        return False
    return True


def _restore_file(source: Path, target: Path, mtime_ns: int, may_overwrite: bool) -> None:
    """`runs list` sorts by modification time, so the file gets the time that it had when it was backed up."""
    if may_overwrite or not target.exists():
        with write_atomically(target) as temporary_path:
            shutil.copyfile(source, temporary_path)
            os.utime(temporary_path, ns=(mtime_ns, mtime_ns))
    elif filecmp.cmp(source, target, shallow=False):
        os.utime(target, ns=(mtime_ns, mtime_ns))
    else:
        raise _build_race_error(target)


def _build_race_error(target: Path) -> StorageError:
    return StorageError(f"Another command wrote {target} during the restore, so it was kept. Run the restore again.")
