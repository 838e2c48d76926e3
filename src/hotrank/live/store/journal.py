"""The stored changes of every board, in one table, in the order that they were made.

A writer holds the table's one lock from reading the last entry to committing the next. So entries
become visible in order, and a replica that asks for those after its last can miss none.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import numpy as np

from hotrank.arrays import Ints
from hotrank.errors import InputError
from hotrank.live.errors import StorageError
from hotrank.live.store.change import Change, merge, split

SCHEMA_VERSION = 2
# After this many changes to a board, they are merged into snapshots of up to this many bytes.
SNAPSHOT_EVERY = 128
SNAPSHOT_BYTES = 2**18
_PAGE = 32
_ENTRY_EVENTS = 2**16


class Journal(ABC):
    # Whether other processes may be writing to it.
    is_shared: bool
    begin: ClassVar[str]
    blob: ClassVar[str]
    sequence: ClassVar[str]

    @abstractmethod
    def run(self, statement: str, *values: object) -> list[Any]:
        """The rows that a statement gives. Any failure is a StorageError."""

    @abstractmethod
    def close(self) -> None: ...

    def lift_time_limit(self) -> None:  # noqa: B027 (only a server has time limits)
        """Let this transaction take as long as it needs."""

    def purge(self) -> None:  # noqa: B027 (a database server looks after its own files)
        """Drop any copies of overwritten entries."""

    def prepare(self, where: str, *, create: bool) -> None:
        if create:
            with self.transaction():
                self.run("CREATE TABLE IF NOT EXISTS hotrank_schema (version INTEGER NOT NULL)")
                if not self.run("SELECT version FROM hotrank_schema"):
                    self._create()
                # Version 1 needs no rewriting, but its releases could not read weights.
                self.run("UPDATE hotrank_schema SET version = 2 WHERE version = 1")
        ((version,),) = self.run("SELECT version FROM hotrank_schema")
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{where}: its schema is version {version}, and this release reads up to "
                f"{SCHEMA_VERSION}. Upgrade hotrank."
            )

    def _create(self) -> None:
        self.run(
            f"CREATE TABLE hotrank_journal (seq {self.sequence} PRIMARY KEY, board TEXT NOT NULL, "
            f"events BIGINT NOT NULL, viewers BIGINT NOT NULL, change {self.blob} NOT NULL)"
        )
        self.run("CREATE INDEX hotrank_journal_by_board ON hotrank_journal (board, seq)")
        self.run("INSERT INTO hotrank_schema VALUES (?)", SCHEMA_VERSION)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock. Leaving the block without an error means that all is on disk."""
        try:
            self.run(self.begin)
            yield
            self.run("COMMIT")
        except BaseException:
            self.roll_back()
            raise

    def roll_back(self) -> None:
        with suppress(StorageError):
            self.run("ROLLBACK")

    def probe(self, size: int) -> None:
        """Commit a write of this many bytes that changes nothing."""
        with self.transaction():
            self.run("INSERT INTO hotrank_journal VALUES (0, '', 0, 0, ?)", bytes(size))
            self.run("DELETE FROM hotrank_journal WHERE seq = 0")

    def head(self) -> int:
        return int(self.run("SELECT coalesce(max(seq), 0) FROM hotrank_journal")[0][0])

    def since(self, seq: int) -> Iterator[tuple[int, str, Change]]:
        """Read the entries after `seq`. Merging only moves a change later, so paging skips none."""
        query = "SELECT seq, board, change FROM hotrank_journal WHERE seq > ? ORDER BY seq LIMIT ?"
        while page := self.run(query, seq, _PAGE):
            yield from ((number, board, Change.decode(body)) for number, board, body in page)
            seq = page[-1][0]

    def append(self, seq: int, board: str, change: Change) -> int:
        """Store a change after the entry `seq`. Returns the new last sequence number."""
        for part in split(change, _ENTRY_EVENTS):
            seq += 1
            entry = (seq, board, part.rows, part.viewers, part.encode())
            self.run("INSERT INTO hotrank_journal VALUES (?, ?, ?, ?, ?)", *entry)
        if change.version % SNAPSHOT_EVERY == 0:
            self._snapshot(board)
        return seq

    def _snapshot(self, board: str) -> None:
        """Merge a board's latest entries into a few large ones, which load faster."""
        query = "SELECT seq, length(change) FROM hotrank_journal WHERE board = ? ORDER BY seq DESC"
        run: list[int] = []
        room = SNAPSHOT_BYTES
        for seq, size in reversed(self.run(f"{query} LIMIT ?", board, SNAPSHOT_EVERY + 1)):
            if size > room:
                self._merge(board, run)
                run, room = [], SNAPSHOT_BYTES
            run.append(seq)
            room -= size
        self._merge(board, run)

    def _merge(self, board: str, run: Sequence[int]) -> None:
        if len(run) < 2:
            return
        where = "FROM hotrank_journal WHERE board = ? AND seq BETWEEN ? AND ?"
        bodies = self.run(f"SELECT change {where} ORDER BY seq", board, run[0], run[-1])
        self.run(f"DELETE {where}", board, run[0], run[-2])
        self._rewrite(run[-1], merge([Change.decode(body) for (body,) in bodies]))

    def drop(self, board: str) -> None:
        self.run("DELETE FROM hotrank_journal WHERE board = ?", board)

    def scrub(self, board: str, viewer: int, rows: Ints) -> None:
        """Blank a viewer in the entries that hold their name or one of their rows."""
        query = "SELECT seq, events, viewers FROM hotrank_journal WHERE board = ? ORDER BY seq"
        seqs, events, viewers = np.array(self.run(query, board)).T
        with_rows = events.searchsorted(rows, "right")
        with_name = viewers.searchsorted(viewer, "right")
        for seq in np.union1d(seqs[with_rows], seqs[with_name]).tolist():
            ((body,),) = self.run("SELECT change FROM hotrank_journal WHERE seq = ?", seq)
            change = Change.decode(body)
            change.scrub(viewer)
            self._rewrite(seq, change)

    def _rewrite(self, seq: int, change: Change) -> None:
        self.run("UPDATE hotrank_journal SET change = ? WHERE seq = ?", change.encode(), seq)
