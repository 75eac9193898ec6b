import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tradingagents.domain.errors import JobCancelledError, StorageError
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.llm import request_locks
from tradingagents.llm.request_locks import RequestLocks


def test_lock_is_exclusive_although_its_file_is_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(request_locks, "POLL_SECONDS", 0.0001)
    counter = [0]

    def increment_counter(_):
        with RequestLocks(tmp_path, 1).lock_key("a", CancellationToken()):
            value = counter[0]
            time.sleep(0.0005)
            counter[0] = value + 1

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(increment_counter, range(100)))
    assert (counter, list(tmp_path.iterdir())) == ([100], [])


def test_deletes_stale_files_but_not_held_locks(tmp_path):
    with RequestLocks(tmp_path, 1).lock_key("a", CancellationToken()):
        (tmp_path / "b.lock").touch()
        RequestLocks(tmp_path, 1)
        assert [path.name for path in tmp_path.iterdir()] == ["a.lock"]


@pytest.mark.parametrize(("key", "max_count"), [("a", 2), ("b", 1)])
def test_wait_for_lock_or_slot_is_cancellable(tmp_path, key, max_count):
    locks, cancelled_token = RequestLocks(tmp_path, max_count), CancellationToken()
    cancelled_token.cancel()
    with locks.lock_key("a", CancellationToken()):
        with pytest.raises(JobCancelledError), locks.lock_key(key, cancelled_token):
            pass
        assert [path.name for path in tmp_path.iterdir()] == ["a.lock"]


def test_unusable_directory_raises_storage_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError), RequestLocks(tmp_path / "file", 1).lock_key("a", CancellationToken()):
        pass
