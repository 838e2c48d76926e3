"""Users' formulas, at the edges of arithmetic."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlglot import exp

import hotrank
from hotrank.formula.evaluate import OPERATIONS
from hotrank.formula.tree import Apply, Given
from hotrank.sql.dialects import POSTGRES
from hotrank.sql.expression.arithmetic import Arithmetic, SqlValue
from hotrank.sql.expression.spans import ATTRIBUTE, HUGE
from hotrank.sql.expression.steps import Aliases, Steps
from tests.sql.engines import assert_same

EDGES = [0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -0.3, 0.5, 650.0, -650.0, -800.0, 1e-50, -1e50, 1e50]
GRID = pl.DataFrame(list(product(EDGES, EDGES)), schema=["x", "y"], orient="row").with_columns(
    item=pl.int_range(pl.len()), ups=pl.int_range(pl.len()) % 7, downs=pl.int_range(pl.len()) % 3
)
FORMULAS = [
    "x / y",
    "x ^ y",
    "x ^ 0.5 + y ^ 3",
    "x ^ -2 * y ^ 40",
    "exp(x) * exp(y)",
    "exp(x) / exp(y)",
    "exp(x) ^ 2.5 * 1e-20",
    "ln(x) + log10(y) + sqrt(x)",
    "floor(x) / 7 + round(y, 2)",
    "(x > y) / (1 + (x == 0) + 2 * (y <= 1))",
    "sign(x) / (3 if y else 7) + max(ups, 1) / min(3, downs)",
    "(x ^ 0.5 if x > 0 else x) + (y ^ -40 if y > 0 else y ^ 3) - -2",
    "net ^ 0.5 if net > 0 else net ^ 1.5",
    "ups / overall(ups) - overall(x > 0) / 9",
]


@pytest.fixture(scope="module")
def grid():
    return hotrank.read(GRID)


def test_operations_agree_at_their_edges(engine, grid):
    engine.load("grid", GRID)
    for text in FORMULAS:
        formula = hotrank.Formula.parse(text)
        scores = dict(engine.ranked(formula, table="grid"))
        expected = hotrank.rank(grid, formula).frame
        actual = [scores[int(item)] for item in expected["item"]]
        held = np.clip(expected["score"].to_numpy(), -HUGE, HUGE)
        np.testing.assert_allclose(actual, held, rtol=1e-9, atol=1e-299, err_msg=text)


def test_every_operation_is_translated():
    assert Arithmetic(POSTGRES, lambda value: value).operations.keys() == OPERATIONS.keys()


LEAVES = st.sampled_from(["x", "y", "ups", "net", "2", "0.5", "-3", "1e-200", "1e200", "exp(x)"])
UNARY = ["exp({})", "ln({})", "sqrt({})", "abs({})", "floor({})", "sign({})", "overall({})", "-{}"]
BINARY = [*(f"({{}} {sign} {{}})" for sign in "+-**//^^<"), "min({}, {})", "max({}, {})"]
TEXTS = st.recursive(
    LEAVES,
    lambda part: (
        st.builds(str.format, st.sampled_from(UNARY), part)
        | st.builds(str.format, st.sampled_from(BINARY), part, part)
        | st.builds("({} if {} else {})".format, part, part, part)
    ),
    max_leaves=9,
)


@settings(max_examples=150)
@given(text=TEXTS)
def test_no_formula_stops_postgresql(postgres, text):
    """It is the strictest of the five: overflow, underflow and a bad domain are all errors."""
    if not postgres.run("SELECT to_regclass('edges')")[0][0]:
        postgres.load("edges", GRID)
    scores = [score for _, score in postgres.ranked(hotrank.Formula.parse(text), table="edges")]
    assert len(scores) == len(GRID)
    assert np.isfinite(np.array(scores, float)).all()


@pytest.mark.parametrize("operation", sorted(OPERATIONS.keys() - {"if"}))
def test_a_span_holds_every_result(operation):
    steps = Steps(POSTGRES, Aliases(), lambda node, _: SqlValue(exp.column(node.name), ATTRIBUTE))
    names = "xy" if not operation.isalnum() or operation in ("min", "max") else "x"
    span = steps.value(Apply(operation, tuple(Given("attribute", name) for name in names))).span
    with np.errstate(all="ignore"):
        results = OPERATIONS[operation](*(GRID[name].to_numpy() for name in names))
    results = results[np.abs(results) > 1e-299]
    assert span.low <= results.min()
    assert results.max() <= span.high * (1 + 1e-12)
    assert np.abs(results).min() >= span.smallest * (1 - 1e-12)


def test_needless_guards_are_left_out():
    formula = hotrank.Formula.parse("drag = (age + 2) ^ 1.8\nnet / drag")
    query = hotrank.to_sql(formula, table="posts", times="unix")
    assert "POWER(age + 2, 1.8) AS drag" in query
    assert "net / drag AS score" in query
    assert "CASE" not in query


def test_the_arithmetic_reads_as_a_person_would_write_it():
    assert "3.8416 / " in hotrank.to_sql("wilson", table="posts")
    query = hotrank.to_sql("hackernews:own=-1.059,power=0.8", table="posts")
    assert "net + 1.059 AS points" in query
    assert "WHEN points > 0 THEN POWER(points, 0.8) ELSE 0" in query


def test_a_constant_that_is_compared_keeps_its_last_bit(sqlite):
    sqlite.load("posts", pl.DataFrame({"item": ["a"], "x": 0.3}))
    assert sqlite.ranked(hotrank.Formula.parse("x - 0.1 * 3 < 0"), table="posts") == [("a", 1)]


def test_terms_may_be_named_anything(sqlite, postgres, grid):
    text = (
        "select = ups + 1\nOrder = select * 2\norder = Order + x  # it's */ 100%; ?\nitem = order\n"
    )
    formula = hotrank.Formula.parse(f"{text}热度 = item + 1\n热度 + select")
    for engine in (sqlite, postgres):
        engine.load("grid", GRID)
        assert_same(engine.ranked(formula, table="grid"), hotrank.rank(grid, formula))


def test_a_formula_that_no_planner_could_finish_is_refused():
    with pytest.raises(hotrank.InputError, match="too intricate"):
        hotrank.to_sql(hotrank.Formula.parse("(" * 25 + "x" + " ^ y)" * 25), table="grid")
