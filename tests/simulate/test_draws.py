import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hotrank.simulate.draws import apportion, pick, places, seeded


@given(st.integers(0, 10**8), st.lists(st.integers(0, 10**6), min_size=1).filter(any))
def test_shares_add_up_and_are_fair(total, weights):
    shares = apportion(total, np.array(weights))
    assert shares.sum() == total
    assert shares == pytest.approx([total * weight / sum(weights) for weight in weights], abs=1.001)


@given(st.lists(st.integers(0, 9), min_size=1))
def test_places_count_through_each_run(sizes):
    assert places(np.array(sizes)).tolist() == [place for size in sizes for place in range(size)]


def test_picks_follow_their_weights_from_the_first():
    first = pick(seeded(0), [1, 0, 3], 100_000)[:10_000]
    assert np.bincount(first) / len(first) == pytest.approx([0.25, 0, 0.75], abs=0.02)
