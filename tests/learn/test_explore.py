import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hotrank import InputError
from hotrank.methods.explore import explore


@given(st.lists(st.floats(0, 1e6)), st.integers(1, 12), st.floats(0, 1), st.integers(0, 99))
def test_slots_are_filled_once_and_the_rest_keep_their_order(evidence, slots, share, seed):
    filled = explore(np.array(evidence), slots, share, seed).tolist()
    assert len(set(filled)) == len(filled) == min(slots, len(evidence))
    kept = [index for index in filled if index < slots]
    assert kept == list(range(len(kept)))
    assert len(filled) - len(kept) <= np.ceil(share * slots)
    assert not kept or filled[0] == 0
    assert filled == explore(np.array(evidence), slots, share, seed).tolist()


def test_short_lists_explore_their_share_and_favour_the_unknown():
    evidence = np.array([100.0] * 50 + [0.0] * 5)
    filled = np.concatenate([explore(evidence, 3, 0.1, seed) for seed in range(2000)])
    assert np.mean(filled >= 3) == pytest.approx(0.1, abs=0.01)
    assert np.bincount(filled)[50:] == pytest.approx([120] * 5, abs=35)


@pytest.mark.parametrize("share", [-0.1, 10, float("nan")])
def test_a_share_is_from_0_to_1(share):
    with pytest.raises(InputError, match="from 0 to 1"):
        explore(np.zeros(3), 2, share, 0)
