"""The queue of writes, with group commit: events that arrive during one commit share the next."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias, TypeVar

from hotrank.errors import InputError
from hotrank.live.database import Database
from hotrank.live.messages import Event, Receipt
from hotrank.service.replies import RefusalError

T = TypeVar("T")
Waiting: TypeAlias = list[tuple[Sequence[Event], asyncio.Future[Receipt]]]
# The most events and items that may be waiting for the disk.
MAX_QUEUED = 100_000


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "hotrank-write")
        self._waiting: dict[str, Waiting] = {}
        self._is_committing = False
        self.queued = 0

    def close(self) -> None:
        self._thread.shutdown()

    @contextmanager
    def _room_for(self, size: int) -> Iterator[None]:
        if self.queued + size > MAX_QUEUED:
            raise RefusalError(429, f"Over {MAX_QUEUED:,} writes are waiting. Try again shortly.")
        self.queued += size
        try:
            yield
        finally:
            self.queued -= size

    async def run(self, write: Callable[[], T], size: int = 1) -> T:
        with self._room_for(size):
            return await asyncio.wrap_future(self._thread.submit(write))

    async def add_events(self, board: str, events: Sequence[Event]) -> Receipt:
        with self._room_for(len(events)):
            loop = asyncio.get_running_loop()
            receipt: asyncio.Future[Receipt] = loop.create_future()
            self._waiting.setdefault(board, []).append((events, receipt))
            if not self._is_committing:
                self._is_committing = True
                loop.call_soon(self._commit_next)
            return await receipt

    def _commit_next(self) -> None:
        self._is_committing = bool(self._waiting)
        if self._waiting:
            board = next(iter(self._waiting))
            waiting = self._waiting.pop(board)
            commit = asyncio.get_running_loop().run_in_executor(
                self._thread, self._database.add_events, board, [events for events, _ in waiting]
            )
            commit.add_done_callback(partial(self._answer, waiting))

    def _answer(self, waiting: Waiting, commit: asyncio.Future[list[Receipt | InputError]]) -> None:
        failure = commit.exception()
        outcomes = [failure] * len(waiting) if failure else commit.result()
        for (_, receipt), outcome in zip(waiting, outcomes, strict=True):
            if receipt.cancelled():
                continue
            if isinstance(outcome, Receipt):
                receipt.set_result(outcome)
            else:
                receipt.set_exception(outcome)
        self._commit_next()
