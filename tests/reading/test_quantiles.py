import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hotrank.engines.quantiles import quantile_of_parts

VALUES = st.floats(-1e12, 1e12) | st.sampled_from([0.0, 1.7e9, 1.7e9 + 0.001])


@given(
    st.lists(st.lists(VALUES), max_size=4),
    st.floats(0, 1),
    st.sampled_from(["lower", "higher", "midpoint"]),
)
def test_it_is_numpys_quantile_of_the_whole(parts, share, method):
    found = quantile_of_parts(lambda job: (job(np.array(part)) for part in parts), share, method)
    whole = [value for part in parts for value in part]
    np.testing.assert_equal(
        found + 0, (np.quantile(whole, share, method=method) if whole else np.nan) + 0
    )
