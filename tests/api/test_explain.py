import json
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hotrank
from tests.logs import events, vote_rows


def test_it_shows_counts_terms_and_the_way_up():
    table = pl.DataFrame({"item": ["a", "b"], "ups": [100, 10], "downs": [50, 10]})
    explanation = hotrank.explain(table, "b", method="wilson")
    assert (explanation.rank, explanation.counts) == (2, {"up": 10, "down": 10})
    terms = {term.name: term.value for term in explanation.terms}
    assert (terms["centre"] - terms["margin"]) / (1 + 1.96**2 / 20) == explanation.score
    needed = next(n for n in range(99) if hotrank.wilson(10 + n, 10) > hotrank.wilson(100, 50))
    assert explanation.advice == f"To pass a, b needs {needed} more upvotes."
    assert json.loads(json.dumps(explanation.to_dict()))["other"]["item"] == "a"


@settings(max_examples=25)
@given(vote_rows(min_size=10), st.sampled_from(["net", "hackernews", "cooling", "bayes", "reddit"]))
def test_the_advice_is_enough_and_one_fewer_is_not(rows, method):
    rows = [*rows, ("first", "b", "up", rows[0][3])]
    before = hotrank.rank(events(*rows), method)
    above, last = before.items[-2:]
    advice = hotrank.explain(events(*rows), last, method=method).advice
    needed = re.search(r"([\d,]+) more upvote", advice)
    if needed is None or (count := int(needed[1].replace(",", ""))) > 3000:
        return
    for extra, passes in ((count, True), (count - 1, False)):
        more = [(f"new{n}", last, "up", int(before.now)) for n in range(extra)]
        after = hotrank.rank(events(*rows, *more), method).items
        assert (after.index(last) < after.index(above)) == passes


def test_it_says_when_votes_cannot_help():
    table = pl.DataFrame(
        {"item": ["a", "b"], "ups": 1, "downs": 0, "created": ["2020-01-02", "2020-01-01"]}
    )
    assert "would not take b past a" in hotrank.explain(table, "a", "b", method="newest").advice


def test_an_unknown_item_gets_a_suggestion():
    table = pl.DataFrame({"item": ["007"], "ups": [1], "downs": [0]})
    with pytest.raises(hotrank.InputError, match=r"no item '07'\. Did you mean '007'"):
        hotrank.explain(table, "07")
