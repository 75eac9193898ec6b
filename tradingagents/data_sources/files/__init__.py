"""Readers for the user's data directory."""
