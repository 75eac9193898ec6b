"""Crash-safe, process-safe and owner-only storage in files and SQLite databases."""

from tradingagents.infrastructure.storage.database import Database, build_append_only_triggers, from_seconds, to_seconds
from tradingagents.infrastructure.storage.errors import (
    DISK_FULL_ADVICE,
    CorruptDatabaseError,
    check_format_version,
    translate_storage_errors,
)
from tradingagents.infrastructure.storage.files import lock_file, write_atomically, write_text
from tradingagents.infrastructure.storage.permissions import (
    create_private_directory,
    create_private_file,
    restrict_to_owner,
)

__all__ = [
    "DISK_FULL_ADVICE",
    "CorruptDatabaseError",
    "Database",
    "build_append_only_triggers",
    "check_format_version",
    "create_private_directory",
    "create_private_file",
    "from_seconds",
    "lock_file",
    "restrict_to_owner",
    "to_seconds",
    "translate_storage_errors",
    "write_atomically",
    "write_text",
]
