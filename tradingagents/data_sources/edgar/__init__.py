"""Filings, statements and insider trades from SEC EDGAR."""
