"""Growing trees with LightGBM's ranking objective."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hotrank.arrays import Floats, Ints
from hotrank.evaluate.comparison import HEADLINE
from hotrank.learn.lambdamart.trees import Tree
from hotrank.metrics.lists import Lists
from hotrank.metrics.ndcg import NdcgScorer, gain_of
from hotrank.metrics.uncertainty import clustered

if TYPE_CHECKING:
    from lightgbm import Dataset

# One list in this many is kept back, to say when more trees stop helping.
_KEPT_BACK = 4
_PATIENCE = 20

_SETTINGS = {
    "objective": "lambdarank",
    "metric": "ndcg",
    "eval_at": [HEADLINE],
    "min_data_in_leaf": 100,
    "lambda_l2": 10.0,
    "feature_fraction": 0.6,
    "verbosity": -1,
    # One thread gives the same trees everywhere, and never spins waiting for a busy core.
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
}


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Rows of features with the scores to start from, their grades, and their lists' owners."""

    table: NDArray[np.float32]
    start: Floats
    grades: Floats
    owner: Ints


def boost(
    parts: Sequence[TrainingRows], most: int, leaves: int, rate: float, seed: int
) -> tuple[tuple[Tree, ...], list[int], float]:
    """The trees that help on lists kept back, the columns that they read, and their lead there."""
    import lightgbm

    owner = np.concatenate([np.zeros(0, int), *(part.owner for part in parts)])
    lists = Lists.of_runs(owner)
    if len(lists) < _KEPT_BACK:
        return (), [], 0.0
    table = np.concatenate([part.table for part in parts])
    start = np.concatenate([part.start for part in parts])
    levels, labels = np.unique(np.concatenate([p.grades for p in parts]), return_inverse=True)
    settings = _SETTINGS | {"num_leaves": leaves, "learning_rate": rate, "seed": seed % 2**31}
    settings["label_gain"] = gain_of(levels).tolist()
    # LightGBM warns on standard output, where the results go.
    quiet = {"verbosity": -1}

    def dataset(chosen: NDArray[np.bool_], like: "Dataset | None" = None) -> "Dataset":
        rows = np.repeat(chosen, lists.lengths)
        group = lists.lengths[chosen]
        return lightgbm.Dataset(
            table[rows], labels[rows], like, group=group, init_score=start[rows], params=quiet
        )

    kept_back = np.arange(len(lists)) % _KEPT_BACK == 0
    training = dataset(~kept_back)
    booster = lightgbm.Booster(settings, training)
    booster.add_valid(dataset(kept_back, training), "kept back")
    history = [booster.eval_valid()[0][2]]
    while len(history) <= most and len(history) - np.argmax(history) <= _PATIENCE:
        if booster.update():
            break
        history.append(booster.eval_valid()[0][2])
    grown = booster.dump_model()["tree_info"][: np.argmax(history)]
    roots = [tree["tree_structure"] for tree in grown]
    used = sorted({column for root in roots for column in _columns(root)})
    places = {column: place for place, column in enumerate(used)}
    trees = tuple(Tree.from_lightgbm(root, places) for root in roots)
    rows = np.repeat(kept_back, lists.lengths)
    tested = TrainingRows(table[rows][:, used], start[rows], levels[labels[rows]], owner[rows])
    return trees, used, _lead(trees, tested)


def _lead(trees: Sequence[Tree], examples: TrainingRows) -> float:
    """The trees' gain in NDCG over the start, in standard errors."""
    approved = np.flatnonzero(examples.grades > 0)
    gains = gain_of(examples.grades[approved])
    scorer = NdcgScorer(Lists.of_runs(examples.owner), approved, gains, [HEADLINE])
    columns = list(np.ascontiguousarray(examples.table.T))
    scores = examples.start + sum(tree.predict(columns) for tree in trees)
    lifts = np.nan_to_num(scorer(scores) - scorer(examples.start))[:, 0]
    gain = clustered(lifts, np.arange(len(lifts)))
    return gain.mean / gain.error if gain.error else 0.0


def _columns(node: Mapping[str, Any]) -> Iterator[int]:
    if "split_feature" in node:
        yield node["split_feature"]
        yield from _columns(node["left_child"])
        yield from _columns(node["right_child"])
