"""Inline SVG charts for the HTML reports."""
