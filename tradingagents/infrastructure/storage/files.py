"""File locks and atomic file replacement."""

import os
import shutil
import uuid
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tradingagents.infrastructure.storage.errors import translate_storage_errors
from tradingagents.infrastructure.storage.permissions import (
    PRIVATE_FILE_MODE,
    create_private_directory,
    create_private_file,
)


@contextmanager
def lock_file(path: Path) -> Generator[None]:
    """Hold the lock file `path` exclusively among threads and processes, or raise StorageError. Exit releases it."""
    with ExitStack() as exit_stack:
        with translate_storage_errors(path):
            create_private_directory(path.parent)
            exit_stack.enter_context(FileLock(path, mode=PRIVATE_FILE_MODE))
        yield


@contextmanager
def write_atomically(path: Path, *, keep_mode: bool = True) -> Generator[Path]:
    """Yield an empty temporary file that atomically replaces `path` if the block succeeds.

    Args:
        path: The destination. If it is a symbolic link, the link's target is replaced.
        keep_mode: Whether an existing file keeps its mode. Otherwise, and for a new file, the mode is 0600.

    Raises:
        StorageError: The file cannot be written.
    """
    with translate_storage_errors(path, "write"):
        target = path.resolve()
        temporary_path = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
        create_private_directory(target.parent)
        try:
            create_private_file(temporary_path)
            yield temporary_path
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            if keep_mode:
                with suppress(FileNotFoundError, PermissionError):
                    shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
        finally:
            with suppress(OSError):
                temporary_path.unlink()


def write_text(path: Path, text: str) -> None:
    """Atomically replace `path` with `text` in UTF-8, or raise StorageError."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")
