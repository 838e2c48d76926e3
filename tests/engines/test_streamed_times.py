import pytest

import hotrank
from tests.logs import HOUR, START, scores


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(now - latest(ups)) / 3600", {"a": 2, "b": 0}),
        ("within(ups, 3)", {"a": 1, "b": 1}),
        ("decayed(ups, 2)", {"a": 0.75, "b": 1}),
    ],
)
def test_a_streamed_file_keeps_the_times_that_a_formula_reads(write, formula, expected):
    path = write("log.csv", f"item,time\na,{START}\na,{START + 2 * HOUR}\nb,{START + 4 * HOUR}\n")
    assert scores(hotrank.rank(path, hotrank.Formula.parse(formula))) == pytest.approx(expected)
