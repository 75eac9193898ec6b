"""Stores for the records of analyses, backtests and scores."""
