"""The local engine: one pass that keeps counts where they are enough, and spills the rest."""

import pickle
import tempfile
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import IO, TypeVar

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.engines import shards
from hotrank.engines.shards import Bag, Chunk, ShardedLog, batched, joined
from hotrank.errors import InputError
from hotrank.log.events import ANONYMOUS, Events
from hotrank.log.feedback import Feedback
from hotrank.log.ids import grown
from hotrank.log.log import Log
from hotrank.log.settling import occurring, ruled
from hotrank.methods.base import Method
from hotrank.options import ReadOptions, Source
from hotrank.reading.assemble import MainTable
from hotrank.reading.columns.roles import Naming
from hotrank.reading.columns.shape import EventLayout
from hotrank.reading.event_log import EventLog, LookAlikeViewersError, event_table, read_events
from hotrank.reading.reader import read_raw
from hotrank.reading.rows import RowSource
from hotrank.threads import in_parallel

# A spill this small never reaches the disk. That is about 15 million votes.
HELD_BYTES = 320 << 20
T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


class Spill(Bag[T]):
    """A `Bag` in memory while it is small, and then in a scratch file.

    The file has no name, so nothing else can read or outlive it.
    """

    def __init__(self, cleanup: ExitStack, *, is_large: bool = False) -> None:
        self._cleanup, self._room = cleanup, -1 if is_large else HELD_BYTES
        self._held: dict[int, T] = {}
        self._starts = array("q")

    def __len__(self) -> int:
        return len(self._held) + len(self._starts)

    def __getitem__(self, index: int) -> T:
        if index in self._held:
            return self._held[index]
        self._file.seek(self._starts[index])
        value: T = pickle.load(self._file)
        return value

    def _release(self, index: int) -> T:
        """A value that will not be asked for again."""
        return self._held.pop(index) if index in self._held else self[index]

    @cached_property
    def _file(self) -> IO[bytes]:
        return self._cleanup.enter_context(tempfile.TemporaryFile())

    def append(self, value: T) -> None:
        self._held[len(self)] = value
        self._room -= _bytes_of(value)
        try:
            for index in list(self._held) if self._room < 0 else ():
                self._starts.append(self._file.seek(0, 2))
                pickle.dump(self._held.pop(index), self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write scratch files in {tempfile.gettempdir()} ({error.strerror}). "
                "Make room there, or name another folder in TMPDIR."
            ) from error

    def results(self, job: Callable[[T], U]) -> Iterator[U]:
        return in_parallel(job, map(self.__getitem__, range(len(self))))

    def regrouped(
        self,
        scatter: Callable[[T], Iterable[tuple[int, U]]],
        gather: Callable[[int, Sequence[U]], V],
        groups: int,
    ) -> "Spill[V]":
        """It uses up the values, so that no row is in memory twice."""
        places, is_large = [array("q") for _ in range(groups)], self._room < 0
        gathered: Spill[V] = Spill(self._cleanup, is_large=is_large)
        with ExitStack() as meanwhile:
            pieces: Spill[U] = Spill(meanwhile, is_large=is_large)
            values = map(self._release, range(len(self)))
            for scattered in in_parallel(lambda value: list(scatter(value)), values):
                for number, piece in scattered:
                    places[number].append(len(pieces))
                    pieces.append(piece)
            parts = ((n, list(map(pieces._release, own))) for n, own in enumerate(places) if own)
            for value in in_parallel(lambda part: gather(*part), parts):
                gathered.append(value)
        return gathered


def _bytes_of(value: object) -> int:
    """The size of a value's arrays, which pickling lists without copying them."""
    buffers: list[pickle.PickleBuffer] = []
    pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    return sum(buffer.raw().nbytes for buffer in buffers)


class StreamedCounts:
    """Counts by item and action of the events that no other row can replace or withdraw."""

    def __init__(self, feedback: Feedback, upto: float) -> None:
        self._ruled, self._upto = ruled(feedback), upto
        self._by_action: defaultdict[int, Floats] = defaultdict(lambda: np.empty(0))
        self._latest = -np.inf

    def absorb(self, events: Events) -> Events:
        """Count the events that can be counted now, and return the others."""
        unsure = self._unsure(events)
        sure, rest = (events[~unsure], events[unsure]) if unsure.any() else (events, events[:0])
        size, weights = int(sure.item.max(initial=0)) + 1, sure.weights
        for code in occurring(sure.action):
            counts = self._by_action[code] = grown(self._by_action[code], size, 0)
            rows = sure.action == code
            np.add.at(counts, sure.item.compress(rows), 1.0 if weights is None else weights[rows])
        if sure.time is not None:
            self._latest = float(np.fmax.reduce(sure.time, initial=self._latest))
        return rest

    def _unsure(self, events: Events) -> Mask:
        unsure = np.zeros(len(events), bool) if events.time is None else events.time > self._upto
        if events.viewer is not None:
            unsure |= self._ruled[events.action] & (events.viewer != ANONYMOUS)
        return unsure

    def events(self, layout: EventLayout) -> Events:
        """The counts, all dated at the latest of their events."""
        parts = [Events(np.empty(0, np.int32), np.empty(0, np.uint8), count=np.empty(0))]
        for code, counts in self._by_action.items():
            items: Ints = np.flatnonzero(counts)
            parts.append(Events(items, np.full(len(items), code, np.uint8), count=counts[items]))
        return shards.with_columns_of(Events.concat(parts), layout.roles.taken, self._latest)


def stream(
    data: Source,
    options: ReadOptions,
    cleanup: ExitStack,
    method: Method | None,
    now: float | None,
    by: str | None,
) -> Log:
    """Read a log, holding no more than a shard's worth of its events at once.

    If lists are wanted `by` something that describes events or viewers, it is held whole instead.
    """
    needs_times = method is not None and method.needs_times
    # The default instant is the newest event, so all that precede the clock will count.
    upto = time.time() if now is None else now
    rest: Spill[Chunk] | None = None

    def read(
        table: RowSource, layout: EventLayout, options: ReadOptions, *, lean: bool
    ) -> MainTable:
        nonlocal rest
        taken, rest = layout.roles.taken, Spill(cleanup)
        countable = "rating" not in taken and not (needs_times and "time" in taken)
        log = EventLog(table, layout, options, lean=lean)
        counts = StreamedCounts(layout.meaning.feedback, upto)
        needed = (replace(events, position=None, round=None) for events in log)
        uncounted = map(counts.absorb, needed) if countable else needed
        # Long chunks, because each will be cut into a piece for every shard.
        for events in batched(uncounted, shards.SHARD_ROWS, joined):
            rest.append(Chunk(events))
        return event_table(table, layout, log.stats(), counts.events(layout))

    def reader(
        table: RowSource, naming: Naming, options: ReadOptions, needs_viewers: bool
    ) -> MainTable | None:
        nonlocal rest
        if (layout := EventLayout.of(table, naming, options)) is None:
            return None
        streamed = layout if method else layout.per_viewer()
        if not (by and needs_viewers):
            try:
                main = read(table, streamed, options, lean=not needs_viewers)
            except LookAlikeViewersError:
                main = read(table, streamed, options, lean=False)
            if (by or "").lower() not in map(str.lower, main.varying):
                return main
        rest = None
        return read_events(table, layout, options)

    raw, main = read_raw(data, options, reader)
    return ShardedLog.of(raw, main, rest)
