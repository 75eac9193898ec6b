"""Builds memories from history and from settled decisions, and recalls them."""
