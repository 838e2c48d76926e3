"""Rows that count many times, and columns that vary within an item."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotrank
from hotrank import InputError
from tests.logs import START, events, scores

ORDERS = events(
    ("A", "c1", "purchase", 1),
    ("A", "c2", "purchase", 50),
    ("B", "c3", "purchase", 9),
    ("B", "c3", "purchase", -2),
    columns="sku customer action quantity",
)


def test_units_count_and_returns_take_back(tmp_path):
    ORDERS.write_csv(tmp_path / "orders.csv")
    for data in (ORDERS, hotrank.read(ORDERS), tmp_path / "orders.csv"):
        assert scores(hotrank.rank(data)) == scores(hotrank.rank(data, "net")) == {"A": 51, "B": 7}


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.sampled_from(["click", "view"]),
            st.integers(START, START + 9000),
            st.integers(1, 4),
        ),
        min_size=1,
        max_size=15,
    ),
    st.sampled_from(["best", "wilson", "bayes", "cooling", "hackernews"]),
)
def test_a_weight_is_that_many_rows(rows, method):
    weighted = events(*rows, columns="item action time weight")
    repeated = events(*(row[:3] for row in rows for _ in range(row[3])), columns="item action time")
    assert scores(hotrank.rank(weighted, method)) == pytest.approx(
        scores(hotrank.rank(repeated, method))
    )


def test_a_board_takes_weights():
    with hotrank.Board("net") as board:
        board.add_events([{"item": "A", "action": "purchase", "weight": w} for w in (2.5, -1)])
        board.add_events(ORDERS.filter(sku="B"))
        assert [(entry.item, entry.score) for entry in board.top().items] == [("B", 7), ("A", 1.5)]


def test_a_column_of_the_event_gives_each_group_its_own_list(tmp_path):
    rows = [("anime", "JP")] * 3 + [("football", "JP"), ("anime", "BR")] + [("football", "BR")] * 3
    log = events(*((f"u{n}", *row) for n, row in enumerate(rows)), columns="user item country")
    log.write_csv(tmp_path / "log.csv")
    for data in (log, tmp_path / "log.csv"):
        found = hotrank.rank(data, by="country").frame.select("country", "item", "score").rows()
        assert found == [
            ("BR", "football", 3),
            ("BR", "anime", 1),
            ("JP", "anime", 3),
            ("JP", "football", 1),
        ]
    with pytest.raises(InputError, match="varies"):
        hotrank.rank(log, keep="country")


def test_groups_that_look_alike_are_noted():
    table = events(("a", 1, "Café"), ("b", 2, "cafe\u0301"), columns="item ups shelf")
    assert any("look alike" in note for note in hotrank.rank(table, by="shelf").notes)


def test_a_score_for_each_pair_is_used_for_that_pair():
    rows = [
        (f"u{v}", f"i{i}", "click" if (v + i) % 5 == 0 else "view", float((v + i) % 5 == 0))
        for v in range(60)
        for i in range(5)
    ]
    log = events(*rows, columns="user item action my_score")
    with pytest.raises(InputError, match="varies"):
        hotrank.compare(log, "column:my_score")


def test_an_edited_title_is_still_a_title():
    log = events(("a", "up", "Frist"), ("a", "up", "First"), columns="item action title")
    assert hotrank.rank(log, keep="title").frame["title"].to_list() == ["First"]
