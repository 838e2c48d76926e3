"""The lists of `rank`, against the same lists worked out in plain Python."""

import json
import os

import polars as pl
import pytest

import hotrank
from hotrank import InputError
from hotrank.engines import shards
from tests.lists.sites import NOW, TAGS, forum, in_order, in_threads, piped
from tests.logs import DAY

FILTERS = {"where": "price is null or price < 30", "max_age": "20d", "min_votes": 7}


def net_and_count(votes, now=NOW):
    cast = votes.filter(pl.col("time") <= now).sort("time")
    named = cast.drop_nulls().unique(["item", "viewer"], keep="last")
    standing = pl.concat([named, cast.filter(pl.col("viewer").is_null())])
    net, count = (dict.fromkeys(votes["item"], 0) for _ in range(2))
    for item, _, action, _ in standing.rows():
        net[item] += 1 if action == "up" else -1
        count[item] += 1
    return net, count


def shown(posts, now=NOW):
    return [post for post in posts.to_dicts() if post["created"] <= now and not post["hidden"]]


def by_tag(votes, posts, now):
    """Each tag's list under FILTERS."""
    net, count = net_and_count(votes, now)
    kept = [
        post
        for post in shown(posts, now)
        if post["price"] != 30
        and (post["pinned"] or (now - post["created"] <= 20 * DAY and count[post["item"]] >= 7))
    ]
    return {
        tag: [p["item"] for p in in_order([p for p in kept if tag in (p["tags"] or [None])], net)]
        for tag in [*sorted(TAGS), None]
    }


@pytest.mark.parametrize("seed", range(4))
def test_filters_pins_and_movement_in_each_tag_s_list(seed):
    votes, posts = forum(seed)
    posts = posts.drop("parent")
    before = by_tag(votes, posts, NOW - 5 * DAY)
    expected = [
        (rank, item, before[tag].index(item) + 1 if item in before[tag] else None, tag)
        for tag, items in by_tag(votes, posts, NOW).items()
        for rank, item in enumerate(items[:4], 1)
    ]
    options = {"by": "tags", "since": "5d", "top": 4, "now": NOW}
    ranking = hotrank.rank(votes, "net", items=posts, **options, **FILTERS)
    assert ranking.frame.select("rank", "item", "was", "tags").rows() == expected
    assert 0 < ranking.frame["was"].null_count() < len(ranking)


def test_a_filter_changes_no_score():
    votes, posts = forum(0)
    every, some = (
        hotrank.rank(votes, "bayes", items=posts.drop("parent"), **each).frame
        for each in ({}, FILTERS)
    )
    assert {*some.select("item", "score").rows()} < {*every.select("item", "score").rows()}


def test_tags_in_any_form_give_the_same_lists(tmp_path):
    votes, posts = forum(1)
    posts = posts.select("item", "price", "tags")
    rows = posts.explode("tags", empty_as_null=True).sample(fraction=1, shuffle=True, seed=0)
    reprs = pl.Series("tags", list(map(repr, posts["tags"].to_list())))
    posts.write_parquet(tmp_path / "lists.parquet")
    (tmp_path / "lists.json").write_text(json.dumps(posts.to_dicts()))
    rows.rename({"tags": "Tags"}).write_csv(tmp_path / "rows.csv")
    posts.with_columns(reprs).write_csv(tmp_path / "pandas.csv")
    expected = hotrank.rank(votes, "net", items=piped(posts), by="tags").frame.rows()
    for items in [posts.to_pandas(), *tmp_path.iterdir()]:
        assert hotrank.rank(votes, "net", items=items, by="tags").frame.rows() == expected


def test_a_postgresql_array_holds_tags(postgres_url):
    query = """SELECT 1 AS item, 2 AS points, ARRAY['a, b', 'c"', NULL] AS tags"""
    ranking = hotrank.rank(postgres_url, "net", query=query, by="tags")
    assert ranking.frame["tags"].to_list() == ["a, b", 'c"']


@pytest.mark.parametrize(
    "differences",
    [
        {"title": ["Old", "New"]},
        {"price": [1, 2]},
        {"edited_at": ["Monday", "Friday"]},
        {"hidden": ["yes", "no"]},
        {"tags": ["a", "b"], "section": ["x", "y"]},
    ],
)
def test_rows_that_differ_in_other_ways_are_refused(differences):
    votes = pl.DataFrame({"item": ["a"], "action": ["up"]})
    with pytest.raises(InputError, match=f"already has a row.*differ in .*'{min(differences)}'"):
        hotrank.rank(votes, items=pl.DataFrame({"item": ["a", "a"], **differences}))


def test_a_counts_table_may_have_a_row_for_each_tag():
    table = pl.DataFrame({"item": list("aab"), "ups": [3, 3, 4], "downs": 0, "kind": [7, 8, 7]})
    ranking = hotrank.rank(table, "net", by="kind", columns="tags=kind")
    assert ranking.frame.drop("rank").rows() == [("b", 4, "7"), ("a", 3, "7"), ("a", 3, "8")]
    with pytest.raises(InputError, match="duplicates"):
        hotrank.rank(table, "net")


def test_a_viewer_with_several_tags_counts_in_each_list():
    votes = pl.DataFrame({"viewer": ["ann", "bob", None], "item": list("aab"), "action": "up"})
    viewers = pl.DataFrame({"viewer": ["ann", "bob"], "clubs": ["x|y", "y"]})
    rows = hotrank.rank(votes, "net", viewers=viewers, by="clubs").frame.drop("rank").rows()
    assert rows == [("a", 1, "x"), ("a", 2, "y"), ("b", 1, None)]


@pytest.mark.parametrize("seed", range(6))
def test_replies_follow_their_parents(seed):
    votes, posts = forum(seed)
    net, visible = net_and_count(votes)[0], shown(posts)

    def listed(**options):
        frame = hotrank.rank(votes, "net", items=posts, now=NOW, **options).frame
        assert frame["score"].to_list() == [net[item] for item in frame["item"]]
        return frame.select("item", "depth").rows()

    heads = [post for post in visible if post["parent"] in (None, "gone")]
    whole = list(in_threads(heads, visible, net))
    assert listed(threads=True) == whole
    assert listed(threads=True, top=7) == whole[:7]
    story = posts["parent"].drop_nulls().mode().sort()[-1]
    heads = [post for post in visible if post["parent"] == story]
    assert listed(thread=story) == list(in_threads(heads, visible, net))
    # A reply with no tags stays with its parent.
    heads = [p for p in visible if p["parent"] in (None, "gone") and "jazz" in p["tags"]]
    replies = [post for post in visible if "jazz" in (post["tags"] or ["jazz"])]
    assert listed(threads=True, where="'jazz' in tags") == list(in_threads(heads, replies, net))


COMMENTS = pl.DataFrame(
    {"id": [1, 2, 3, 4], "reply_to": [100, 100, 1, 200], "ups": [1, 5, 9, 2], "downs": 0}
)


def test_a_table_of_comments_alone():
    def ranked(**options):
        return hotrank.rank(COMMENTS, "net", columns="parent=reply_to", **options)

    assert ranked().items == list("3241")
    by_parent = ranked(by="reply_to").frame.select("reply_to", "item").rows()
    assert by_parent == [(1, "3"), (100, "2"), (100, "1"), (200, "4")]
    threads = ranked(threads=True).to_polars().select("item", "parent", "depth").rows()
    assert threads == [(2, 100, 1), (1, 100, 1), (3, 1, 2), (4, 200, 1)]
    assert "\n   3  · · 3" in ranked(thread=100).table()
    assert not ranked(thread=3)


@pytest.mark.parametrize("on_spark", [False, *[True] * bool(os.environ.get("HOTRANK_THOROUGH"))])
@pytest.mark.parametrize("options", [{"threads": True, "by": "tags"}, {"by": "parent"}])
def test_shards_give_the_lists_of_a_log_in_memory(options, on_spark, monkeypatch, request):
    monkeypatch.setattr(shards, "SHARD_ROWS", 90)
    votes, posts = forum(2)
    options = options | FILTERS | {"since": "3d"}
    posts = posts.with_columns(pl.col("parent").replace("gone", None))
    log = hotrank.read(votes, items=posts)
    if on_spark:
        votes = request.getfixturevalue("spark").createDataFrame(votes.to_arrow())
    for now in (None, NOW - DAY):
        streamed = hotrank.rank(votes, "hackernews", items=posts, now=now, **options)
        assert streamed.frame.equals(hotrank.rank(log, "hackernews", now=now, **options).frame)
        assert streamed.frame["was"].count()


def test_movement_is_shown():
    times = {"a": [1, 1], "b": [1, 9, 9], "c": [9], "d": [1, 1, 1, 1]}
    votes = pl.DataFrame(
        [(item, NOW + day * DAY) for item, days in times.items() for day in days],
        ["item", "time"],
        orient="row",
    )
    lines = hotrank.rank(votes, "net", since="7d").table().splitlines()
    assert [line.split()[-1] for line in lines[1:]] == ["=", "▲1", "▼1", "new"]
    assert hotrank.rank(votes, "net", since="70d").frame["was"].count() == 0


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"pinned": [0, 1532]}, {}, "'b': pinned is '1532'.*_=pinned"),
        ({"sticky": [None, 1.5]}, {"columns": "pinned=sticky"}, "a place from 1"),
        ({}, {"since": "7d"}, "time of every vote"),
        ({}, {"max_age": "7d"}, "needs creation times"),
        ({}, {"threads": True}, "parent=HEADER"),
        ({"parent": ["b", "a"]}, {"threads": True}, "circle"),
        ({"parent": [None, "a"]}, {"thread": "c"}, "Check the id"),
        ({"parent": [None, "c"]}, {}, "threads=True"),
        ({"genre": ["x", "y"]}, {"where": "genre == jazz"}, "Text goes in quotes"),
        ({"tags": [[["a"]], []]}, {"by": "tags"}, "nested"),
    ],
)
def test_what_cannot_be_listed_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        hotrank.rank(pl.DataFrame({"item": ["a", "b"], "points": [1, 2], **columns}), **options)


@pytest.mark.parametrize(
    ("dates", "order"),
    [
        (["2024-02-03", "2024-03-02", "TBD", "2024-03-15"], None),
        (["2024-02-03", "Mar 2, 2024", "TBD", "15 March 2024 09:30"], None),
        (["03/02/2024", "02/03/2024", "", "15/03/2024"], None),
        (["02/03/2024", "03/02/2024", "", "03/05/2024"], "mdy"),
    ],
)
def test_a_rule_reads_dates_however_they_are_spelt(dates, order):
    books = pl.DataFrame({"item": list("abcd"), "ups": [4, 3, 2, 1], "reprinted": dates})
    rule = "reprinted >= '2024-03-01'"
    assert list(hotrank.rank(books, "net", where=rule, date_order=order).items) == ["b", "d"]
    if order:
        with pytest.raises(InputError, match=r"item a, column 'reprinted'.*day or the month"):
            hotrank.rank(books, "net", where=rule)
