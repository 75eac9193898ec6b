"""Backtest simulation, forecast scoring and look-ahead detection."""
