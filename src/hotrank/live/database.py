"""All the boards of a journal, held in memory. Every write goes through here."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import numpy as np

from hotrank.errors import InputError, Option, missing_extra
from hotrank.files import FilePath
from hotrank.live.errors import NotFoundError, StorageError
from hotrank.live.messages import BOARD_NAME, Event, Item, Receipt, Setup, Summary
from hotrank.live.state.engine import Engine
from hotrank.live.store.change import Change
from hotrank.live.store.journal import Journal
from hotrank.live.store.sqlite import SqliteJournal
from hotrank.live.write.events import EventIntake
from hotrank.live.write.items import add_items
from hotrank.live.write.pending import PendingWrite
from hotrank.methods.base import Method
from hotrank.wording import quoted

Location: TypeAlias = FilePath | None
# How often a replica looks for the others' writes, in seconds.
POLL = 0.1
# The size of the test write after a failure. A smaller one could succeed on a full disk.
_PROBE_BYTES = 2**16


def open_journal(location: Location, *, read_only: bool) -> Journal:
    text = "" if location is None else os.fspath(location)
    if not text.startswith(("postgresql://", "postgres://")):
        if "://" in text:
            raise InputError(
                f"{Option('db')}: give the path of an SQLite file, or a postgresql:// URL."
            )
        return SqliteJournal(None if location is None else Path(text), read_only=read_only)
    try:
        from hotrank.live.store.postgres import PostgresJournal
    except ImportError:
        raise missing_extra("postgres") from None
    return PostgresJournal(text, read_only=read_only)


class Database:
    """Writes take turns. Each is checked against all before it, stored, and only then applied."""

    def __init__(
        self, location: Location, clock: Callable[[], float] = time.time, *, read_only: bool = False
    ) -> None:
        self._journal, self._clock = open_journal(location, read_only=read_only), clock
        self._writing = threading.RLock()
        # Other threads read this without a lock, so it is replaced and never mutated.
        self.boards: dict[str, Engine] = {}
        self._closed = threading.Event()
        # The last failure of storage, until it has worked again.
        self.failure: StorageError | None = None
        try:
            self._load()
        except BaseException:
            self._journal.close()
            raise
        if self._journal.is_shared and not read_only:
            threading.Thread(target=self._follow, name="hotrank-follow", daemon=True).start()

    def _load(self) -> None:
        boards: dict[str, Engine] = {}
        seq = 0
        for seq, name, change in self._journal.since(0):  # noqa: B007
            if change.dropped:
                boards.pop(change.dropped, None)
                continue
            if name not in boards:
                boards[name] = Engine(name, self._clock)
            boards[name].state.absorb(change)
        for engine in boards.values():
            engine.apply([])
        self.boards, self._seq = boards, seq

    def close(self) -> None:
        with self._writing:
            self._closed.set()
            self._journal.close()

    def board(self, name: str) -> Engine:
        if (engine := self.boards.get(name)) is None:
            raise NotFoundError(f"There is no board {quoted(name)}. Create it with a method first.")
        return engine

    def summaries(self) -> list[Summary]:
        return [engine.summary() for _, engine in sorted(self.boards.items())]

    def _follow(self) -> None:
        while not self._closed.wait(POLL):
            with suppress(StorageError):
                self.catch_up()

    @contextmanager
    def _storing(self) -> Iterator[None]:
        with self._writing:
            if self._closed.is_set():
                raise StorageError("The database has been closed.")
            try:
                yield
            except StorageError as error:
                self.failure = error
                raise

    def refresh(self) -> None:
        """Catch up without waiting for the poll, since a cursor may be from a replica ahead."""
        if self._journal.is_shared and not self.failure:
            with suppress(StorageError):
                self.catch_up()

    def catch_up(self) -> None:
        """Apply what other replicas have stored, and any commit whose reply was lost."""
        with self._storing():
            if self.failure and self._journal.head() < self._seq:
                self._load()  # The database has been restored to an earlier state.
            self._apply(list(self._journal.since(self._seq)))

    def _apply(self, entries: Sequence[tuple[int, str, Change]]) -> None:
        changes: dict[str, list[Change]] = {}
        for _, name, change in entries:
            if change.dropped:
                changes.pop(change.dropped, None)
                self.boards = {k: v for k, v in self.boards.items() if k != change.dropped}
            else:
                changes.setdefault(name, []).append(change)
        for name, own in changes.items():
            engine = self.boards.get(name) or Engine(name, self._clock)
            engine.apply(own)
            if name not in self.boards:
                self.boards = self.boards | {name: engine}
        self._seq = entries[-1][0] if entries else self._seq

    @contextmanager
    def writing(
        self, name: str, *, create: bool = False, slow: bool = False
    ) -> Iterator[PendingWrite]:
        """Open a write. Leaving the block without an error stores it and shows it to reads."""
        if create and not BOARD_NAME.fullmatch(name):
            raise InputError(
                f"{quoted(name)} cannot name a board. Use up to 64 letters, digits, _, - and dots."
            )
        with self._storing():
            with self._journal.transaction():
                if self._journal.is_shared or self.failure:
                    self.catch_up()
                if slow:
                    self._journal.lift_time_limit()
                is_new = create and name not in self.boards
                engine = Engine(name, self._clock) if is_new else self.board(name)
                yield (pending := PendingWrite(engine.state, self._clock()))
                if change := pending.change():
                    seq = self._journal.append(self._seq, name, change)
            if change:
                self._apply([(seq, name, change)])
                self.failure = None

    def maintain(self) -> None:
        """Retry failed storage, and renew shortlists. Call it every second or so."""
        if self.failure:
            with suppress(StorageError), self._storing():
                self.catch_up()
                self._journal.probe(_PROBE_BYTES)
                self.failure = None
        for engine in self.boards.values():
            engine.maintain()

    def configure(self, name: str, method: Method | None, setup: Setup) -> Summary:
        with self.writing(name, create=True) as pending:
            settings = pending.state.settings.revised(method, setup.meaning, setup.people)
            pending.configure(settings, method)
        return self.board(name).summary()

    def add_events(
        self, name: str, batches: Sequence[Sequence[Event]]
    ) -> list[Receipt | InputError]:
        """Store several callers' batches in one commit. A bad batch fails alone."""
        with self.writing(name) as pending:
            return EventIntake(pending).add(batches)

    def add_items(self, name: str, items: Sequence[Item]) -> None:
        with self.writing(name) as pending:
            add_items(pending, items)

    def drop(self, name: str) -> Summary:
        """Delete a board and all that it holds. Returns what it was."""
        with self._storing():
            with self.writing(name):
                summary = self.board(name).summary()
                self._journal.drop(name)
                self._journal.append(self._seq, "", Change(1, 0, 0, dropped=name))
            self.catch_up()
            self._journal.purge()
        return summary

    def erase(self, name: str, viewer: str) -> int:
        """Remove a viewer's id and events, from storage too. Returns how many events."""
        with self._storing():
            with self.writing(name) as pending:
                if (code := pending.state.names["viewer"].codes.get(viewer.strip())) is None:
                    return 0
                rows = np.flatnonzero(pending.state.events.column("viewer") == code)
                self._journal.scrub(name, code, rows)
                pending.erase(code)
            self._journal.purge()
        return len(rows)
