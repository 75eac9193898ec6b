"""The policies and their registry."""
