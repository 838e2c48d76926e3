"""LightGBM may be missing, or may lack the OpenMP that it loads."""

import sys
from dataclasses import replace

import pytest

import hotrank
from hotrank.errors import InputError
from hotrank.learn.features import Feature
from hotrank.learn.lambdamart.trees import Tree, TreeSplit
from hotrank.methods.ranker_file import save_ranker
from tests.learn.sites import site

FAULTS = {
    "pip install '.[trees]'": "raise ModuleNotFoundError(\"No module named 'lightgbm'\")",
    "brew install libomp": "raise OSError('libgomp.so.1: cannot open shared object file')",
}


@pytest.fixture(scope="module")
def log():
    return site(viewers=150, items=30, shown=15).read()


@pytest.fixture(params=FAULTS)
def cure(request, monkeypatch, write):
    """Break LightGBM, and return the words that should tell how to mend it."""
    monkeypatch.syspath_prepend(write("lightgbm.py", FAULTS[request.param]).parent)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    return request.param


@pytest.mark.parametrize(
    "verb",
    [
        hotrank.fit,
        lambda log: hotrank.rank(log, "auto"),
        lambda log: hotrank.explain(log, "i0001", method="auto"),
        lambda log: hotrank.compare(log, ["auto", "wilson"]),
    ],
)
def test_auto_goes_on_and_says_so_once(log, cure, verb, monkeypatch):
    # Tuning formulas is slow, and beside the point.
    monkeypatch.setattr("hotrank.tune.auto._FORMULAS_TO_TUNE", 0)
    (note,) = (note for note in verb(log).notes if "without lambdamart" in note)
    assert cure in note


@pytest.mark.parametrize("verb", [hotrank.fit, hotrank.rank, hotrank.compare])
def test_trees_by_name_are_refused_with_the_cure(log, cure, verb):
    with pytest.raises(InputError, match=r"^lambdamart cannot be trained") as caught:
        verb(log, "lambdamart")
    assert cure in str(caught.value)


def test_a_ranker_with_trees_still_scores(log, cure, tmp_path):
    adjusted = hotrank.fit(log, "adjusted").ranker
    method = hotrank.METHODS["lambdamart"]
    tree = Tree(0.0, TreeSplit(0, 0.0, Tree(-5.0), Tree(5.0)))
    forest = method.model_type(adjusted.learned, (Feature("evidence"),), (tree,))
    save_ranker(replace(method, learned=forest, fitted=True), tmp_path / "trees.json", {})
    with_trees, without = hotrank.rank(log, tmp_path / "trees.json"), hotrank.rank(log, adjusted)
    assert with_trees[0]["score"] == pytest.approx(without[0]["score"] + 5)
    assert "trees on evidence" in str(hotrank.explain(log, "i0001", method=with_trees.method))
