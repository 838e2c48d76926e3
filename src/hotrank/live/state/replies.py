"""A board seen with no parents, so that each reply is scored on its own votes as any item is.

Tallies, editions and snapshots work on this just as they do on the board itself.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from hotrank.arrays import GrowingArray, Ints
from hotrank.live.state.board_state import BoardState
from hotrank.live.state.containers import NO_CODES
from hotrank.live.state.items import Fact, ItemStore
from hotrank.live.state.schema_snapshot import SchemaSnapshot
from hotrank.live.state.settings import Settings
from hotrank.log.schema import Schema
from hotrank.methods.base import Method


class FlatItems(ItemStore):
    """Whatever is not about threads is the board's own."""

    has_answers = False

    def __init__(self, items: ItemStore) -> None:
        self._items, self.ranked = items, items.present
        self._parents, self._threads = Fact(), GrowingArray(np.int32)

    def __getattr__(self, name: str) -> Any:
        if name == "thread":
            self._threads.grow(len(self))
            return self._threads
        if name == "facts":
            self._parents.newest.grow(len(self))
            return self._items.facts | {"parent": self._parents}
        return getattr(self._items, name)

    def answers(self, threads: Ints) -> Ints:
        return NO_CODES


class FlatState:
    """Stands in for a `BoardState`, to which it passes on all but its items and schema."""

    def __init__(self, state: BoardState) -> None:
        self._state, self.items = state, FlatItems(state.items)
        # The board's schema, and the same without answers.
        self._schemas = state.schema, _flattened(state.schema)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._state, name)

    @property
    def schema(self) -> Schema:
        if self._schemas[0] is not (schema := self._state.schema):
            self._schemas = schema, _flattened(schema)
        return self._schemas[1]

    @property
    def schema_snapshot(self) -> SchemaSnapshot:
        return SchemaSnapshot.of(self.schema)

    def schema_under(self, settings: Settings, method: Method) -> Schema:
        return _flattened(self._state.schema_under(settings, method))


def _flattened(schema: Schema) -> Schema:
    return replace(schema, has_answers=False)
