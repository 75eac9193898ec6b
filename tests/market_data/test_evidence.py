from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from tradingagents.domain.market import Fact
from tradingagents.market_data.evidence import Evidence


def test_boundary_of_news_window_excludes_start_and_includes_cutoff():
    cutoff, week, second = datetime(2024, 2, 15, 21, tzinfo=UTC), timedelta(days=7), timedelta(seconds=1)
    instants = [cutoff - week, cutoff - week + second, cutoff, cutoff + second]
    facts = [Fact("news", instant, "title", "", "wire") for instant in reversed(instants)]
    source = SimpleNamespace(name="wire", kind="news", get_facts=lambda *_: facts)
    visible = Evidence([source], None, cutoff, cutoff, parallel=False).get_facts_at(cutoff)["news"]
    assert [fact.known_at for fact in visible] == instants[1:3]
