"""Vendors, file readers and the archive of vendor facts."""
