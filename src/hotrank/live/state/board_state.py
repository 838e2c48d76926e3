"""All that a board knows: its settings, events and items, and the schema that they imply."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from hotrank.arrays import Ints
from hotrank.live.state.containers import NO_CODES, NameCodes
from hotrank.live.state.event_store import EventStore
from hotrank.live.state.items import OWN_FACTS, ItemStore
from hotrank.live.state.schema_snapshot import SchemaSnapshot
from hotrank.live.state.settings import Settings, expected_attributes
from hotrank.live.store.change import NAME_KINDS, Change
from hotrank.log.feedback import Feedback
from hotrank.log.log import TOTALS
from hotrank.log.meaning import Meaning
from hotrank.log.schema import Schema
from hotrank.methods.base import Method


class Moment(NamedTuple):
    """A point in a board's history. It means the same on every replica, and after a restart."""

    version: int
    rows: int
    now: float


@dataclass(frozen=True)
class Effect:
    """The events that have come to stand, those that no longer do, and the items changed."""

    added: Ints
    withdrawn: Ints
    edited: Ints
    # Those of `edited` that must be recounted: answers, and any that lost events.
    stale: Ints


class BoardState:
    """`absorb` appends any number of changes, and `settle` then derives what follows."""

    method: Method

    def __init__(self, name: str) -> None:
        self.name, self.version = name, 0
        # The board's clock. It never goes back, and no event is later.
        self.now = 0.0
        self.settings, self.stored_settings, self.checksum = Settings(), b"", 0
        self.meaning = Meaning()
        self.schema = Schema(Feedback(), f"the board {name!r}")
        self.schema_snapshot = SchemaSnapshot.of(self.schema)
        self.names = {kind: NameCodes() for kind in NAME_KINDS}
        self.events, self.items = EventStore(), ItemStore()
        self._erased: list[int] = []
        # The events' signature when the schema was made, or None if the schema is out of date.
        self._signature: object = None

    @property
    def moment(self) -> Moment:
        return Moment(self.version, len(self.events), self.now)

    def group_code(self, group: str | None) -> int | None:
        """Look up a group's code. An unknown group gets -1, which matches no item."""
        return None if group is None else self.names["group"].codes.get(group.strip(), -1)

    def has_item(self, id_: str) -> bool:
        return bool(self.items.exist(np.array([self.names["item"].codes.get(id_, 0)]))[0])

    def absorb(self, change: Change) -> None:
        if change.settings and change.settings != self.stored_settings:
            self._configure(change.settings)
        for kind, new in change.names.items():
            self.names[kind].extend(new.texts[len(self.names[kind]) - new.start :])
        if "item" in change.names:
            self.items.grow(len(self.names["item"]))
        if "action" in change.names or change.facts:
            self._signature = None
        self.events.absorb(change)
        self.items.absorb(change.facts, self.version)
        self._erased += [code for code in change.erased if self.names["viewer"].texts[code]]
        self.version = change.version

    def _configure(self, stored: bytes) -> None:
        self.settings = msgspec.json.decode(stored, type=Settings)
        self.stored_settings, self.method = stored, self.settings.method()
        self.checksum, self._signature = crc32(self.name.encode() + stored), None
        older, self.meaning = self.meaning, self.settings.meaning
        if self.meaning.feedback != older.feedback:
            self.events.unsettle()
            self.items.forget_events(np.arange(len(self.items)))

    def settle(self) -> Effect:
        """Work out what follows from the changes absorbed since the last call."""
        events = self.events
        if self._signature is None:
            events.interpret(self.names["action"].texts, self.meaning.feedback)
        self.now = float(events.column("time")[events.unsettled].max(initial=self.now))
        self._count_events(events.unsettled)
        added, withdrawn = events.settle()
        if self._erased:
            self._erase()
        effect = Effect(added, withdrawn, *self.items.settle(self.now))
        if self._signature != events.signature:
            self.schema = self.schema_under(self.settings, self.method)
            self.schema_snapshot, self._signature = SchemaSnapshot.of(self.schema), events.signature
        return effect

    def advance(self, now: float) -> Effect | None:
        """Move the clock on. There is an effect only if it reaches some item's creation time."""
        self.now = max(self.now, now)
        if not self.items.note_due(self.now):
            return None
        return Effect(NO_CODES, NO_CODES, *self.items.settle(self.now))

    def _count_events(self, rows: Ints | slice) -> None:
        item, action, time = (self.events.column(n)[rows] for n in ("item", "action", "time"))
        self.items.note_events(item, time, action > 0, self.events.counted(rows))

    def _erase(self) -> None:
        """Leave the items as if the erased viewers had never been."""
        items = self.events.erase(self._erased)
        for code in self._erased:
            self.names["viewer"].erase(code)
        self._erased.clear()
        self.items.forget_events(items, lost=True)
        self._count_events(self.events.rows_of(items))

    def schema_under(self, settings: Settings, method: Method) -> Schema:
        """Work out the board's schema under some settings, with the attributes still expected."""
        facts, events, actions = self.items.facts, self.events, self.names["action"].codes
        used = (name for name, code in actions.items() if events.action_counts[code])
        known = {name.lower() for name in facts if name not in OWN_FACTS}
        numeric = [name for name in facts if name not in OWN_FACTS and facts[name].is_numeric]
        expected = expected_attributes(method, settings.fitted)
        waiting = (name for name in expected if name.lower() not in known)
        totals = frozenset(TOTALS) & facts.keys()
        meaning = self.meaning if settings is self.settings else settings.meaning
        return replace(
            self.schema,
            feedback=meaning.observed(used, events.ratings),
            has_positions="position" in events.columns or "position" in totals,
            has_answers=self.items.has_answers or not totals - {"views", "position"},
            totals=frozenset(totals),
            attributes=(*numeric, *sorted(waiting)),
        )
