from datetime import UTC, datetime

from tradingagents.domain.memory import SHARED, Note
from tradingagents.memory.notes import Feedback

DAY = 86_400


def build_note(known_at, visible_at):
    instants = (datetime.fromtimestamp(seconds, UTC) for seconds in (known_at, visible_at))
    return Note("news:1", SHARED, "news", "shallow", "situation", "text", "AMD", None, *instants)


def test_shared_note_is_recallable_for_its_ticker_from_visible_at_until_expiry(application):
    notes = application.memory.notes
    notes.add_notes([build_note(0, DAY)])
    # 45 points at 0.9 a day fall below 5 after 20.85 days.
    counts = [len(notes.list_recallable("bull", "AMD", now)) for now in (DAY - 1, DAY, 20 * DAY, 21 * DAY)]
    assert counts == [0, 1, 1, 0]
    assert notes.list_recallable("bull", "NVDA", DAY) == []


def test_feedback_extends_recall_for_its_role_once_known(application):
    notes = application.memory.notes
    notes.add_notes([build_note(0, DAY)])
    notes.add_feedback([Feedback("bull", "news:1", "AMD:1970-01-02:desk", 30 * DAY, 1)])
    queries = [("bull", 30 * DAY - 1), ("bull", 30 * DAY), ("bear", 30 * DAY)]
    assert [len(notes.list_recallable(role, "AMD", now)) for role, now in queries] == [0, 1, 0]


def test_note_is_stored_again_only_with_earlier_visible_at(application):
    add_notes = application.memory.notes.add_notes
    assert [add_notes([build_note(0, days * DAY)]) for days in (2, 2, 3, 1)] == [1, 0, 0, 1]
