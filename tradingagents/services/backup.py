"""Back up and restore an application's stores."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tradingagents.application import Application
from tradingagents.backup import BackupResult, RestoreResult, create_backup, restore_backup
from tradingagents.infrastructure.output_paths import ConfirmReplacement


def back_up_stores(application: Application, path: Path, confirm: ConfirmReplacement | None = None) -> BackupResult:
    """Write the stores to the archive `path`. A file of another kind is replaced only if `confirm` agrees.

    Raises:
        InputError: There is nothing to back up, or `path` must not be replaced.
        StorageError: A store is damaged, or `path` cannot be written.
    """
    return create_backup(path, application.settings, confirm=confirm)


def restore_stores(
    application: Application, path: Path, confirm_overwrite: Callable[[Sequence[Path]], bool] | None = None
) -> RestoreResult:
    """Restore the archive `path`. Existing data is replaced only if `confirm_overwrite` agrees.

    Raises:
        InputError: The archive is invalid, or the overwrite was not confirmed. Nothing was changed.
    """
    return restore_backup(path, application.settings, confirm_overwrite=confirm_overwrite)
