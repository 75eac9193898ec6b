"""Four concurrent processes on one home, which is initially empty."""

from datetime import date, timedelta

from tests.soak.harness import TICKERS, make_analyze_command, make_build_command, make_reflect_command
from tests.soak.process import require
from tests.soak.snapshot import fetch_rows, require_settled_once
from tradingagents.settings import load_settings

_FIRST_DAY = date(2024, 1, 3)
_LESSONS_QUERY = (
    "SELECT ticker, date, description, state, horizon, known_at, total_return, drawdown "
    "FROM episodes JOIN outcomes ON id = episode ORDER BY ticker, date, horizon"
)


def run_concurrent_commands(harness):
    """Check that concurrent commands on `harness` lose and duplicate nothing, and return the counts."""
    home, build_commands, decision_keys, processes = harness.create_home(), [], set(), []

    def run_concurrently(commands):
        running = [harness.start_command(home, command) for command in commands]
        processes.extend(process.require_success() for process in running)

    for week in range(harness.workload.round_count):
        day = _FIRST_DAY + timedelta(weeks=week)
        period = {"start": str(day - timedelta(days=200)), "end": str(day)}
        first, shared, last = harness.random.sample(TICKERS, 3)
        # The fourth command shares one ticker with another: a build in even weeks, and an analysis in odd ones.
        commands = [
            make_build_command(first, shared, **period),
            make_analyze_command(day, first, shared),
            make_reflect_command(day),
            make_analyze_command(day, shared, last) if week % 2 else make_build_command(shared, last, **period),
        ]
        build_commands += [command for command in commands if command[0] == "memory"]
        decision_keys |= {(ticker, day) for ticker in ((first, shared, last) if week % 2 else (first, shared))}
        harness.random.shuffle(commands)
        run_concurrently(commands)
    run_concurrently([make_reflect_command("2024-06-28")] * 4)

    harness.take_snapshot(home)
    decision_count, ledger_path = len(decision_keys), load_settings({"home": home}).account_path
    require_settled_once(home, decision_count)
    entry_count = len(fetch_rows(ledger_path, "SELECT 1 FROM entries WHERE kind = 'decision'"))
    require(entry_count == decision_count, f"The ledger has {entry_count} of {decision_count} decisions")
    reflection_count = sum(role.startswith("reviewing") for role, _ in harness.list_calls(*processes))
    require(reflection_count == decision_count + decision_count // 5, f"{reflection_count} reflections were requested")
    sequential_home = harness.create_home()
    for command in build_commands:
        harness.run_command(sequential_home, command)
    lessons, expected = (fetch_rows(path / "memory/memory.sqlite", _LESSONS_QUERY) for path in (home, sequential_home))
    require(lessons == expected, "The lessons differ from those of the same builds, run sequentially")
    return {
        "commands": len(processes),
        "lessons": len(lessons),
        "decisions": decision_count,
        "reflection_calls": reflection_count,
    }
