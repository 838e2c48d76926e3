"""The solver, against explicit pairs and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.datasets import load_svmlight_file
from sklearn.svm import LinearSVC

from hotrank.learn.svmrank.hinge import PairwiseHinge
from hotrank.learn.svmrank.solver import solve
from hotrank.learn.svmrank.svmlight import Examples
from hotrank.metrics.lists import Lists


def explicit_pairs(labels, queries):
    return np.nonzero((labels[:, None] > labels) & (queries[:, None] == queries))


def objective(weights, differences, cost):
    return weights @ weights / 2 + cost * np.maximum(0, 1 - differences @ weights).sum()


def assert_matches_liblinear(examples, rows, labels, queries, c):
    higher, lower = explicit_pairs(labels, queries)
    differences, cost = rows[higher] - rows[lower], c / len(np.unique(queries))
    signs = np.resize([1, -1], len(differences))
    peer = LinearSVC(
        C=cost, loss="hinge", fit_intercept=False, tol=1e-8, max_iter=200_000, random_state=0
    )
    theirs = objective(peer.fit(differences * signs[:, None], signs).coef_[0], differences, cost)

    found = solve(examples, PairwiseHinge(examples.labels, Lists.of_runs(examples.queries)), c)
    assert found.objective == pytest.approx(theirs, rel=1e-5)
    assert found.objective - found.gap <= theirs * (1 + 1e-12)
    return found, differences, cost


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(-3, 9), st.integers(-8, 8)),
        min_size=1,
        max_size=40,
    )
)
def test_violations_match_explicit_pairs(rows):
    queries, labels, halves = np.array(sorted(rows, key=lambda row: row[0])).T
    scores = halves / 2
    higher, lower = explicit_pairs(labels, queries)
    violated, pulls = PairwiseHinge(labels / 3, Lists.of_runs(queries)).violations(scores)
    inside = scores[higher] - scores[lower] < 1
    assert violated - pulls @ scores == np.maximum(0, 1 - scores[higher] + scores[lower]).sum()
    assert inside.sum() <= violated <= (scores[higher] - scores[lower] <= 1).sum()


@pytest.mark.parametrize(
    ("width", "levels", "c"), [(1, 2, 1), (3, 3, 0.01), (8, 50, 3), (30, 5, 20), (4, 2, 200)]
)
def test_generated_problems(width, levels, c):
    rng = np.random.default_rng(width)
    rows = rng.normal(size=(150, width)) * rng.uniform(0.2, 2, width)
    merit = rows @ rng.normal(size=width) + rng.normal(size=150)
    labels, queries = (
        np.argsort(np.argsort(merit)) * levels // 150,
        np.sort(rng.integers(12, size=150)),
    )
    examples = Examples(labels.astype(float), queries, np.arange(width), csr_array(rows))
    found, differences, cost = assert_matches_liblinear(examples, rows, labels, queries, c)
    assert objective(found.weights, differences, cost) == pytest.approx(found.objective)


@pytest.mark.parametrize("c", [0.01, 1])
def test_lightgbms_example(real_data, c):
    path = real_data / "lightgbm-rank" / "rank.train"
    rows, labels = load_svmlight_file(path)
    sizes = np.loadtxt(f"{path}.query", int)
    queries = np.repeat(np.arange(len(sizes)), sizes)
    assert_matches_liblinear(Examples.read(path), rows.toarray(), labels, queries, c)
