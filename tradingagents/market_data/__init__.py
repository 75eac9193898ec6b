"""Prices, indicators and facts, cut at an instant."""
