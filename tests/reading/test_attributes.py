import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from hotrank.reading.attributes import LoggedAttribute

ROWS = st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(0, 2)), max_size=6)
TYPES = st.sampled_from([pl.Int8, pl.Int64, pl.Float64])


@given(st.lists(st.tuples(ROWS, TYPES), max_size=8))
def test_an_item_keeps_its_last_value_however_the_rows_are_batched_and_typed(batches):
    attribute, seen = LoggedAttribute(), [[], [], [], []]
    for rows, kind in batches:
        items, values = [item for item, _ in rows], [value for _, value in rows]
        attribute.add(np.array(items, np.int32), pl.Series(values, dtype=kind))
        for item, value in rows:
            seen[item] += [] if value is None else [value]
    assert attribute.values(4, pl.Int8()).to_list() == [each[-1] if each else None for each in seen]
    assert attribute.varies == any(len(set(each)) > 1 for each in seen)


def test_lists_are_values_too():
    attribute = LoggedAttribute()
    attribute.add(np.array([0, 1, 0]), pl.Series([["a", "b"], ["a"], ["a", "b"]]))
    assert not attribute.varies
    attribute.add(np.array([1]), pl.Series([["b"]]))
    assert attribute.varies
    assert attribute.values(3, pl.String()).to_list() == [["a", "b"], ["b"], None]
