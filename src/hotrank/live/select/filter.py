"""`where` on a board. Each item is tested once, and again only when what the rule reads changes."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from hotrank.arrays import GrowingArray, Ints, Mask
from hotrank.lists.language import Cell, Clause, cells_of, parse_rule, rule_error
from hotrank.lists.where import holds, prepared
from hotrank.live.select.privacy import check_readable
from hotrank.live.state.board_state import BoardState
from hotrank.live.state.containers import distinct, lru_put
from hotrank.live.state.items import OWN_FACTS
from hotrank.live.state.terms import afford
from hotrank.live.store.change import ARRIVED, CODED_FACTS
from hotrank.reading.columns.spellings import bare
from hotrank.wording import suggest

# Items are copied under the board's lock this many at a time, and tested without it.
_PIECE = 20_000
# Parsing a character of a rule, or matching a name, is about this much work.
_PER_CHARACTER = 200
_UNTESTED, _FAILS, _PASSES = 0, 1, 2


@lru_cache(maxsize=256)
def _parsed(text: str) -> tuple[Clause, list[Cell]]:
    afford(_PER_CHARACTER * len(text))
    rule = parse_rule(text, of_items=True)
    return rule, list(dict.fromkeys(cells_of(rule)))


def filter_for(state: BoardState, text: str, *, unknown: bool = False) -> "Filter":
    """Call it with the board's lock. `unknown` is the answer where a value is missing."""
    rule, cells = _parsed(text)
    facts, filters = state.items.facts, state.items.filters
    afford(_PER_CHARACTER * len(cells) * len(facts))
    names = [name for name in facts if name != ARRIVED]
    fields = {cell: _field(cell.name, names) for cell in cells}
    check_readable(state, fields.values(), "where")
    if (name := min({*fields.values()} - {*names}, default=None)) is not None:
        raise rule_error(f"items have no attribute {name!r}. {suggest(name, ['id', *names[1:]])}")
    key = text, unknown, *((name, facts[name].dtype) for name in fields.values())
    return lru_put(filters, key, filters.get(key) or Filter(rule, fields, unknown))


def _field(name: str, facts: Sequence[str]) -> str:
    """The fact that a rule means by a name, in whatever letter case. Else the name itself."""
    same = [each for each in facts if each.lower() == name.lower()]
    same += [each for each in OWN_FACTS if each and bare(each) == bare(name)]
    same += ["item"] * (name.lower() == "id")
    return name if name in same or not same else same[0]


class Filter:
    """A rule, and its verdict on each item that it has tested."""

    def __init__(self, rule: Clause, fields: dict[Cell, str], unknown: bool) -> None:
        self._rule, self._fields, self._unknown = rule, fields, unknown
        # The verdicts hold for the items that have not been edited since this version.
        self._verdicts, self._version = GrowingArray(np.int8, _UNTESTED), 2**62
        # Whether it has tested every item, and how many lists it gave before that.
        self.has_seen_all, self.uses = False, 0

    def see_all(self, state: BoardState, lock: threading.RLock) -> None:
        """Test every item. Call it without the lock."""
        if not self.has_seen_all:
            afford()
            self.passes(state, lock, np.arange(len(state.items)))
            self.has_seen_all = True

    def passes(
        self, state: BoardState, lock: threading.RLock, items: Ints, version: int | None = None
    ) -> Mask:
        """Which items pass, now or at a past version."""
        with lock:
            self._verdicts.grow(len(state.items))
            if self._version < state.version:
                self._verdicts.values[self._edited(state, self._version)] = _UNTESTED
            self._version, verdicts = state.version, self._verdicts.values[items]
            version = state.version if version is None else version
            if version < state.version:
                verdicts[np.isin(items, self._edited(state, version))] = _UNTESTED
        untested = np.flatnonzero(verdicts == _UNTESTED)
        for start in range(0, len(untested), _PIECE):
            piece = items[rows := untested[start : start + _PIECE]]
            verdicts[rows] = _FAILS + self.test(state, lock, piece, version)
            with lock:
                self._verdicts.values[piece] = verdicts[rows]
                self._version = min(self._version, version)
        passing: Mask = verdicts == _PASSES
        return passing

    def _edited(self, state: BoardState, version: int) -> Ints:
        edits = [state.items.facts[name].edited_since(version) for name in self._fields.values()]
        afford(sum(map(len, edits)))
        return distinct(*edits)

    def test(
        self,
        state: BoardState,
        lock: threading.RLock,
        items: Ints,
        version: int | None,
        ids: Sequence[str] | None = None,
    ) -> Mask:
        """Test some items afresh. `ids` are for those that the board does not have."""
        afford()
        with lock:
            read = {name: _column(state, name, items, version) for name in {*self._fields.values()}}
        if ids is not None:
            read["item"] = pl.Series(ids, dtype=pl.String)
        columns = {
            cell: _prepared(cell, read[name], is_blank=state.items.facts[name].is_blank)
            for cell, name in self._fields.items()
        }
        return holds(self._rule, columns, len(items), self._unknown)


def _column(state: BoardState, name: str, items: Ints, version: int | None) -> pl.Series:
    fact = state.items.facts[name]
    if name != "item" and name not in CODED_FACTS:
        return fact.series(items, version)
    codes = items if name == "item" else fact.codes(items, version)
    texts = state.names[CODED_FACTS.get(name, name)].texts
    return pl.Series([texts[code] or None for code in codes.tolist()], dtype=pl.String)


def _prepared(cell: Cell, column: pl.Series, *, is_blank: bool) -> pl.Series:
    """A column is judged by what it holds, and a few items' cells may all be blank or no dates."""
    if not is_blank:
        sample = "1970-01-01" if column.dtype == pl.String else False
        return prepared(cell, column.extend_constant(sample, 1))[:-1]
    return prepared(cell, column)
