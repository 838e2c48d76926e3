from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

import hotrank
from hotrank import InputError
from hotrank.evaluate.splits import assign_folds
from tests.logs import HOUR, START, events, scores

GRADES = {"rec": 0, "click": 1, "msg": 2}


def showings(seed, signal=True, viewers=60):
    rng = np.random.default_rng(seed)
    appeal = rng.uniform(0.05, 0.6, 40) if signal else np.full(40, 0.2)
    rows = []
    for viewer in range(viewers):
        for place, item in enumerate(rng.choice(40, 25)):
            grade = rng.binomial(2, appeal[item])
            time = START + viewer * HOUR + place
            rows += [
                (f"v{viewer}", f"i{item}", action, time) for action in list(GRADES)[: grade + 1]
            ]
    return events(*rows)


def oracle(train, test, method, first=None):
    """Each viewer's NDCG@10, by scikit-learn."""
    scored = scores(hotrank.rank(train, method, items=test.select("item").unique()))
    lists = defaultdict(dict)
    for viewer, item, action, _ in test.iter_rows():
        lists[viewer][item] = max(lists[viewer].get(item, 0), 2 ** GRADES[action] - 1)
    shown = [dict(list(gains.items())[:first]) for gains in lists.values()]
    return [
        ndcg_score([list(gains.values())], [[scored[item] for item in gains]], k=10)
        for gains in shown
        if any(gains.values())
    ]


@pytest.mark.parametrize(("method", "first"), [("wilson", None), ("bayes", None), ("votes", 5)])
def test_viewer_folds_agree_with_ranking_each_training_set_afresh(method, first):
    log = showings(0)
    ids = log["viewer"].unique().sort()
    expected = []
    for fold in range(5):
        held = pl.col("viewer").is_in(ids.filter(assign_folds(ids, seed=0) == fold).to_list())
        expected += oracle(log.filter(~held), log.filter(held), method, first)
    assert hotrank.compare(log, method, first=first).leader.ndcg[10] == pytest.approx(
        np.mean(expected)
    )


def test_a_split_in_time_tests_only_viewers_first_seen_after_it():
    log, instant = showings(1), START + 40 * HOUR + 10
    test = log.filter(pl.col("time") >= START + 41 * HOUR)
    expected = np.mean(oracle(log.filter(pl.col("time") < instant), test, "wilson"))
    found = hotrank.compare(log, "wilson", split="time", start=instant)
    assert found.leader.ndcg[10] == pytest.approx(expected)


def test_the_flattering_splits_flatter_and_say_so():
    log = hotrank.read(showings(2, signal=False))
    honest = hotrank.compare(log, "average")
    assert "flatters" not in repr(honest)
    for split in ("rows", "none"):
        flattered = hotrank.compare(log, "average", split=split)
        assert flattered.leader.low > honest.leader.ndcg[10]
        assert "flatters" in repr(flattered)


def test_the_verdict_tells_signal_from_noise():
    methods = ["wilson", "random"]
    assert hotrank.compare(showings(3), methods).verdict.startswith("wilson wins")
    verdicts = [hotrank.compare(showings(seed, signal=False), methods).winner for seed in range(10)]
    assert verdicts.count(None) >= 8


def test_coverage_and_baseline():
    comparison = hotrank.compare(showings(4), "votes", baseline="random")
    votes, random = (comparison[name].to_dict() for name in ("votes", "random"))
    assert votes["coverage"] < random["coverage"] == 1
    assert votes["lift"] == pytest.approx(votes["ndcg@10"] - random["ndcg@10"])
    assert votes["lift_low"] > 0


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pl.DataFrame({"item": ["a"], "ups": [1], "downs": [0]}), {}, "table of counts"),
        (pl.DataFrame({"item": ["a"], "action": ["up"]}), {}, "names no viewers"),
        (showings(0).drop("time"), {"split": "time"}, "no time column"),
        (showings(0).filter(action="rec"), {}, "has an approval"),
        (showings(0), {"split": "viewer"}, "Did you mean 'viewers'"),
    ],
)
def test_what_cannot_be_compared_says_why(data, options, message):
    with pytest.raises(InputError, match=message):
        hotrank.compare(data, **options)
