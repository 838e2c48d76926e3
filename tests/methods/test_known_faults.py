"""Faults that other ranking systems have shipped."""

import time

import polars as pl
import pytest

import hotrank
from tests.logs import DAY, HOUR, START, events, scores

YEAR = 365 * DAY


def test_reddit_puts_the_newer_of_two_downvoted_posts_first():
    table = pl.DataFrame(
        {"item": ["a", "b"], "ups": [0, 0], "downs": [1, 1], "created": [START, START + HOUR]}
    )
    assert hotrank.rank(table, "reddit").items == ["b", "a"]


@pytest.mark.parametrize(("action", "order"), [("up", ["z", "a"]), ("down", ["a", "z"])])
def test_old_cooling_scores_keep_their_order(action, order):
    log = events(("u", "z", action, START - 200 * DAY), ("u", "a", action, START - 2 * YEAR))
    # The tie-break alone would put `a`, the newer item, first.
    items = pl.DataFrame({"item": ["z", "a"], "created": [START - 4 * YEAR, START - 3 * YEAR]})
    ranking = hotrank.rank(log, "cooling", items=items, now=START)
    assert ranking.items == order
    assert set(scores(ranking).values()) == {0}


@pytest.mark.parametrize("method", ["cooling", "hackernews", "reddit", "delicious", "trending"])
def test_future_votes_neither_win_nor_overflow(method):
    now = int(time.time())
    rows = [("future", now + 3 * YEAR)] * 5 + [("present", now)] * 100
    ranking = hotrank.rank(events(*rows, columns="item time"), method)
    assert ranking.items == ["present"]
    assert any("events 5, items 1" in note for note in ranking.notes)


def test_an_imported_old_post_ranks_by_its_own_date():
    log = events(("u", "old", "up", START), ("v", "old", "up", START), ("u", "new", "up", START))
    items = pl.DataFrame({"item": ["old"], "created": [START - 2 * YEAR]})
    assert hotrank.rank(log, "reddit", items=items).items == ["new", "old"]


def test_loved_beats_lukewarm_by_default():
    rows = [("lukewarm", 3)] * 200 + [("loved", 5)] * 190 + [("loved", 1)] * 10
    assert hotrank.rank(events(*rows, columns="item rating")).items == ["loved", "lukewarm"]


def test_an_argument_is_two_approvals():
    rows = [(viewer, "a", "comment", START + n) for n in range(40) for viewer in "uv"]
    assert scores(hotrank.rank(events(*rows), "net")) == {"a": 2}


def test_flipping_a_vote_does_not_inflate_it():
    rows = [("u", "a", action, START + n) for n, action in enumerate(["up", "down", "up"] * 10)]
    assert scores(hotrank.rank(events(*rows), "net")) == {"a": 1}


def test_undo_removes_what_was_added():
    log = events(("u", "a", "up", START), ("u", "a", "unvote", START + HOUR))
    assert scores(hotrank.rank(log, "cooling:half_life=1h")) == {"a": 0}


@pytest.mark.parametrize(("age", "leader"), [(1, "B"), (2, "A")])
def test_the_list_moves_with_the_clock(age, leader):
    table = pl.DataFrame(
        {"item": ["A", "B"], "ups": [100, 10], "downs": 0, "created": [START - 10 * HOUR, START]}
    )
    assert hotrank.rank(table, "hackernews", now=START + age * HOUR).items[0] == leader


def test_ids_do_not_break_ties_in_ndcg():
    for grades in ([1, 0], [0, 1]):
        assert hotrank.ndcg(grades, [3, 3]) == pytest.approx(0.8154649)


def test_a_constant_model_is_not_perfect():
    assert hotrank.ndcg([10, 0, 0, 1, 5], [1] * 5, linear=True) == pytest.approx(0.6909785)


def test_viewers_with_no_approval_are_left_out_and_counted():
    rows = [("u", "a", "click"), ("u", "b", "view"), ("v", "a", "view"), ("v", "b", "view")]
    log = hotrank.read(events(*rows, columns="viewer item action"))
    comparison = hotrank.compare(log, "votes", split="none")
    assert comparison.leader.ndcg[10] == 1
    assert comparison.facts["left_out"] == 1
    assert hotrank.compare(log, "votes", split="none", empty="zero").leader.ndcg[10] == 0.5
