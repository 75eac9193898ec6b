"""Scripts that run inside a measured process, and print JSON.

`journal` and `recall` also run against a baseline checkout, so they import nothing from `benchmarks`.
"""
