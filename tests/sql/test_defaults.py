"""What a query assumes of tables that it cannot see, and the cures that its heading offers."""

import re

import polars as pl
import pytest

import hotrank
from tests.sql.engines import assert_same
from tests.sql.test_agreement import HOUR, NOW
from tests.sql.test_tables import POSTS, events

VOTES = events(("a", "x", "up", NOW), ("b", "x", "down", NOW), ("b", "y", "up", NOW))
EVENTS = {"table": "events", "source": "events", "now": NOW}


def fitted(tmp_path, column, values, **meaning):
    """A log, and the file of a ranker that was fitted to it."""
    rows = [(f"i{n % 11}", f"v{n % 40}", values[n * n % 7 % 3], NOW - n) for n in range(600)]
    log, path = events(*rows, headers=f"item viewer {column} time"), tmp_path / "ranker.json"
    hotrank.fit(log, "wilson", **meaning).save(path)
    return log, str(path)


def test_a_ranker_remembers_its_actions(sqlite, tmp_path):
    meaning = {"actions": "met=0,yes=1,spam=ignore", "once": "yes"}
    log, ranker = fitted(tmp_path, "action", ["met", "yes", "spam"], **meaning)
    sqlite.load("events", log)
    assert_same(sqlite.ranked(ranker, **EVENTS), hotrank.rank(log, ranker, now=NOW, **meaning))


def test_a_remembered_scale_applies_only_where_there_are_ratings(sqlite, tmp_path):
    meaning = {"scale": "0..10", "like": 4}
    log, ranker = fitted(tmp_path, "rating", [1, 4, 5], **meaning)
    sqlite.load("events", log)
    assert_same(sqlite.ranked(ranker, **EVENTS), hotrank.rank(log, ranker, now=NOW, **meaning))

    sqlite.load("events", VOTES)
    rows = sqlite.ranked(ranker, columns="action=action", **EVENTS)
    assert_same(rows, hotrank.rank(VOTES, ranker, now=NOW))
    assert "fitted to ratings, and none are read" in hotrank.to_sql(ranker, table="posts")


def test_each_table_has_its_own_name_for_the_item(sqlite):
    sqlite.load("events", VOTES.rename({"item": "post_id"}))
    sqlite.load("posts", POSTS.select("item", "created"))
    options = EVENTS | {"columns": "item=post_id", "items_table": "posts"}
    assert sqlite.ranked("net", **options) == [("a", 1), ("b", 0), ("c", 0)]
    assert "Joins events.post_id to posts.item. For another" in hotrank.to_sql("net", **options)


def test_the_heading_says_how_to_leave_out_totals(sqlite):
    posts = POSTS.with_columns(views=900, answers=2, answer_score=3)
    sqlite.load("posts", posts)
    query = hotrank.to_sql("stackoverflow", table="posts")
    (cure,) = re.findall("_=updated", query)
    rows = sqlite.ranked("stackoverflow", table="posts", columns=cure, now=NOW)
    assert_same(rows, hotrank.rank(posts, "stackoverflow", now=NOW))


@pytest.mark.parametrize(
    "cure",
    [
        "answers=answers,views=views",
        "item,created,answers,views",
        "_=parent,_=answer_score,_=updated",
    ],
)
def test_totals_stand_in_for_a_parent(sqlite, cure):
    posts = pl.DataFrame(
        {"item": ["a", "b"], "created": NOW - HOUR, "answers": 4, "views": [9, 70]}
    )
    sqlite.load("events", VOTES)
    sqlite.load("posts", posts)
    options = EVENTS | {"items_table": "posts"}
    assert "answers=answers,views=views" in hotrank.to_sql("stackoverflow", **options)
    rows = sqlite.ranked("stackoverflow", item_columns=cure, **options)
    assert_same(rows, hotrank.rank(VOTES, "stackoverflow", items=posts, now=NOW))
