"""Readers for brokers' holdings files."""
