import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotrank
from hotrank.log.feedback import Feedback, Repeat, Scale
from hotrank.log.ids import Codebook
from hotrank.log.meaning import Meaning
from hotrank.reading.columns.roles import Naming
from hotrank.reading.columns.shape import EventLayout
from hotrank.reading.event_log import EventLog
from hotrank.reading.formats.sources import open_table


def test_ids_are_text_in_code_point_order(load):
    ids = ["7", "007", "NA", "null", "a", "B", "é", "😀", "\uffee", "10"]
    assert load("item\n" + "\n".join(ids)).items.ids.to_list() == sorted(ids)


def test_ids_that_only_look_alike_get_a_note(load):
    assert "look alike" in load("item\ncaf\u00e9\ncafe\u0301\n").notes[-1]


def test_id_is_the_item_only_when_nothing_else_is(load):
    assert load("id,post,action\n1,a,up\n").items.ids.to_list() == ["a"]
    assert load("id,action\n1,up\n").items.ids.to_list() == ["1"]


def test_named_columns_come_before_usual_spellings(load, rows):
    log = load("item,thread,at,time,action\nx,a,100,5,up\n", columns="item=Thread,time=at")
    assert rows(log, "item", "time") == [("a", 100)]


def test_bare_rows_are_approvals_only_if_all_is_understood(load, refusal, rows):
    content = "viewer,item,liked it\nann,a,no\n"
    assert rows(load(content), "rating") == [(0,)]
    assert "rating=outcome" in refusal("viewer,item,outcome\nann,a,2\nbo,a,7\n")
    assert rows(load(content, columns="_=liked it"), "action") == [("approval",)]


def test_flags_make_one_event_at_the_highest_grade(load, rows):
    log = load("item,msg,click\na,0,0\na,0,TRUE\na,1,1\nb,,1.0\n")
    assert rows(log, "action") == [("impression",), ("click",), ("msg",), ("click",)]


def test_actions_and_ratings_mix(load, rows):
    log = load("item,action,rating\na,view,\na,,4\nb,rating,2\n")
    assert rows(log, "action") == [("view",), ("rating",), ("rating",)]
    assert log.feedback.grades(log.events.action, log.events.rating).tolist() == [0, 1, -1]


def test_a_review_is_not_a_comment_flag(load):
    log = load("viewer,item,rating,comment,views\nann,a,5,Lovely,90\n")
    assert log.feedback.present == {"rating"}


@pytest.mark.parametrize(
    ("ratings", "options", "scale"),
    [
        ("2 3", {}, Scale(1, 5, 4)),
        ("0 7", {}, Scale(0, 10, 7.5)),
        ("0,5 4", {}, Scale(0.5, 5, 3.875, 0.5)),
        ("0 1", {}, Scale(0, 1, 0.75)),
        ("2 3", {"scale": "1..7", "like": 5}, Scale(1, 7, 5)),
    ],
)
def test_scales(load, ratings, options, scale):
    content = "item;rating\n" + "".join(f"a;{rating}\n" for rating in ratings.split())
    assert load(content, **options).feedback.scale == scale


def test_declared_actions(load, rows):
    content = "viewer,item,action\nann,a,Yes\nann,a,yes\nann,b,share\nann,a,met\nann,a,met\n"
    log = load(content, actions="met=0,YES=1,share=ignore", once="yes")
    assert rows(log, "action") == [("yes",), ("met",), ("met",)]
    assert log.feedback.present == {"yes", "met"}
    assert "1 row of the action share ignored" in log.notes[0]


def test_a_declared_stock_action_keeps_its_code_and_rule():
    feedback = Meaning({"up": 3}).feedback
    up = feedback.actions[Feedback().codes["up"]]
    assert (up.name, up.grade, up.repeat) == ("up", 3, Repeat.LATEST)


def test_other_columns_become_attributes(load, tiny_blocks):
    log = load(
        "item,action,title,price\n" + "a,up,,\n" * 30 + "a,up,First,2\na,up,Second,3\nb,up,,"
    )
    assert log.items.attributes.rows() == [("Second",), (None,)]
    assert "differ between an item's rows: 'price'" in log.notes[0]


def test_a_log_can_carry_its_items_dates(load):
    log = load("item,time,created\na,500,100\nb,600,\nb,550,\n")
    assert log.created.tolist() == [100, 550]


def test_chunks_are_bounded_and_share_their_codes(write, tiny_blocks):
    items = [f"item{number % 7}" for number in range(200)]
    naming = Naming.parse(None, "--columns", "item")
    table = open_table(write("log.csv", "\n".join(["item", *items])), naming, {})
    log = EventLog(table, EventLayout.of(table, naming, {}), {})
    chunks = list(log)
    assert max(map(len, chunks)) < 20
    assert [log.items.texts[int(code)] for chunk in chunks for code in chunk.item] == items


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("who,what\nann,a\n", {}, "no header names the item"),
        ("1,a,movie\n2,b,movie\n", {}, "columns="),
        ("item,item,action\na,b,up\n", {}, "could both be item"),
        ("item,action\na,up\n,up\n", {}, "line 3, column 'item': a blank cell"),
        ("item,action\na,up\na,\n", {}, "line 3, column 'action': a blank cell"),
        ("item,action\na,up\na,buy\na,wish\n", {}, 'actions="wish=1"'),
        ("item,rating\na,5\na,good\n", {}, "line 3, column 'rating': 'good' is not a number"),
        ("item,rating\na,inf\n", {}, "line 2"),
        ("item,rating\na,6\n", {"scale": "1..5"}, "'6' is outside the scale 1..5"),
        ("item,rating\na,3\n", {"scale": "5"}, "`scale`"),
        ("item,rating\na,3\n", {"like": 8}, "`like`: 8 is outside"),
        ("item,action,rating\na,click,4\n", {}, "has another action"),
        ("item,click\na,1\na,2\n", {}, "line 3, column 'click': '2' is not 0 or 1"),
        ("item,position\na,-1\n", {}, "is negative"),
        ("item,round\na,1.5\n", {}, "not a whole number"),
        ("item\na\n", {"columns": "itemm=item"}, "Did you mean 'item'?"),
        ("item\na\n", {"columns": "time=at"}, "has no column 'at'"),
        ("a,b\n", {"columns": "viewer,item,time"}, "has 2 columns, but `columns` names 3"),
        ("item\na\n", {"columns": "item=item,time"}, "`columns`: cannot read"),
        ("item\na\n", {"actions": "buy"}, "'buy' needs a grade"),
        ("item\na\n", {"once": "clik"}, "Did you mean 'click'?"),
        ("item\na\n", {"colums": "item"}, "Did you mean 'columns'?"),
    ],
)
def test_bad_input(refusal, content, options, words):
    assert words in refusal(content, **options)


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "c", None]), st.integers(1, 12))))
def test_a_codebook_gives_its_texts_back(runs):
    texts = [text for text, length in runs for _ in range(length)]
    book = Codebook()
    codes = book.encode(pl.Series(texts, dtype=pl.String))
    assert [[*book.texts, None][code] for code in codes] == texts


@pytest.mark.parametrize("header", ["purchase", "is_purchase", "Purchased", "buy"])
def test_a_flag_may_be_named_for_a_familiar_action(header):
    rows = {"user": list("abab"), "item": list("xxyy"), "click": [1, 0, 1, 1]}
    bought, messaged = (pl.DataFrame(rows | {name: [1, 0, 0, 0]}) for name in (header, "msg"))
    assert hotrank.rank(bought, "votes").to_polars()["item", "score"].rows() == [
        ("x", 101),
        ("y", 20),
    ]
    assert list(hotrank.rank(bought.drop("click"), "net").items) == list(
        hotrank.rank(messaged.drop("click"), "net").items
    )


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("is_deleted", ["t", "f"], ["b"]),
        ("Removed", [1, None], ["b"]),
        ("deleted", ["2024-01-05", None], ["a", "b"]),
        ("removed", [3, 0], ["a", "b"]),
    ],
)
def test_deleted_items_are_hidden_if_their_column_holds_flags(header, cells, expected):
    log = pl.DataFrame({"user": list("uvu"), "item": list("aab")})
    posts = pl.DataFrame({"item": ["a", "b"], header: cells})
    assert list(hotrank.rank(log, "net", items=posts).items) == expected
    kept = hotrank.rank(log, "net", items=posts, item_columns=f"attribute={header}")
    assert list(kept.items) == ["a", "b"]


def test_popular_says_what_guests_orders_count_for():
    orders = pl.DataFrame({"customer_id": [None, None, None, "c"], "sku": list("pppk")})
    assert "leaves out 3 approvals" in " ".join(hotrank.rank(orders, "popular").notes)
    told = " ".join(hotrank.explain(orders, "p", method="popular").summary)
    assert "3 approvals, and no named viewer approving" in told
    assert "a stronger response" in told


def test_a_familiar_flag_joins_other_flags_but_does_not_turn_plays_into_impressions():
    rows = {"user_id": list("abab"), "item_id": list("xxyy"), "is_download": [1, 0, 0, 0]}
    shown = hotrank.read(pl.DataFrame(rows | {"is_click": [1, 0, 1, 1]}))
    assert shown.feedback.present == {"impression", "click", "download"}
    plays = hotrank.read(pl.DataFrame(rows | {"plays": [3, 9, 2, 4]}))
    assert plays.feedback.present == {"approval"}


def test_a_deleted_item_is_left_out_beside_a_hidden_one():
    log = pl.DataFrame({"user": list("uvw"), "item": list("abc")})
    posts = pl.DataFrame({"item": list("abc"), "hidden": [1, 0, 0], "is_deleted": [0, 1, 0]})
    assert list(hotrank.rank(log, "net", items=posts).items) == ["c"]
