"""What a user of pandas or Polars expects of results, methods and the plain formulas."""

import pickle
from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hotrank

SHOP = {"id": [10, 2, 33], "likes": [2, 100, 40], "dislikes": [0, 1, 30]}


@pytest.fixture(scope="module")
def log():
    chance = np.random.default_rng(0)
    viewer, item = chance.integers(60, size=1500), chance.integers(20, size=1500)
    click = chance.random(1500) < item / 25
    titles = pd.DataFrame({"item": range(20), "title": "<script>alert(1)</script>"})
    return hotrank.read(
        pd.DataFrame({"viewer": viewer, "item": item, "click": click}), items=titles
    )


@pytest.fixture(scope="module")
def results(log):
    with hotrank.Board("net") as board:
        board.add_events([{"item": "<script>", "action": "up"}, {"item": "b", "action": "down"}])
        page = board.top()
    return {
        "ranking": hotrank.rank(log, "wilson:confidence=0.9"),
        "lists": hotrank.recommend(log, "adjusted", top=2),
        "explanation": hotrank.explain(log, 3),
        "comparison": hotrank.compare(log, ["wilson", "adjusted", "random"]),
        "fit": hotrank.fit(log, "svmrank"),
        "page": page,
    }


@pytest.mark.parametrize(
    "kind", ["int64", "int32", "uint64", "float64", "Int64", "str", "category"]
)
def test_a_ranking_merges_with_the_frame_that_it_came_from(kind):
    shop = pd.DataFrame(SHOP).astype({"id": kind})
    merged = shop.merge(hotrank.rank(shop, "wilson").to_pandas(), left_on="id", right_on="item")
    assert merged.sort_values("rank")["likes"].tolist() == [100, 40, 2]


def test_viewers_keep_their_type_too(results):
    assert results["lists"].to_polars()["viewer", "item"].dtypes == [pl.Int64, pl.Int64]
    assert results["lists"].frame["viewer", "item"].dtypes == [pl.String, pl.String]


def test_ids_stay_text_where_their_type_cannot_hold_them_all():
    more = pl.DataFrame({"item": ["010", "new"]})
    ranked = hotrank.rank(pl.DataFrame(SHOP), "net", items=more).to_polars()
    assert set(ranked["item"]) == {"10", "2", "33", "010", "new"}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_ranking_comes_back_in_the_callers_kind_of_frame(make):
    native = hotrank.rank(make(SHOP), "wilson").to_native()
    assert type(native) is type(make(SHOP))
    assert pl.DataFrame(native)["item"].to_list() == [2, 33, 10]


def test_a_frames_item_may_be_named_total():
    shop = pd.DataFrame({"item": ["a", "b", "Total"], "likes": [2, 3, 5]})
    assert hotrank.rank(shop, "net").items == ["Total", "b", "a"]


def test_a_slice_of_a_ranking_is_a_ranking(results):
    ranking = results["ranking"]
    assert ranking[2:5].items == ranking.items[2:5]
    assert ranking[-1] == list(ranking)[-1]
    assert not ranking[:0]
    with pytest.raises(IndexError):
        ranking[len(ranking)]


@pytest.mark.parametrize("name", ["ranking", "lists", "explanation", "comparison", "fit", "page"])
def test_every_result_is_a_table(results, name):
    result = results[name]
    assert len(list(result)) == len(result) == len(result.to_pandas()) > 1
    assert list(result[1:]) == list(result)[1:]
    assert (
        pa.table(result).column_names == pl.DataFrame(result).columns == result.to_polars().columns
    )
    assert duckdb.from_arrow(result).count("*").fetchall() == [(len(result),)]
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert "<table>" in result._repr_html_()
    assert "<script>" not in result._repr_html_()


@pytest.mark.parametrize("name", hotrank.METHODS)
def test_every_method_pickles(name):
    assert pickle.loads(pickle.dumps(hotrank.METHODS[name])).values == hotrank.METHODS[name].values


def test_a_fit_ranks_as_its_file_does_and_after_pickling(log, results, tmp_path):
    fit = results["fit"]
    fit.save(tmp_path / "ranker.json")
    expected = list(hotrank.rank(log, tmp_path / "ranker.json"))
    assert list(hotrank.rank(log, fit)) == expected
    assert list(hotrank.rank(log, pickle.loads(pickle.dumps(fit)))) == expected


def test_a_method_takes_its_parameters_as_keywords():
    assert hotrank.method("wilson", z=1).values == hotrank.method("wilson:z=1").values
    assert str(hotrank.method("cooling:initial=2", half_life=timedelta(hours=6))) == (
        "cooling:initial=2,half_life=6h"
    )
    with pytest.raises(hotrank.InputError, match="out of range"):
        hotrank.method("wilson", z=-1)


@pytest.mark.parametrize("name", ["random", "thompson"])
def test_the_seed_picks_the_draw(log, name):
    drawn = [hotrank.rank(log, name, seed=seed).items for seed in (0, 1, 1)]
    assert drawn[0] != drawn[1] == drawn[2] == hotrank.rank(log, f"{name}:seed=1", seed=2).items
    assert hotrank.explain(log, drawn[1][4], method=name, seed=1).rank == 5


class Clicks(hotrank.Method):
    """The share of clicks, which learns how far to shrink it."""

    learns = True

    def fit(self, tallies: hotrank.Tallies, task: hotrank.Task):
        return self.configure({"k": tallies.evaluate("count").mean()})

    def scores(self, tallies):
        shown = tallies.evaluate("count") + self.values["k"]
        return hotrank.Scores.plain(tallies.evaluate("click") / shown)

    def reasons(self, tallies, index, viewer=None):
        return [hotrank.Reason("clicks", tallies.evaluate("click")[index])]


def test_a_users_own_method_works_in_every_verb(log):
    own = Clicks(params=(hotrank.Param("k", None),))
    same = hotrank.Formula.parse("click / (count + 75)")
    assert hotrank.rank(log, own).frame.equals(hotrank.rank(log, same).frame)
    assert hotrank.recommend(log, own).frame.equals(hotrank.recommend(log, same).frame)
    assert hotrank.compare(log, [own, "random"]).winner == "clicks"
    assert hotrank.explain(log, 19, method=own).terms[0].name == "clicks"
    assert isinstance(hotrank.fit(log, own).ranker, Clicks)


def test_a_method_that_gives_no_scores_is_told_so(log):
    class Bare(hotrank.Method):
        def scores(self, tallies):
            return tallies.evaluate("count")

    with pytest.raises(hotrank.InputError, match=r"Scores\.plain"):
        hotrank.rank(log, Bare())


def test_a_plain_formula_keeps_and_aligns_a_series_index():
    shop = pd.DataFrame(SHOP).set_index("id")
    scores = hotrank.wilson(shop.likes, shop.dislikes[::-1])
    assert scores.to_dict() == {
        10: hotrank.wilson(2, 0),
        2: hotrank.wilson(100, 1),
        33: hotrank.wilson(40, 30),
    }
    assert hotrank.dirichlet(shop).index.equals(shop.index)
    with pytest.raises(hotrank.InputError, match="indexes differ"):
        hotrank.wilson(shop.likes, shop.dislikes.reset_index(drop=True))


def test_a_plain_formula_takes_polars_expressions():
    likes, dislikes, shop = pl.col("likes"), pl.col("dislikes"), pl.DataFrame(SHOP)
    scored = shop.lazy().select(
        wilson=hotrank.wilson(likes, dislikes, z=pl.col("id") / 10),
        bayes=hotrank.bayes(likes, dislikes / 10),
        stars=hotrank.dirichlet([dislikes, likes]),
    )
    assert scored.collect().to_dict(as_series=False) == {
        "wilson": [hotrank.wilson(up, down, z=id_ / 10) for id_, up, down in shop.rows()],
        "bayes": pytest.approx(hotrank.bayes(SHOP["likes"], [0, 0.1, 3]).tolist()),
        "stars": [hotrank.dirichlet([down, up]) for _, up, down in shop.rows()],
    }
    assert isinstance(hotrank.net(shop["likes"], 1), pl.Series)


def test_a_plain_formula_takes_times_and_spans_from_pandas():
    created = pd.Series(pd.to_datetime(["2010-01-01T08:00+08:00"]))
    assert hotrank.reddit(1, 0, created).tolist() == [2850.5777111]
    assert hotrank.hackernews(101, pd.Series([timedelta(hours=2)]))[0] == pytest.approx(8.2469244)


@pytest.mark.parametrize(
    ("formula", "inputs", "name", "values"),
    [
        (hotrank.wilson, (9, 2), "confidence", [0.5, 0.99]),
        (hotrank.hackernews, (30, 5), "power", [0.8, 1.0]),
        (hotrank.bayes, (4, 3.5), "prior", [2.0, 4.0]),
        (hotrank.dirichlet, ([1, 0, 7],), "pseudo", [0.5, 3.0]),
        (hotrank.cooling, (50, 12), "half_life", [6.0, 12.0]),
        (hotrank.cooling, (50, 12), "rate", [0.01, 0.3]),
    ],
)
def test_a_parameter_may_be_an_array(formula, inputs, name, values):
    singly = [formula(*inputs, **{name: value}) for value in values]
    assert formula(*inputs, **{name: values}).tolist() == pytest.approx(singly)
    assert singly[0] != singly[1]
    with pytest.raises(hotrank.InputError, match="out of range"):
        formula(*inputs, **{name: [values[0], -1e13]})


def test_cooling_halves_in_a_half_life():
    assert hotrank.cooling([8, -8], [12, 6], half_life="6h").tolist() == pytest.approx([2, -4])


def test_a_board_takes_a_long_frame_whole_and_once():
    votes = pd.DataFrame({"id": range(12_000), "Post ID": np.arange(12_000) % 3, "vote": "up"})
    with hotrank.Board("net") as board:
        with pytest.raises(hotrank.InputError, match="row 12000"):
            board.add_events(votes.assign(vote=["up"] * 11_999 + ["smile"]))
        assert board.add_events(votes).accepted == 12_000
        assert board.add_events(votes[:10]).duplicates == 10
        assert board.add_events(votes[:0]).accepted == 0
        assert [(each.item, each.score) for each in board.top()] == [(id_, 4000) for id_ in "012"]
