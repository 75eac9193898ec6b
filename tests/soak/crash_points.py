"""Logs a process's durable writes, and sends it SIGKILL after a chosen one.

The intervals between consecutive writes are too short for a kill at a random time to cover them.
"""

import os
import re
import signal
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from tradingagents.infrastructure.storage import Database

# A path component that contains a digest, an id or a date.
_VARIABLE_COMPONENT = re.compile(r"[^/]*(?:[0-9a-f]{8}|\d{4}-\d\d-\d\d)[^/]*")


def choose_crash_point(random, write_counts):
    """Return a (path pattern, 1-based write number) from `write_counts`. Each pattern is equally likely."""
    pattern = random.choice(sorted(write_counts))
    return pattern, random.randint(1, write_counts[pattern])


def trace_writes(home, log_path, crash_point):
    """Append the path pattern of each commit and file replacement in `home` to `log_path`, until `crash_point`."""
    log_descriptor = os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    write_counts, lock = Counter(), threading.Lock()
    open_transaction, replace_file = Database.transaction, os.replace

    def record_write(path):
        if not Path(path).is_relative_to(home):
            return
        pattern = _VARIABLE_COMPONENT.sub("*", Path(path).relative_to(home).as_posix())
        with lock:
            write_counts[pattern] += 1
            os.write(log_descriptor, f"{pattern}\n".encode())
            if (pattern, write_counts[pattern]) == crash_point:
                os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def open_traced_transaction(database):
        with open_transaction(database) as connection:
            is_outermost = database not in active_databases
            active_databases.add(database)
            initial_change_count = connection.total_changes
            try:
                yield connection
            finally:
                if is_outermost:
                    active_databases.remove(database)
            has_changes = connection.total_changes > initial_change_count
        if is_outermost and has_changes:
            record_write(database.path)

    def replace_traced_file(source, destination, **options):
        replace_file(source, destination, **options)
        record_write(destination)

    active_databases = set()  # each is added and removed under its own lock
    Database.transaction, os.replace = open_traced_transaction, replace_traced_file
