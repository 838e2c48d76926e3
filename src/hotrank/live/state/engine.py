"""One board in memory: its state, its formula's tallies and shortlists, and the lock on them."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import numpy as np

from hotrank.arrays import Ints
from hotrank.errors import InputError
from hotrank.live.messages import Summary
from hotrank.live.state.board_state import BoardState, Moment
from hotrank.live.state.order import Scored
from hotrank.live.state.shortlist import Leaders
from hotrank.live.state.snapshot import BoardSnapshot, tallies_of_existing
from hotrank.live.state.tallies import LiveTallies
from hotrank.live.store.change import Change
from hotrank.log.log import Log
from hotrank.log.schema import Schema

Key = TypeVar("Key")
Held = TypeVar("Held")
_LRU_SIZE = 256


def lru_put(recent: dict[Key, Held], key: Key, value: Held) -> Held:
    """Store a value in an LRU cache, and evict the oldest if it is full."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _LRU_SIZE:
        del recent[next(iter(recent))]
    return value


class Engine:
    def __init__(self, name: str, clock: Callable[[], float]) -> None:
        self.state, self.clock, self.lock = BoardState(name), clock, threading.RLock()
        # The rankings that recent cursors page through, and whether each is complete.
        self.orders: dict[object, tuple[Scored, bool]] = {}
        self._live: LiveTallies | None = None
        self._leaders: dict[int | None, Leaders] = {}
        self._bound_to: Schema | None = None
        self._log: tuple[object, Log, Ints, Ints] | None = None

    def apply(self, changes: Sequence[Change]) -> None:
        """Apply stored changes. Readers see all of them or none."""
        with self.lock:
            declared = self.state.meaning.feedback
            for change in changes:
                self.state.absorb(change)
            effect = self.state.settle()
            if (feedback := self.state.meaning.feedback) is not declared and feedback != declared:
                self._live, self._leaders = None, {}
            if self._live:
                self._live.update(effect)
            # A formula that no longer suits the board fails its reads, and never a stored write.
            with suppress(InputError), self.reading():
                pass

    @contextmanager
    def reading(self) -> Iterator[LiveTallies | None]:
        """Lock the board and bring it up to the present. Only a formula has live tallies."""
        with self.lock:
            effect = self.state.advance(self.clock())
            if self._live:
                if effect:
                    self._live.update(effect)
                self._live.advance()
            if self._bound_to is not self.state.schema:
                self._bind()
            yield self._live

    def _bind(self) -> None:
        """Bind the formula again, after it is replaced or a new kind of event first comes."""
        older, method, schema = self._live, self.state.method, self.state.schema
        bound = method.formula.bound(schema) if method.formula else None
        if bound is not (older and older.source):
            self._live = LiveTallies(self.state, bound, older) if bound else None
            self._leaders = {}
        self._bound_to = schema

    def leaders(self, live: LiveTallies, group: int | None) -> Leaders:
        leaders = self._leaders.get(group) or Leaders(live, group)
        return lru_put(self._leaders, group, leaders)

    def maintain(self) -> None:
        """Rebuild shortlists ahead of need. Without it, reads are still exact, but can be slow."""
        with suppress(InputError):
            with self.reading() as live:
                groups = list({None, *self._leaders}) if live else []
            for group in groups:
                with self.reading() as live:
                    if live is None:
                        return
                    leaders = self.leaders(live, group)
                    renewal = leaders.renewal()
                if renewal:
                    leaders.renew(*renewal)

    def rescore(
        self,
        moment: Moment,
        viewer: Mapping[str, object] | None = None,
        unknown: Sequence[str] = (),
        schema: Schema | None = None,
    ) -> Scored:
        """Score every visible item from a whole log, as learned and random methods have to.

        Call it without the lock. `unknown` ids are scored too, under the codes -1, -2 and so on.
        `schema` is the board's at that moment, if it may have changed since.
        """
        log, codes, groups = self._whole_log(moment, unknown, schema or self.state.schema)
        method, tallies = self.state.method, tallies_of_existing(log, moment.now)
        existing = tallies.items
        scores = method.visitor_scores(tallies, viewer) if viewer else method.scores(tallies)
        scores = method.with_ties(scores, tallies.__getitem__)
        scored = Scored(codes[existing], scores, groups[existing], self.id_lookup(unknown))
        return scored[log.is_visible(existing)]

    def _whole_log(
        self, moment: Moment, unknown: Sequence[str], schema: Schema
    ) -> tuple[Log, Ints, Ints]:
        key, kept = (moment.version, schema, *unknown), self._log
        if kept is None or kept[0] != key:
            with self.lock:
                snapshot = BoardSnapshot(self.state, moment, schema=schema)
            kept = self._log = (key, *snapshot.log(unknown))
        return kept[1:]

    def id_lookup(self, unknown: Sequence[str]) -> Callable[[int], str]:
        ids = self.state.names["item"].texts
        return lambda code: ids[code] if code >= 0 else unknown[-1 - code]

    def summary(self) -> Summary:
        with self.lock:
            state, settings = self.state, self.state.settings
            is_rated = settings.scale or state.schema.feedback.scale
            scale = state.meaning.scale_for(state.events.ratings) if is_rated else None
            return Summary(
                board=state.name,
                method=settings.label,
                actions=settings.actions,
                scale=f"{scale.low:g}..{scale.high:g}" if scale else None,
                like=scale.like if scale else settings.like,
                people=settings.people,
                items=int(np.count_nonzero(state.items.visible())),
                events=int(state.events.action_counts[1:].sum()),
            )
