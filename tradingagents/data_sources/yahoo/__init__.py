"""Prices and news from Yahoo Finance."""
