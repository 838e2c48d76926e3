"""What the method that is used without `-m` must hold to, on any data."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotrank
from hotrank.methods.ranker_file import save_ranker
from tests.logs import HOUR, START, events, scores

COUNT = st.integers(0, 3) | st.integers(0, 500)
VOTES = st.lists(st.tuples(COUNT, COUNT), min_size=2, max_size=8)
STARS = st.lists(st.tuples(*[COUNT] * 5), min_size=2, max_size=8)


def ranked(counts, columns, method=None):
    rows = [(f"i{number}", *row) for number, row in enumerate(counts)]
    found = scores(hotrank.rank(events(*rows, columns=f"item {columns}"), method))
    return np.array([found[row[0]] for row in rows])


def by_votes(counts):
    return ranked(counts, "ups downs")


def by_stars(counts):
    return ranked(counts, "1star 2star 3star 4star 5star")


def assert_no_rise(before, after):
    assert after[0] <= before[0] + 1e-12


@given(VOTES)
def test_a_disapproval_never_raises_an_item(counts):
    (ups, downs), *others = counts
    assert_no_rise(by_votes([*counts, (9, 9)]), by_votes([(ups, downs + 1), *others, (9, 9)]))


@given(STARS)
def test_a_lowest_rating_never_raises_an_item(counts):
    (lowest, *rest), *others = counts
    assert_no_rise(by_stars(counts), by_stars([(lowest + 1, *rest), *others]))


@given(VOTES, st.integers(1, 100))
def test_no_votes_rank_between_bad_and_good_ones(counts, number):
    bad, none, good = by_votes([(0, number), (0, 0), (number + 1, 0), *counts])[:3]
    assert bad < none < good


@given(STARS, st.integers(1, 100))
def test_no_ratings_rank_between_bad_and_good_ones(counts, number):
    bad, none, good = by_stars([(number, 0, 0, 0, 0), (0,) * 5, (0, 0, 0, 0, number), *counts])[:3]
    assert bad < none < good


def test_thin_evidence_is_not_trusted():
    one_bad, solid, one_good, proven = ranked(
        [(1, 1.0), (300, 4.2), (1, 5.0), (900, 4.7)], "votes mean"
    )
    assert one_bad < solid
    assert one_good < proven
    assert list(np.argsort(-by_votes([(0, 40), (0, 0), (0, 1), (5, 1)]))) == [3, 1, 2, 0]


def test_the_form_of_the_ratings_does_not_matter():
    rng = np.random.default_rng(3)
    counts = (
        rng.poisson(rng.lognormal(0, 2, (60, 1)) * rng.dirichlet(np.ones(5), 60))
        + np.eye(5, dtype=int)[rng.integers(5, size=60)]
    )
    votes, levels = counts.sum(axis=1), np.arange(1, 6)
    log = pl.DataFrame(
        {
            "item": np.repeat([f"i{n}" for n in range(60)], votes),
            "rating": np.repeat(np.tile(levels, 60), counts.ravel()),
        }
    )
    from_log = scores(hotrank.rank(log))
    expected = [from_log[f"i{n}"] for n in range(60)]
    assert by_stars(counts.tolist()) == pytest.approx(expected)
    means = zip(votes.tolist(), (counts @ levels / votes).tolist(), strict=True)
    assert ranked(means, "votes mean") == pytest.approx(expected)


def test_the_default_is_explained():
    text = str(hotrank.explain(events(("a", 9, 1), ("b", 2, 5), columns="item ups downs"), "a"))
    assert all(term in text for term in ("prior", "strength", "liked"))


def test_net_votes_rank_as_they_are():
    assert list(ranked([(-5,), (3,), (-1,), (0,)], "points")) == [-5, 3, -1, 0]


@pytest.mark.parametrize("action", ["view", "purchase"])
def test_a_log_of_one_action_ranks_by_how_many(action):
    rows = [(item, action) for item in "abbbcc"]
    assert scores(hotrank.rank(events(*rows, columns="item action"))) == {"b": 3, "c": 2, "a": 1}


def test_one_viewers_clicks_do_not_beat_a_crowds():
    rows = [("fan", "a", "click")] * 200 + [(f"u{n}", "b", "click") for n in range(40)]
    log = events(*rows, columns="viewer item action")
    assert hotrank.rank(log).items == hotrank.rank(hotrank.read(log)).items == ["b", "a"]
    assert hotrank.rank(log, "net").items == ["a", "b"]


ARGUMENT = events(
    ("u", "flame", "down"),
    *[(v, "flame", "comment") for v in "xyz"],
    ("u", "good", "up"),
    columns="viewer item action",
)


def test_beside_real_votes_a_comment_is_none():
    assert scores(hotrank.rank(ARGUMENT, "net")) == {"good": 1, "flame": -1}
    assert scores(hotrank.rank(ARGUMENT, "net", actions="comment=1"))["flame"] == 2
    assert scores(hotrank.rank(ARGUMENT, hotrank.Formula.parse("net + 2 * comment")))["flame"] == 5
    assert scores(hotrank.rank(ARGUMENT.filter(action="comment"), "net")) == {"flame": 3}


def test_a_ranker_of_version_1_still_counts_comments(write, tmp_path):
    document = {"format": "hotrank-ranker", "version": 1, "method": "net", "hot": False}
    old = hotrank.method(
        write(
            "old.json", json.dumps(document | {"params": {}, "model": {"formula": "score = net"}})
        )
    )
    assert scores(hotrank.rank(ARGUMENT, old)) == {"flame": 2, "good": 1}
    save_ranker(old, tmp_path / "again.json")
    assert scores(hotrank.rank(ARGUMENT, tmp_path / "again.json")) == {"flame": 2, "good": 1}


def test_hackernews_puts_a_new_post_above_a_downvoted_one():
    rows = [("new", 0, 0, START), ("downvoted", 0, 3, START - 900 * HOUR), ("own", 1, 0, START)]
    ranking = hotrank.rank(events(*rows, columns="item ups downs created"), "hackernews", now=START)
    assert scores(ranking) == {"new": 0, "own": 0, "downvoted": -3}


def test_a_method_that_ties_everything_says_so():
    ranking = hotrank.rank(
        events(("a", "view"), ("b", "view"), ("b", "view"), columns="item action"), "wilson"
    )
    assert 'same score, so this order means nothing. Try method="votes"' in ranking.notes[-1]
