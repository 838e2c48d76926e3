import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import hotrank
from hotrank import InputError
from tests.logs import DAY, HOUR, START, events, scores

REDDIT_2010 = 1262304000


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (lambda: hotrank.wilson(1, 0), 0.20654329147389294),
        (lambda: hotrank.wilson(10, 10), 0.2992949144298199),
        (lambda: hotrank.wilson(100, 50), 0.5878960768592671),
    ],
)
def test_wilson_to_the_last_digits(score, expected):
    assert score() == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (lambda: hotrank.wilson(10, 0, z=1.281551565545), 0.8589313),
        (lambda: hotrank.bayes(100, 9, strength=3000, prior=6.9), 6.9677419),
        (lambda: hotrank.dirichlet([0, 0, 0, 0, 1], pseudo=2, z=0), 35 / 11),
        (lambda: hotrank.dirichlet([25, 20, 75, 80, 60]), 3.3684307456),
        (lambda: hotrank.hackernews(101, 2), 8.2469244),
        (lambda: hotrank.hackernews(101, 2, power=0.8), 3.2831598),
        (lambda: hotrank.reddit(1, 0, REDDIT_2010), 2850.5777111),
        (lambda: hotrank.reddit(100, 0, REDDIT_2010), 2852.5777111),
        (lambda: hotrank.reddit(0, 10, REDDIT_2010), 2849.5777111),
        (lambda: hotrank.stackoverflow(1000, 5, 10, 20, 10, 6), 1.5555556),
        (lambda: hotrank.controversial(100, 50), 12.2474487),
        (lambda: hotrank.controversial(100, 0), 0),
        (lambda: hotrank.average(0, 0), 0),
        (lambda: hotrank.net(3, 5), -2),
    ],
)
def test_published_values(score, expected):
    assert score() == pytest.approx(expected, abs=5e-8)


def test_wilson_is_exactly_zero_without_ups():
    assert not hotrank.wilson(0, np.arange(5000)).any()


@given(st.integers(1, 10**6), st.integers(0, 10**6), st.floats(0.5, 0.999))
def test_wilson_agrees_with_scipy(ups, downs, confidence):
    low = binomtest(ups, ups + downs).proportion_ci(confidence, method="wilson").low
    assert hotrank.wilson(ups, downs, confidence=confidence) == pytest.approx(low, rel=1e-9)


def test_how_net_and_average_mislead():
    assert hotrank.net(550, 450) > hotrank.net(60, 40)
    assert hotrank.average(2, 0) > hotrank.average(100, 1)
    assert hotrank.wilson(2, 0) < hotrank.wilson(100, 1)
    assert hotrank.wilson(550, 450, z=1.28) < hotrank.wilson(60, 40, z=1.28)
    assert hotrank.wilson(550, 450) > hotrank.wilson(60, 40)


def test_a_negative_count_names_its_row():
    with pytest.raises(InputError, match="downs, row 1: -5"):
        hotrank.wilson([1, 2], [0, -5])


def test_graded_rows_weigh_as_documented():
    rows = [("a", "rec")] * 4 + [("a", "click")] * 2 + [("a", "msg"), ("a", "down"), ("b", "rec")]
    log = hotrank.read(events(*rows, columns="item action"))
    score = {spec: scores(hotrank.rank(log, spec))["a"] for spec in ("votes", "average", "bayes")}
    assert score["votes"] == 4 + 20 + 100
    assert score["average"] == (4 + 3 + 2) / 8
    assert score["bayes"] == pytest.approx((4.5 * 10 / 9 + 9) / (4.5 + 8))
    assert scores(hotrank.rank(log, "wilson"))["a"] == pytest.approx(hotrank.wilson(5, 5))
    assert scores(hotrank.rank(log, "average:click=10,msg=100"))["a"] == 124 / 8


def test_an_item_with_no_events_scores_as_at_zero_counts():
    log = hotrank.read(
        events(("a", "up"), ("a", "up"), ("a", "down"), columns="item action"),
        items=pl.DataFrame({"item": ["a", "new"]}),
    )
    assert scores(hotrank.rank(log, "wilson"))["new"] == 0
    assert scores(hotrank.rank(log, "average"))["new"] == 0
    assert scores(hotrank.rank(log, "bayes"))["new"] == pytest.approx(2 / 3)


def test_dirichlet_takes_utilities_and_pseudo_counts_by_level():
    table = pl.DataFrame({"item": ["a"], "1": [1], "2": [0], "3": [0], "4": [0], "5": [2]})
    ranking = hotrank.rank(table, "dirichlet:z=0,pseudo=0,pseudo_1=1,5=10")
    assert ranking[0]["score"] == pytest.approx((1 + 1 + 20) / 4)


def test_initial_heat_falls_from_100_to_1_in_a_day():
    items = pl.DataFrame({"item": ["a"], "created": [START]})
    log = events(("u", "b", "up", START))
    ranking = hotrank.rank(log, "cooling:initial=100", items=items, now=START + DAY)
    assert scores(ranking)["a"] == pytest.approx(1)


def test_cooling_is_set_by_rate_or_half_life():
    log = hotrank.read(events(("u", "a", "up", START)))
    for spec in ("cooling:half_life=2h", f"cooling:rate={math.log(2) / 2}"):
        assert hotrank.rank(log, spec, now=START + 4 * HOUR)[0]["score"] == pytest.approx(0.25)


def test_windows_are_open_at_the_start_and_closed_at_now():
    ages = [0, HOUR - 1, HOUR, DAY - 1, DAY, 2 * DAY - 1, 2 * DAY]
    log = hotrank.read(events(*[("a", START - age) for age in ages], columns="item time"))
    assert hotrank.rank(log, "delicious")[0]["score"] == 2
    assert hotrank.rank(log, "trending")[0]["score"] == (4 - 2) ** 2 / 2


def test_stackoverflow_counts_answers_as_of_now():
    items = pl.DataFrame(
        {
            "item": ["q", "early", "late"],
            "parent": [None, "q", "q"],
            "created": [START, START + 4 * HOUR, START + 20 * HOUR],
        }
    )
    votes = [("u", "q"), ("v", "q"), ("u", "early")]
    log = events(*[(*vote, "up", START + 5 * HOUR) for vote in votes])
    ranking = hotrank.rank(log, "stackoverflow", items=items, now=START + 10 * HOUR)
    assert scores(ranking) == {"q": pytest.approx((1 * 2 / 5 + 1) / 27)}


def test_thompson_depends_only_on_seed_id_and_counts():
    table = pl.DataFrame({"item": list("abc"), "ups": [5, 5, 900], "downs": [5, 5, 100]})
    spec = "thompson:alpha=1,beta=1"
    drawn = scores(hotrank.rank(table, spec))
    assert scores(hotrank.rank(table.tail(2).reverse(), spec)) == {k: drawn[k] for k in "bc"}
    assert drawn["a"] != drawn["b"]
    assert drawn["c"] == pytest.approx(0.9, abs=0.05)
    assert scores(hotrank.rank(table, f"{spec},seed=1")) != drawn


def test_thompson_recovers_the_prior_and_draws_from_it():
    rng = np.random.default_rng(0)
    trials = np.repeat([30, 0], 5000)
    ups = rng.binomial(trials, rng.beta(2, 8, len(trials)))
    table = pl.DataFrame({"item": range(len(ups)), "ups": ups, "downs": trials - ups})
    drawn = [row["score"] for row in hotrank.rank(table, "thompson") if int(row["item"]) >= 5000]
    assert np.mean(drawn) == pytest.approx(0.2, abs=0.01)
    assert np.var(drawn) == pytest.approx(2 * 8 / (10**2 * 11), rel=0.1)


def test_plain_formulas_take_dates_and_spans():
    assert hotrank.hackernews(101, np.timedelta64(120, "m")) == hotrank.hackernews(101, 2)
    assert hotrank.reddit(1, 0, np.datetime64("2010-01-01", "ns")) == 2850.5777111
