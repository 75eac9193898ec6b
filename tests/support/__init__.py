"""Shared by the tests: made-up data and loopback servers."""
