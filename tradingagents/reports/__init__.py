"""Render the records of analyses, backtests and scores as text, HTML, Markdown and CSV."""
