"""Backup and restore of the data that cannot be rebuilt."""

from tradingagents.backup.create import BackupResult, create_backup
from tradingagents.backup.restore import RestoreResult, restore_backup

__all__ = ["BackupResult", "RestoreResult", "create_backup", "restore_backup"]
