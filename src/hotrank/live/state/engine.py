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
_RECENT = 256


def remember(recent: dict[Key, Held], key: Key, value: Held) -> Held:
    """Keep a value among the most recently used."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _RECENT:
        del recent[next(iter(recent))]
    return value


class Engine:
    def __init__(self, name: str, clock: Callable[[], float]) -> None:
        self.state, self.clock, self.lock = BoardState(name), clock, threading.RLock()
        # The orders that recent cursors page through, and whether each is whole.
        self.orders: dict[object, tuple[Scored, bool]] = {}
        self._live: LiveTallies | None = None
        self._leaders: dict[int | None, Leaders] = {}
        self._bound_to: Schema | None = None
        self._log: tuple[object, Log, Ints, Ints] | None = None

    def apply(self, changes: Sequence[Change]) -> None:
        """Readers see all of these changes or none."""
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
            births = self.state.advance(self.clock())
            if self._live:
                if births:
                    self._live.update(births)
                self._live.advance()
            if self._bound_to is not self.state.schema:
                self._bind()
            yield self._live

    def _bind(self) -> None:
        """A formula is bound anew when it is replaced, or when a new kind of event first comes."""
        older, method, schema = self._live, self.state.method, self.state.schema
        bound = method.formula.bound(schema) if method.formula else None
        if bound is not (older and older.source):
            self._live = LiveTallies(self.state, bound, older) if bound else None
            self._leaders = {}
        self._bound_to = schema

    def leaders(self, live: LiveTallies, group: int | None) -> Leaders:
        leaders = self._leaders.get(group) or Leaders(live, group)
        return remember(self._leaders, group, leaders)

    def tend(self) -> None:
        """Draw up shortlists ahead of need. Reads are exact without this, but sometimes slower."""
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
        strangers: Sequence[str] = (),
        schema: Schema | None = None,
    ) -> Scored:
        """Score every visible item from a whole log, as learned and random methods have to.

        Call it without the lock. The strangers' codes are -1, -2 and so on. `schema` is the
        board's at that moment, if it may have changed since.
        """
        log, codes, groups = self._whole_log(moment, strangers, schema or self.state.schema)
        method, tallies = self.state.method, tallies_of_existing(log, moment.now)
        born = tallies.items
        scores = method.visitor_scores(tallies, viewer) if viewer else method.scores(tallies)
        scores = method.with_ties(scores, tallies.__getitem__)
        scored = Scored(codes[born], scores, groups[born], self.namer(strangers))
        return scored[log.is_visible(born)]

    def _whole_log(
        self, moment: Moment, strangers: Sequence[str], schema: Schema
    ) -> tuple[Log, Ints, Ints]:
        key, kept = (moment.version, schema, *strangers), self._log
        if kept is None or kept[0] != key:
            with self.lock:
                snapshot = BoardSnapshot(self.state, moment, schema=schema)
            kept = self._log = (key, *snapshot.log(strangers))
        return kept[1:]

    def namer(self, strangers: Sequence[str]) -> Callable[[int], str]:
        ids = self.state.names["item"].texts
        return lambda code: ids[code] if code >= 0 else strangers[-1 - code]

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
