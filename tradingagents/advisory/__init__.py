"""Advice on a whole portfolio: events, screening and notifications."""
