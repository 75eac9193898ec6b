"""Runs a command, and writes its elapsed seconds and peak RSS in kilobytes to a file.

A child process inherits its parent's peak RSS, so the parent must be minimal.
"""

import os
import signal
import sys
import time
from pathlib import Path

TIMEOUT_SECONDS = 600

output_path, *command = sys.argv[1:]
start_time = time.perf_counter()
process_id = os.posix_spawn(command[0], command, os.environ)
signal.signal(signal.SIGALRM, lambda *_: os.kill(process_id, signal.SIGKILL))
signal.alarm(TIMEOUT_SECONDS)
_, status, usage = os.wait4(process_id, 0)
Path(output_path).write_text(f"{time.perf_counter() - start_time} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
