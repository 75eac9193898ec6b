"""Typed replies from language models."""
