"""Containers that only grow."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from hotrank.arrays import Ints

NO_CODES: Ints = np.empty(0, np.intp)
# Merging two runs of an index holds up readers, so runs stop merging at this length.
_LONGEST_MERGE = 2_000_000


def distinct(*parts: Ints) -> Ints:
    """Every number once, in order. For integers a sort is much quicker than `np.unique`."""
    ordered = np.sort(np.concatenate([NO_CODES, *parts]))
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]


class Column:
    """An array with room to grow."""

    def __init__(self, dtype: DTypeLike, blank: object = 0, size: int = 0) -> None:
        self._blank = blank
        self._room: NDArray[Any] = np.full(size, blank, dtype)
        self.values = self._room

    def __len__(self) -> int:
        return len(self.values)

    def grow(self, size: int) -> None:
        """Add blanks up to this length."""
        if size <= (known := len(self.values)):
            return
        if size > len(self._room):
            self._room = np.empty(2 * size, self._room.dtype)
            self._room[:known] = self.values
        self._room[known:size] = self._blank
        self.values = self._room[:size]

    def put(self, start: int, values: ArrayLike, count: int) -> None:
        self.grow(start + count)
        self.values[start : start + count] = values

    def extend(self, values: NDArray[Any]) -> None:
        self.put(len(self), values, len(values))


class Names:
    """Texts, numbered from 1 as they are met. Code 0 stands for none, and "" for an erased one."""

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


class Index:
    """Values by key, in a few sorted runs that merge as they pile up. Keys may repeat."""

    def __init__(self) -> None:
        self._runs: list[tuple[NDArray[Any], Ints]] = []

    def add(self, keys: NDArray[Any], values: Ints) -> NDArray[Any]:
        """Returns the keys in order."""
        order = np.argsort(keys)
        keys, values = keys[order], values[order]
        added = keys
        while self._runs and len(self._runs[-1][0]) <= 4 * len(keys):
            if len(self._runs[-1][0]) + len(keys) > _LONGEST_MERGE:
                break
            older_keys, older_values = self._runs.pop()
            keys, values = np.append(older_keys, keys), np.append(older_values, values)
            order = np.argsort(keys, kind="stable")
            keys, values = keys[order], values[order]
        if len(keys):
            self._runs.append((keys, values))
        return added

    def between(self, lows: NDArray[Any], highs: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
        """The keys and values within any of some ranges, ends included."""
        found_keys, found_values = [lows[:0]], [NO_CODES]
        for keys, values in self._runs:
            starts = keys.searchsorted(lows)
            lengths = keys.searchsorted(highs, "right") - starts
            if np.count_nonzero(lengths):
                ends = lengths.cumsum()
                places = np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1])
                found_keys.append(keys[places])
                found_values.append(values[places])
        return np.concatenate(found_keys), np.concatenate(found_values)
