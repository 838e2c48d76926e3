"""Regression trees as plain data. Scoring needs no LightGBM, and a ranker file cannot crash it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from hotrank.arrays import Floats

# A row per feature, in which a missing value is lower than any other.
FeatureColumns: TypeAlias = Sequence[NDArray[np.float32]]
MISSING = -1e30
_MOST_LEAVES = 255


class TreeSplit(Struct, frozen=True, array_like=True):
    column: Annotated[int, Meta(ge=0)]
    threshold: float
    low: "Tree"
    high: "Tree"


class Tree(Struct, frozen=True, array_like=True, omit_defaults=True):
    """`value` is a leaf's output, or the mean output of the examples that reached a fork."""

    value: Annotated[float, Meta(ge=-1e9, le=1e9)]
    split: TreeSplit | None = None

    @classmethod
    def from_lightgbm(cls, node: Mapping[str, Any], columns: Mapping[int, int]) -> Self:
        if "leaf_value" in node:
            return cls(node["leaf_value"])
        low = cls.from_lightgbm(node["left_child"], columns)
        high = cls.from_lightgbm(node["right_child"], columns)
        # The largest float32 that is within LightGBM's float64 threshold divides rows alike.
        threshold = np.float32(node["threshold"])
        if float(threshold) > node["threshold"]:
            threshold = np.nextafter(threshold, np.float32(-np.inf))
        split = TreeSplit(columns[node["split_feature"]], float(threshold), low, high)
        return cls(node["internal_value"], split)

    def splits(self) -> list[TreeSplit]:
        split = self.split
        return [] if split is None else [split, *split.low.splits(), *split.high.splits()]

    def check(self, columns: int) -> None:
        splits = self.splits()
        if len(splits) >= _MOST_LEAVES or any(
            split.column >= columns or abs(split.threshold) > -MISSING for split in splits
        ):
            raise ValueError("a tree is too large, or reads a feature that is not there")

    def predict(self, table: FeatureColumns) -> Floats | float:
        leaves: list[float] = []
        reached = self._reach(table, leaves)
        return self.value if self.split is None else np.take(leaves, reached)

    def _reach(self, table: FeatureColumns, leaves: list[float]) -> NDArray[np.uint8] | np.uint8:
        """Each row's place in `leaves`. Arithmetic on bytes is far quicker than branching."""
        if (split := self.split) is None:
            leaves.append(self.value)
            return np.uint8(len(leaves) - 1)
        low, high = split.low._reach(table, leaves), split.high._reach(table, leaves)
        return low + (table[split.column] > split.threshold).view(np.uint8) * (high - low)

    def steps(self, row: Sequence[float]) -> Iterator[tuple[int, float]]:
        """How each split on one row's path moves its value, beside the column that it read."""
        if (split := self.split) is not None:
            child = split.high if row[split.column] > split.threshold else split.low
            yield split.column, child.value - self.value
            yield from child.steps(row)


def tabled(values: Floats) -> NDArray[np.float32]:
    """Values as the trees read them: float32, with MISSING for NaN."""
    return np.fmax(values, MISSING).astype(np.float32)
