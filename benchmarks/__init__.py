"""Timings of every command and of the Python API. Run `python -m benchmarks --help`."""
