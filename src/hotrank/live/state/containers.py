"""The containers that a board is made of."""

from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotrank.arrays import Ints
from hotrank.log import approvals

NO_CODES: Ints = np.empty(0, np.intp)
# Merging two runs of an index holds up readers, so runs stop merging at this length.
_LONGEST_MERGE = 2_000_000
_LRU_SIZE = 256
Key = TypeVar("Key")
Held = TypeVar("Held")


def lru_put(recent: dict[Key, Held], key: Key, value: Held) -> Held:
    """Store a value in an LRU cache, and evict the oldest if it is full."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _LRU_SIZE:
        del recent[next(iter(recent))]
    return value


def distinct(*parts: Ints) -> Ints:
    """Every number in any of some arrays, once and in order."""
    return approvals.distinct(np.concatenate([NO_CODES, *parts]))


class NameCodes:
    """Numbers texts from 1 as they first appear. Code 0 is none, and an erased text is ""."""

    def __init__(self) -> None:
        self.texts = [""]
        self.codes: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.texts)

    def extend(self, texts: list[str]) -> None:
        self.codes.update(zip(texts, range(len(self), len(self) + len(texts)), strict=True))
        self.codes.pop("", None)
        self.texts += texts

    def erase(self, code: int) -> None:
        # Whoever returns after being erased has a new code, which may have been read already.
        if self.codes.get(self.texts[code]) == code:
            del self.codes[self.texts[code]]
        self.texts[code] = ""


class SortedRun(NamedTuple):
    """Values in the order of their keys."""

    keys: NDArray[Any]
    values: Ints

    @classmethod
    def of(cls, keys: NDArray[Any], values: Ints, *, merging: bool = False) -> Self:
        # The stable sort is slower, except on runs that are in order already.
        order = np.argsort(keys, stable=merging)
        return cls(keys[order], values[order])

    def repeats(self) -> NDArray[Any]:
        return self.keys[np.flatnonzero(self.keys[1:] == self.keys[:-1])]

    def between(self, lows: NDArray[Any], highs: NDArray[Any]) -> "SortedRun":
        """Select the entries whose keys are in any of some ascending ranges, ends included."""
        starts = self.keys.searchsorted(lows)
        lengths = self.keys.searchsorted(highs, "right") - starts
        places = NO_CODES
        if np.count_nonzero(lengths):
            ends = lengths.cumsum()
            places = np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1])
        return SortedRun(self.keys[places], self.values[places])


class SortedIndex:
    """A multimap held as a few sorted runs, which merge as they pile up, as in an LSM tree."""

    def __init__(self) -> None:
        self._runs: list[SortedRun] = []

    def add(self, keys: NDArray[Any], values: Ints) -> SortedRun:
        added = run = SortedRun.of(keys, values)
        while self._runs and len(self._runs[-1].keys) <= 4 * len(run.keys):
            if len(self._runs[-1].keys) + len(run.keys) > _LONGEST_MERGE:
                break
            run = SortedRun.of(*map(np.append, self._runs.pop(), run), merging=True)
        if len(run.keys):
            self._runs.append(run)
        return added

    def between(self, lows: NDArray[Any], highs: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
        """The keys and values within any of some ascending ranges, in no order."""
        found = [(lows[:0], NO_CODES), *(run.between(lows, highs) for run in self._runs)]
        keys, values = map(np.concatenate, zip(*found, strict=True))
        return keys, values

    def least_from(self, low: float) -> float:
        """The least key that is not below `low`, or else infinity."""
        rests = (run.keys[run.keys.searchsorted(low) :] for run in self._runs)
        return min((float(keys[0]) for keys in rests if len(keys)), default=np.inf)
