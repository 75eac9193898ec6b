"""Policies that users write: their context, their loading, and their adapter to the engine."""
