"""The HTML brief of a morning."""

from tradingagents.domain.daily import DailyRecord
from tradingagents.reports import daily_text, scorecard_tables
from tradingagents.reports.pages import render_template


def render_daily_page(record: DailyRecord) -> str:
    """Return the self-contained HTML brief of `record`, whose links lead to the reports saved beside it."""
    return _render_brief("daily.html", record, "../{}/report.html")


def render_daily_body(record: DailyRecord, run_url: str) -> str:
    """Return the brief of `record` as an HTML fragment. `run_url` is the link to a run, with `{}` for its id."""
    return _render_brief("daily_body.html", record, run_url)


def _render_brief(template_name: str, record: DailyRecord, run_url: str) -> str:
    return render_template(template_name, record=record, run_url=run_url, text=daily_text, tables=scorecard_tables)
