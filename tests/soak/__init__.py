"""Soak test with SIGKILL, concurrent commands, full disks and model faults: `python -m tests.soak`."""
