"""The suites. Each has a `run_suite(checkout, options)` that prints its tables."""
