from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from tradingagents.domain.market import Fact
from tradingagents.market_data.selection import CHARACTER_BUDGETS, select_facts

START = datetime(2024, 2, 10, tzinfo=UTC)


def create_facts(kind, *items, form=""):
    pairs = [(item, "") if isinstance(item, str) else item for item in items]
    return [
        Fact(kind, START + timedelta(minutes=index), title, text, "wire", form)
        for index, (title, text) in enumerate(pairs)
    ]


def test_drops_duplicates_boilerplate_and_incidental_mentions():
    news = create_facts(
        "news",
        "Netflix raises prices in the United States and Canada",
        "UPDATE: Netflix raises prices in the United States, Canada",
        "Netflix Options Trading: A Deep Dive",
        (
            "Studio chief loses a pay vote",
            "They rejected the package on Tuesday, after a year of falling sales and a loss of viewers to Netflix.",
        ),
        "Netflix beats on earnings",
    )
    assert [fact.title for fact in select_facts(news, "news", "NFLX")] == [news[1].title, news[4].title]


def test_keeps_items_without_mention_when_name_is_unreliable():
    news = create_facts("news", "腾讯公布业绩", "Games approval resumes")
    assert len(select_facts(news, "news", "0700.HK", "Tencent Holdings")) == 2


def test_drops_spam_posts():
    texts = [
        "$AAPL $MSFT $GOOG $FB $TSLA all moving up today folks",
        "Join our chatroom for free alerts on $AAPL",
        "$AAPL #stocks",
        "$AAPL margins look better than feared this quarter",
        "RT @someone: $AAPL margins look better than feared this quarter",
    ]
    assert [
        fact.text for fact in select_facts(create_facts("post", *(("", text) for text in texts)), "post", "AAPL")
    ] == texts[-1:]


def test_ranks_event_above_many_newer_opinions():
    opinions = [f"Opinion {n}: view{n} take{n} angle{n} on many stocks" for n in range(500)]
    selected = select_facts(create_facts("news", "NFLX cuts its guidance", *opinions), "news", "NFLX")
    assert selected[0].title == "NFLX cuts its guidance"


def test_selects_latest_filing_of_each_form():
    filings = create_facts("filing", ("annual", "a" * 3000), form="10-K")
    filings += [Fact("filing", START + timedelta(90 * n), f"Q{n}", "q" * 3000, "", "10-Q") for n in (1, 2, 3)]
    assert [fact.title for fact in select_facts(filings, "filing", "NFLX")] == ["annual", "Q3"]


@given(
    st.sampled_from(list(CHARACTER_BUDGETS)),
    st.lists(st.tuples(st.text(max_size=400), st.text(max_size=3000)), max_size=60),
)
def test_selection_never_exceeds_character_budget(kind, items):
    selected = select_facts(create_facts(kind, *items), kind, "BRK.B", "(The) [Name")
    assert sum(len(fact.title) + len(fact.text) for fact in selected) <= CHARACTER_BUDGETS[kind][0]


def test_keeps_newer_of_two_duplicates_on_different_days():
    news = [Fact("news", START + timedelta(days), "Netflix raises prices again", "", "wire") for days in (0, 3)]
    assert select_facts(news, "news", "NFLX") == (news[1],)


def test_drops_untitled_article_that_rewords_an_earlier_lead():
    texts = [
        "Tesla is reportedly preparing to launch a six-seat, extended Model Y in China. Rivals cut their prices again.",
        "Tesla is preparing to launch a longer six-seat Model Y SUV in China. A broker kept its rating on the company.",
    ]
    news = create_facts("news", *(("", text) for text in texts))
    assert [fact.text for fact in select_facts(news, "news", "TSLA")] == texts[-1:]


def test_keeps_similar_headlines_of_opposite_tone():
    news = create_facts(
        "news", *(f"Analyst {verb} Netflix shares before results" for verb in ("upgrades", "downgrades"))
    )
    assert len(select_facts(news, "news", "NFLX")) == 2


def test_cuts_text_at_a_sentence_and_drops_a_repeat_of_the_title():
    title, kept = "Netflix raises prices in Canada", "Netflix Inc. Chief Ted said that U.S. Sales rose 3.5% to $1.2B."
    news = create_facts("news", (title, f"{title}. {kept} It also {'really ' * 60}grew."))
    assert select_facts(news, "news", "NFLX")[0].text == kept
