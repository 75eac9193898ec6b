"""Memories in format 1."""

import sqlite3
from contextlib import closing, contextmanager

from tradingagents.memory.schema import MIGRATIONS


@contextmanager
def create_v1_memory(settings):
    """Yield a connection to a new, empty memory in format 1, and commit on exit."""
    settings.memory_path.mkdir(parents=True)
    with closing(sqlite3.connect(settings.memory_path / "memory.sqlite")) as connection, connection:
        connection.executescript(f"{MIGRATIONS[0]}; PRAGMA user_version = 1")
        yield connection


def copy_as_v1(source_settings, target_settings):
    """Copy the episodes of `source_settings` into a new format 1 memory, and return `target_settings`."""
    with create_v1_memory(target_settings) as connection:
        connection.execute("ATTACH ? AS source", [str(source_settings.memory_path / "memory.sqlite")])
        for table in ("meta", "episodes", "outcomes"):
            connection.execute(f"INSERT INTO {table} SELECT * FROM source.{table}")
    return target_settings
