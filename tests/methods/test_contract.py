"""What every method must do, whoever adds it."""

import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hotrank
from hotrank import Formula, InputError
from hotrank.methods.ranker_file import save_ranker
from tests.logs import HOUR, START, events, scores, vote_rows

FORMULAS = [
    name
    for name, method in hotrank.METHODS.items()
    if isinstance(method, Formula) and name not in ("column", "stackoverflow")
]


@settings(max_examples=15)
@given(vote_rows(), st.integers(0, 10**6))
def test_scores_are_finite_and_in_order(rows, later):
    log = hotrank.read(events(*rows))
    for name in [*FORMULAS, "thompson", "random"]:
        ranked = [row["score"] for row in hotrank.rank(log, name, now=START + later * HOUR)]
        assert all(map(math.isfinite, ranked))
        assert ranked == pytest.approx(sorted(ranked, reverse=True))


@settings(max_examples=15)
@given(vote_rows(), st.randoms())
def test_the_order_of_rows_does_not_matter(rows, random):
    rows = [(*row[:3], row[3] + second) for second, row in enumerate(rows)]
    logs = [hotrank.read(events(*each)) for each in (rows, random.sample(rows, len(rows)))]
    for name in [*FORMULAS, "thompson", "random"]:
        one, other = (scores(hotrank.rank(log, name)) for log in logs)
        assert one == pytest.approx(other)


@pytest.mark.parametrize("name", [*FORMULAS, "thompson"])
def test_a_ranker_file_scores_like_its_method(name, tmp_path):
    log = hotrank.read(events(("u", "a", "up", START), ("v", "b", "down", START + HOUR)))
    save_ranker(hotrank.method(name), tmp_path / "ranker.json")
    assert list(hotrank.rank(log, tmp_path / "ranker.json")) == list(hotrank.rank(log, name))


def test_ties_go_to_the_newer_under_hot_methods_then_by_code_point():
    ids = ["b", "B", "10", "9", "é"]
    table = pl.DataFrame({"item": ids, "ups": 0, "downs": 0, "created": [START + 1] + [START] * 4})
    assert hotrank.rank(table, "wilson").items == sorted(ids)
    assert hotrank.rank(table, "controversial").items == ["b", "10", "9", "B", "é"]


def test_baselines():
    rows = [("a", 3, "click", 5.0), ("a", 1, "view", 5.0), ("b", 1, "view", 2.0)]
    log = hotrank.read(events(*rows, columns="item position action price"))
    assert scores(hotrank.rank(log, "logged")) == {"b": -1, "a": -2}
    assert scores(hotrank.rank(log, "column:PRICE")) == {"a": 5, "b": 2}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("wilsen", "Did you mean 'wilson'"),
        ("wilson:zz=1", "'zz' is neither a parameter.*Did you mean 'z'"),
        ("wilson:z=high", "'high' is not a number"),
        ("wilson:z=nan", "not a number"),
        ("wilson:z=-1", "out of range"),
        ("wilson:z=1,confidence=0.9", "set one thing"),
        ("wilson:z=1,z=2", "each key once"),
        ("wilson:z", "cannot read 'z'"),
        ("wilson:click=-1", "cannot weigh less than 0"),
        ("wilson:msg=3", "'msg' is neither"),
        ("net:view=3", "would ignore 'view'"),
        ("random:click=3", "no parameter 'click'"),
        ("delicious:window=60", "not a duration"),
        ("delicious", "needs the time of every vote"),
        ("hackernews", "when items were created"),
        ("logged", "needs a `position` column"),
        ("column:price", "no numeric attribute 'price'"),
        ("missing.json", "cannot open the ranker"),
    ],
)
def test_what_cannot_work_says_why(spec, message):
    with pytest.raises(InputError, match=message):
        hotrank.rank(events(("a", "click"), ("a", "view"), columns="item action"), spec)


def test_means_cannot_support_a_method_that_needs_single_ratings():
    table = pl.DataFrame({"item": ["a", "b"], "votes": [100, 2], "mean": [4.6, 5.0]})
    assert hotrank.rank(table).method.name == "best"
    with pytest.raises(InputError, match="only `votes` and `mean`"):
        hotrank.rank(table, "wilson")
