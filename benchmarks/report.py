"""Prints tables, and collects the failures of a run."""

import sys
from contextlib import contextmanager

FAILED_CELL = "failed"

failures = []


class MeasurementError(Exception):
    """A measured operation failed, or a suite does not cover all of its interface."""


@contextmanager
def record_failure(label):
    """Suppress an exception of the block, print it, and add it to `failures` under `label`."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the other measurements still run
        failures.append(f"{label}: {type(error).__name__}: {error}")
        print(f"FAILED {failures[-1]}", file=sys.stderr)


def try_measurement(label, function, *arguments, **keywords):
    """Return the result of `function`, or None after recording its failure under `label`."""
    with record_failure(label):
        return function(*arguments, **keywords)
    return None


def check_coverage(kind, expected_names, measured_names):
    """Raise MeasurementError that names each of `expected_names` that is not in `measured_names`."""
    if missing_names := sorted(set(expected_names) - set(measured_names)):
        raise MeasurementError(f"These {kind} are not covered: {', '.join(missing_names)}")


def format_milliseconds(seconds):
    """Return `seconds` in milliseconds with the unit, or None for None."""
    return None if seconds is None else f"{seconds * 1000:,.0f} ms"


def print_table(headings, rows):
    """Print `rows` under `headings` as a Markdown table. A cell that is None is a failed measurement."""
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)], *rows]
    for line in lines:
        print(f"| {' | '.join(FAILED_CELL if cell is None else str(cell) for cell in line)} |")
    print(flush=True)
