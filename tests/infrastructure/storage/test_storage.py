import pytest

from tradingagents.domain.errors import InputError, StorageError
from tradingagents.infrastructure.storage import Database, build_append_only_triggers, write_atomically

CREATE_TABLE = "CREATE TABLE t (x);" + build_append_only_triggers("t")
ADD_COLUMN = "ALTER TABLE t ADD COLUMN y DEFAULT 7"


def test_migration_preserves_rows_and_newer_format_is_rejected(tmp_path):
    path = tmp_path / "a.db"
    with Database(path, [CREATE_TABLE]) as database, database.transaction() as connection:
        connection.execute("INSERT INTO t VALUES (1)")
    with Database(path, [CREATE_TABLE, ADD_COLUMN]) as database:
        assert database.fetch_rows("SELECT * FROM t") == [(1, 7)]
    with pytest.raises(InputError, match="format version 2"):
        Database(path, [CREATE_TABLE])


def test_failed_transaction_is_rolled_back(tmp_path):
    with Database(tmp_path / "a.db", [CREATE_TABLE]) as database:
        with pytest.raises(StorageError, match="append-only"), database.transaction() as connection:
            connection.execute("INSERT INTO t VALUES (1)")
            connection.execute("DELETE FROM t")
        assert database.fetch_rows("SELECT * FROM t") == []


def test_failed_atomic_write_preserves_original_file(tmp_path):
    path = tmp_path / "out" / "file"
    path.parent.mkdir()
    path.write_text("old")
    with pytest.raises(RuntimeError), write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise RuntimeError
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
