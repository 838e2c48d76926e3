import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

import hotrank
from hotrank.metrics.lists import Lists


@pytest.mark.parametrize(
    ("grades", "expected"),
    [((1, 2, 0, 1, 0), 0.8045322), ((1, 1, 2, 0, 0), 0.7579237), ((0, 2, 1, 0, 0), 0.6590018)],
)
def test_reference_values(grades, expected):
    assert hotrank.ndcg(grades) == pytest.approx(expected)


def drawn_lists(seed, distinct_scores):
    rng = np.random.default_rng(seed)
    lengths = rng.choice([2, 3, 9, 21, 41, 200, 2500], rng.integers(1, 8))
    groups = np.repeat(np.arange(len(lengths)), lengths)
    grades = rng.choice([-1, 0, 0, 0, 0, 1, 2], len(groups))
    return groups, grades, rng.integers(distinct_scores, size=len(groups)) - 1.5


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 5, 30, 10**6]), st.integers(1, 25))
def test_agrees_with_scikit_learn_on_lists_with_ties(seed, distinct_scores, k):
    groups, grades, scores = drawn_lists(seed, distinct_scores)
    gains = 2 ** np.maximum(grades, 0) - 1
    expected = np.mean(
        [ndcg_score([gains[groups == g]], [scores[groups == g]], k=k) for g in set(groups)]
    )
    shuffled = np.random.default_rng(seed).permutation(len(groups))
    for rows in (slice(None), shuffled):
        found = hotrank.ndcg(grades[rows], scores[rows], groups=groups[rows], k=k, empty=0)
        assert found == pytest.approx(expected, abs=1e-12)


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 10**6]), st.integers(1, 25))
def test_top_agrees_with_a_full_sort(seed, distinct_scores, k):
    groups, ties, scores = drawn_lists(seed, distinct_scores)
    expected = []
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        expected += sorted(members, key=lambda entry: (-scores[entry], -ties[entry], entry))[:k]
    assert Lists.of_runs(groups).top(scores, k, ties).tolist() == expected


@pytest.mark.parametrize("arguments", [([1, 0], [1]), ([1, 0], [np.nan, 1]), ([0, 0],), ([],)])
def test_bad_input(arguments):
    with pytest.raises(hotrank.InputError):
        hotrank.ndcg(*arguments)
