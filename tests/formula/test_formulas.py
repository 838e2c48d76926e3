import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotrank
from hotrank import Formula, InputError
from tests.logs import HOUR, START, events, scores

LOG = hotrank.read(
    events(
        ("u", "a", "up", START),
        ("v", "a", "up", START + 2 * HOUR),
        ("w", "a", "comment", START + 3 * HOUR),
        ("x", "a", "down", START + 4 * HOUR),
    ),
    items=pl.DataFrame({"item": ["a"], "Price": [8], "in stock": [3], "colour": ["red"]}),
    actions="comment=1",
)


def score(text, **params):
    return hotrank.rank(LOG, Formula.parse(text, params))[0]["score"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log10(max(2, net + 2)) / (age + 2) ^ 1.8", math.log10(4) / 6**1.8),
        ("-ups ^ 2", -9),
        ("2 ^ ups ^ 2", 512),
        ("up + 10 * comment + 100 * down", 112),
        ("price * attribute('in stock')", 24),
        ("within(ups, 2.5)", 2),
        ("decayed(up, 2)", 0.75),
        ("(now - latest(up)) / 3600", 2),
        ("total(grade ^ 2)", 4),
        ("7 if 1 < net <= 2 and not downs > 1 else 9", 7),
        ("7 if net != 2 or age >= 5 else 9", 9),
        ("round(age / 3, 2) + log(price, 2)", 4.33),
        ("twice = 2 * net\ntwice + twice", 8),
        ("net / (age - 4) + ln(-net) + sqrt(-net)", 0),
        ("(-price) ^ (1 / 3)", -2),
    ],
)
def test_values(text, expected):
    assert score(text) == pytest.approx(expected)


def test_parameters_durations_and_weights():
    assert score("within(ups, span) * factor", span="150m", factor="2:1..3", comment=5) == 12


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("net ^ 2 / agee", 11, "Did you mean 'age'"),
        ("net + colour", 7, "numeric attribute"),
        ("1 + __import__(net)", 5, "not a function"),
        ("1 + __import__('os')", 16, "not allowed"),
        ("net.real", 1, "not allowed"),
        ("2 * [net]", 5, "not allowed"),
        ("max(net)", 1, "takes 2 to 20"),
        ("within(net, age)", 1, "the same for all items"),
        ("total(age)", 7, "nothing for one event"),
        ("net ^ * 2", 7, "invalid syntax"),
        ("import os", 1, "write an expression"),
    ],
)
def test_a_mistake_is_pointed_at(text, column, message):
    with pytest.raises(InputError, match=message) as caught:
        score(text)
    *_, quoted, pointer = str(caught.value).splitlines()
    assert quoted == f"  {text}"
    assert pointer.index("^") == column + 1


@pytest.mark.parametrize(
    "text",
    [
        "",
        "net + " * 5000 + "1",
        "net + " * 1000 + "1",
        "(" * 400 + "net" + ")" * 400,
        "-" * 9000 + "net",
        "a = b\nb = a\na",
        "t0 = net\n" + "".join(f"t{n + 1} = t{n} * t{n}\n" for n in range(40)) + "t40",
        "t0 = net\n" + "".join(f"t{n + 1} = t{n} + 1\n" for n in range(400)) + "t400",
        "9" * 400,
        "net\0",
    ],
    ids=lambda text: repr(text[:20]),
)
def test_limits(text):
    with pytest.raises(InputError):
        score(text)


def test_a_parameter_that_the_formula_does_not_use_is_refused():
    with pytest.raises(InputError, match="'gravity' is neither"):
        score("net", gravity=2)


LEAVES = st.sampled_from(["net", "-ups", "age", "0", "0.5", "1e200", "1e-200", "now"])
TEXTS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/^<"), inner)
        | st.builds("{}({})".format, st.sampled_from(["ln", "exp", "sqrt", "round"]), inner)
    ),
)


@given(TEXTS)
def test_no_formula_gives_nan_or_infinity(text):
    assert math.isfinite(score(text))


def test_a_formula_works_like_the_stock_method_that_it_spells():
    own = Formula.parse("(net - 1) / (age + 2) ^ gravity", {"gravity": 1.8})
    assert own.hot
    assert scores(hotrank.rank(LOG, own)) == pytest.approx(scores(hotrank.rank(LOG, "hackernews")))
    names = [term.name for term in hotrank.explain(LOG, "a", method=own).terms]
    assert names == ["net", "net - 1", "age", "(age + 2) ^ gravity"]
