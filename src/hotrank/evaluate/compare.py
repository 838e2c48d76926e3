"""Cross-validation: score methods by how well they order held-out viewers' lists."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.errors import InputError, Option
from hotrank.evaluate.comparison import DEPTHS, HEADLINE, Comparison, Outcome, rank_methods
from hotrank.evaluate.showings import Showings
from hotrank.evaluate.splits import Split
from hotrank.methods.base import Method, Scores, Task
from hotrank.metrics.uncertainty import clustered
from hotrank.progress import track

Empty: TypeAlias = Literal["skip", "one", "zero"]

_ONLY_REORDERS = "Any test of a log can only reorder what the site chose to show."
_NOTHING_TO_ORDER = (
    "Every list holds a single grade, so all orders tie. To compare methods, log what was shown "
    "and passed over too, or use backtest."
)


class FoldResults:
    """Each method's NDCG on every test list, gathered from one fold after another."""

    def __init__(self, methods: int, items: int) -> None:
        self.owners: list[Ints] = []
        self.ndcg: list[list[Floats]] = [[] for _ in range(methods)]
        # For coverage: the items in any list, and those in any top ten of each method.
        self.shown: Mask = np.zeros(items, bool)
        self.topped: Mask = np.zeros((methods, items), bool)

    def record(self, test: Showings, by_method: Iterable[Scores]) -> None:
        """Record each method's scores for the same lists."""
        scorer = test.scorer(DEPTHS)
        self.owners.append(test.owner[test.lists.starts])
        self.shown[test.pairs.item] = True
        for index, scores in enumerate(by_method):
            self.ndcg[index].append(scorer(scores.key))
            self.topped[index, test.pairs.item[scores.top(HEADLINE, test.lists)]] = True

    def extend(self, parts: Sequence["FoldResults"]) -> None:
        """Record one fold that was scored in parts."""
        if not (owners := [each for part in parts for each in part.owners]):
            return
        order = np.argsort(np.concatenate(owners))
        self.owners.append(np.concatenate(owners)[order])
        for index, by_fold in enumerate(self.ndcg):
            by_fold.append(np.concatenate([m for part in parts for m in part.ndcg[index]])[order])
        for part in parts:
            self.shown |= part.shown
            self.topped |= part.topped


def compare_methods(
    methods: Sequence[Method],
    split: Split,
    task: Task,
    *,
    empty: Empty = "skip",
    baseline: Method | None = None,
) -> Comparison:
    """Fit and score every method on every fold."""
    results, fitted = None, list(methods)
    for fold in track(split.folds, "Comparing", split.count):
        results = results or FoldResults(len(methods), len(fold.train.log.items))
        fitted = [method.fit(fold.train, task) for method in methods]
        test = fold.test
        results.record(test, (method.ranked(fold.train, test.pairs) for method in fitted))
    return conclude(results or FoldResults(0, 0), methods, fitted, split, task, empty, baseline)


def conclude(
    results: FoldResults,
    methods: Sequence[Method],
    fitted: Sequence[Method],
    split: Split,
    task: Task,
    empty: Empty,
    baseline: Method | None,
) -> Comparison:
    """Turn the results of all folds into a comparison."""
    if not results.shown.any():
        raise InputError(
            f"No viewer is left to test on. Give more data, or another {Option('split')}."
        )
    by_fold = [np.concatenate(parts) for parts in results.ndcg]
    without_approval = np.isnan(by_fold[0][:, 0])
    counted = ~without_approval if empty == "skip" else np.ones_like(without_approval)
    if not counted.any():
        raise InputError(
            "None of the lists to be tested has an approval, so every order is as good as any "
            f"other. Check {Option('actions')} and {Option('like')}, or give more data."
        )
    ndcgs = (np.nan_to_num(ndcg[counted], nan=float(empty == "one")) for ndcg in by_fold)
    coverage = ({"coverage": float(each.sum() / results.shown.sum())} for each in results.topped)
    outcomes = list(map(Outcome, methods, fitted, ndcgs, coverage))
    empties, scored = int(without_approval.sum()), int(counted.sum())
    fate = "left out" if empty == "skip" else f"scored {int(empty == 'one')}"
    all_tie = len(methods) > 1 and all(np.allclose(each.ndcg, 1) for each in outcomes)
    clusters = np.concatenate(results.owners)[counted]
    return Comparison(
        rank_methods(outcomes, partial(clustered, clusters=clusters), baseline),
        f"{split.description} {split.unit.capitalize()} scored: {scored:,}; "
        f"with no approval, and {fate}: {empties:,}.",
        tuple(filter(None, (split.caveat, _NOTHING_TO_ORDER if all_tie else "", _ONLY_REORDERS))),
        {"lists": scored, "left_out": len(counted) - scored},
        task,
    )
