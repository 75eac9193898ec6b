"""The progress of an analysis, on stderr: a status table in a terminal, and otherwise a line for each reply."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from cli.output import create_console, is_terminal, print_stderr
from tradingagents.domain.decision import Turn, Usage
from tradingagents.domain.events import Event, RoleFinished, RoleStarted, TickerFailed
from tradingagents.domain.text import collapse_whitespace, truncate_text
from tradingagents.reports import formatting

_MAX_EXCERPT_CHARS = 290
_BAR_WIDTH = 12
_COLUMN_COUNT = 4
# The terminal rows that are not available for tickers.
_RESERVED_ROWS = 4
_STATUS_ORDER = {"working": 0, "waiting": 1, "done": 2}


@dataclass
class _RoleProgress:
    """The progress of one role on one ticker, over all rounds and samples."""

    expected_count: int
    active_count: int = 0
    finished_count: int = 0
    accumulated_seconds: float = 0.0
    active_since: float = 0.0
    last_turn: Turn | None = None

    @property
    def elapsed_seconds(self) -> float:
        return self.accumulated_seconds + (time.monotonic() - self.active_since if self.active_count else 0)

    def get_status(self) -> str:
        if self.active_count:
            return "working"
        if self.finished_count < self.expected_count or self.last_turn is None:
            return "waiting"
        return "done" if self.last_turn.reply else "no data"


class LiveView:
    """Renders the events of one analysis job.

    Args:
        tickers: The tickers of the job.
        role_titles: The role's title for each turn of one sample, in execution order.
        sample_count: The number of samples for each ticker.
    """

    def __init__(self, tickers: Sequence[str], role_titles: Sequence[str], sample_count: int = 1) -> None:
        turn_counts = Counter(role_titles)
        self._progress = {
            ticker: {title: _RoleProgress(count * sample_count) for title, count in turn_counts.items()}
            for ticker in tickers
        }
        self._final_role_title = role_titles[-1]
        self._sample_count = sample_count
        self._usage = Usage()
        self._start_time = time.monotonic()
        self._lock = threading.Lock()
        self._console = create_console(stderr=True)
        self._spinner = Spinner("dots" if self._console.encoding.startswith("utf") else "line")
        self._is_live = False
        self._failed_tickers: set[str] = set()

    @contextmanager
    def show_status(self) -> Generator[None]:
        """Redraw the status table until the block ends, if stderr is a terminal."""
        if not is_terminal(stderr=True):
            yield
            return
        self._is_live = True
        with Live(self, console=self._console, transient=True, refresh_per_second=8):
            yield

    def handle_event(self, event: Event) -> None:
        """Update the view with `event`. It is called from any thread."""
        match event:
            case RoleStarted(ticker, title):
                self._start_role(ticker, title)
            case RoleFinished(ticker, turn):
                self._finish_role(ticker, turn)
            case TickerFailed(ticker):
                with self._lock:
                    self._failed_tickers.add(ticker)

    def __rich__(self) -> RenderableType:
        with self._lock:
            table = self._build_role_table() if len(self._progress) == 1 else self._build_ticker_table()
            return Group(Text(), table, self._build_footer())

    def _start_role(self, ticker: str, title: str) -> None:
        with self._lock:
            role = self._progress[ticker][title]
            if not role.active_count:
                role.active_since = time.monotonic()
            role.active_count += 1

    def _finish_role(self, ticker: str, turn: Turn) -> None:
        with self._lock:
            role = self._progress[ticker][turn.title]
            role.accumulated_seconds, role.active_since = role.elapsed_seconds, time.monotonic()
            role.active_count -= 1
            role.finished_count += 1
            role.last_turn = turn
            self._usage += turn.usage
            usage = self._format_usage()
        # Printing redraws the table, which acquires the lock.
        verdict = collapse_whitespace(formatting.format_turn_verdict(turn))
        if not self._is_live:
            if turn.usage.calls:
                print_stderr(f"{ticker}: {turn.title} answered in {turn.seconds:.1f} s: {verdict} ({usage} so far)")
        elif len(self._progress) == self._sample_count == 1:
            self._console.print(_build_turn_excerpt(turn, verdict))
        elif turn.title == self._final_role_title:  # all turns of several tickers would scroll too fast to read
            self._console.print(Text.assemble((ticker, "bold"), f" {verdict}"))

    def _build_role_table(self) -> Table:
        (roles,) = self._progress.values()
        table = _create_grid()
        for title, role in roles.items():
            status, turn = role.get_status(), role.last_turn
            has_count = role.expected_count > 1 and status != "no data"
            count = f" {role.finished_count}/{role.expected_count}" if has_count else ""
            elapsed = f"{role.elapsed_seconds:5.1f} s" if role.active_count or (turn and turn.reply) else ""
            verdict_parts = formatting.format_verdict_parts(turn) if turn else []
            verdict = collapse_whitespace(verdict_parts[0]) if verdict_parts else ""
            table.add_row(title, f"{status + count:<13}", f"{elapsed:7}", verdict, style=_get_style(status))
        return table

    def _build_ticker_table(self) -> Table:
        rows = [self._build_ticker_row(ticker) for ticker in self._progress]
        max_rows = max(self._console.height - _RESERVED_ROWS, 1)
        if len(rows) > max_rows:
            rows.sort(key=lambda row: _STATUS_ORDER[row[0]])
            rows[max_rows:] = [("waiting", "", f"and {len(rows) - max_rows} more", "", "")]
        table = _create_grid()
        for status, *cells in rows:
            table.add_row(*cells, style=_get_style(status))
        return table

    def _build_ticker_row(self, ticker: str) -> tuple[str, ...]:
        """Return the status of `ticker`, followed by its cells."""
        if ticker in self._failed_tickers:
            return "done", ticker, "failed", "", ""
        roles = self._progress[ticker]
        finished_count, expected_count = _count_turns(roles.values())
        active_titles = [title for title, role in roles.items() if role.active_count]
        if finished_count >= expected_count:
            status = "done"
        else:
            status = "working" if active_titles or finished_count else "waiting"
        activity = active_titles[0] if active_titles else status
        if len(active_titles) > 1:
            activity += f" and {len(active_titles) - 1} more"
        bar = self._format_bar(finished_count, expected_count)
        return status, ticker, bar, f"{finished_count}/{expected_count}".rjust(5), activity

    def _build_footer(self) -> RenderableType:
        roles = [role for ticker_roles in self._progress.values() for role in ticker_roles.values()]
        finished_count, expected_count = _count_turns(roles)
        if finished_count >= expected_count:
            activity = "Saving"
        elif finished_count or any(role.active_count for role in roles):
            activity = f"{self._format_bar(finished_count, expected_count)} {finished_count}/{expected_count}"
        else:
            activity = "Gathering evidence and memories"
        usage = f"  {self._format_usage()}" if self._usage.calls else ""
        self._spinner.update(text=Text(f"{activity}  {time.monotonic() - self._start_time:.0f} s{usage}"))
        return self._spinner

    def _format_usage(self) -> str:
        usage = self._usage
        cache_note = f", {usage.cached_calls} cached" if usage.cached_calls else ""
        token_count = usage.input_tokens + usage.output_tokens
        return f"{token_count:,} tokens, cost {formatting.format_cost(usage.cost_usd)}{cache_note}"

    def _format_bar(self, finished_count: int, expected_count: int) -> str:
        # Two different characters keep the bar readable without colour.
        filled_char, empty_char = "█░" if self._console.encoding.startswith("utf") else "#."
        return (filled_char * (_BAR_WIDTH * finished_count // expected_count)).ljust(_BAR_WIDTH, empty_char)


def _count_turns(roles: Collection[_RoleProgress]) -> tuple[int, int]:
    return sum(role.finished_count for role in roles), sum(role.expected_count for role in roles)


def _get_style(status: str) -> str:
    return {"working": "bold cyan", "done": ""}.get(status, "dim")


def _create_grid() -> Table:
    table = Table.grid(padding=(0, 2))
    for _ in range(_COLUMN_COUNT):
        table.add_column(no_wrap=True)
    return table


def _build_turn_excerpt(turn: Turn, verdict: str) -> RenderableType:
    duration = f"  {turn.seconds:.1f} s" if turn.usage.calls else ""
    heading = Text.assemble((formatting.format_turn_title(turn), "bold"), f"  {verdict}", (duration, "dim"))
    first_paragraph = next(iter(formatting.format_turn_paragraphs(turn)), "")
    excerpt = truncate_text(collapse_whitespace(first_paragraph), _MAX_EXCERPT_CHARS)
    return Group(heading, Padding.indent(Text(excerpt, style="dim"), 2))
