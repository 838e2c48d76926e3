"""What a log's rows say of their items, such as a name or a price, gathered batch by batch."""

import numpy as np
import polars as pl

from hotrank.arrays import Ints
from hotrank.log.ids import grown
from hotrank.reading.cells.values import MAX_EXACT

_UNKNOWN = 0


class LoggedAttribute:
    """Each item's last value in one column, and whether any item has had two.

    Cells are compared by their hashes, so a batch costs the same however many items there are.
    """

    def __init__(self) -> None:
        self.varies = False
        self._hashes = np.empty(0, np.uint64)
        # Rows of an item and a value. A later one replaces an earlier.
        self._changes: list[pl.DataFrame] = []
        self._rows = 0

    def add(self, item: Ints, cells: pl.Series) -> None:
        if cells.has_nulls():
            item, cells = item.compress(cells.is_not_null().to_numpy()), cells.drop_nulls()
        if self._changes and cells.dtype != self._changes[0]["value"].dtype:
            # The files of a glob may differ in type, and equal values must hash alike.
            rows = pl.concat([self._latest(), _rows(item, cells)], how="vertical_relaxed")
            item, cells = rows["item"].to_numpy(), rows["value"]
            self._hashes, self._changes, self._rows = self._hashes[:0], [], 0
        self._hashes = grown(self._hashes, int(item.max(initial=0)) + 1, _UNKNOWN)
        hashes, before = _hashes(cells), self._hashes.take(item)
        if (hashes == before).all():
            return
        self._hashes[item] = hashes
        after = self._hashes.take(item)
        self.varies |= bool(((hashes != after) | ((before != _UNKNOWN) & (before != after))).any())
        new = np.flatnonzero((hashes == after) & (before != after))
        items, first = np.unique(item[new], return_index=True)
        self._changes.append(_rows(items, cells.gather(new[first])))
        self._rows += len(items)
        if self._rows > 2 * len(self._hashes):
            self._changes = [self._latest()]
            self._rows = self._changes[0].height

    def values(self, items: int, blank: pl.DataType) -> pl.Series:
        """A value or null for each item. With no values at all, the type is `blank`."""
        if not self._changes:
            return pl.repeat(None, items, dtype=blank, eager=True)
        latest, places = self._latest(), np.full(items, -1)
        places[latest["item"].to_numpy()] = np.arange(latest.height)
        return latest["value"].gather(pl.Series(places).replace(-1, None))

    def _latest(self) -> pl.DataFrame:
        return pl.concat(self._changes).unique("item", keep="last")


def _hashes(cells: pl.Series) -> Ints:
    """A hash of each cell that is never _UNKNOWN, and is the same for 8 and 8.00."""
    hashes = cells.hash()
    if cells.dtype == pl.String and (numbers := cells.cast(pl.Float64, strict=False)).count():
        is_exact = (numbers.abs() < MAX_EXACT).fill_null(False)
        hashes = numbers.hash().zip_with(is_exact, hashes)
    odd: Ints = hashes.to_numpy() | np.uint64(1)
    return odd


def _rows(item: Ints, cells: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"item": item, "value": cells})
