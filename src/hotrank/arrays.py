"""The kinds of array that everything is computed on."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


class GrowingArray:
    """An array that is cheap to append to. `values` is a view of the part in use."""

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
        self._reserve(size)
        self._room[known:size] = self._blank
        self.values = self._room[:size]

    def extend(self, values: NDArray[Any]) -> None:
        start, size = len(self.values), len(self.values) + len(values)
        self._reserve(size)
        self._room[start:size] = values
        self.values = self._room[:size]

    def _reserve(self, size: int) -> None:
        if size > len(self._room):
            room = np.empty(2 * size, self._room.dtype)
            room[: len(self.values)] = self.values
            self._room = room
