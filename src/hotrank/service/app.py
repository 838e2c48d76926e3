"""The service: its routes, their handlers, and the dispatch of a request."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from time import perf_counter
from typing import Any, TypeVar

import msgspec
from granian.rsgi import RSGIReadError, Scope

from hotrank.live.database import Database
from hotrank.live.messages import (
    Accepted,
    Erased,
    Event,
    ExplainQuery,
    Item,
    Page,
    RankQuery,
    Receipt,
    Setup,
    Summary,
    TopQuery,
    decode,
)
from hotrank.live.read import lists
from hotrank.live.read.explain import explain
from hotrank.live.state.settings import method_of
from hotrank.methods.ranker_file import FORMAT
from hotrank.options import MeaningOptions
from hotrank.service import dashboard, metrics, openapi
from hotrank.service.access import AccessControl
from hotrank.service.replies import RefusalError, Reply, as_json, as_problem, headers_for
from hotrank.service.routing import Exchange, Route, find, parse_query, read_body
from hotrank.service.writer import Writer

T = TypeVar("T")
logger = logging.getLogger("hotrank")
# How long a read may block the event loop for a board's lock, before it moves to a thread.
_LOCK_WAIT = 0.02
# The most reads that may wait for a thread.
MAX_SLOW_READS = 256
# A request that lists more ids than this is ranked in a thread.
_FEW_IDS = 2000


class Service:
    def __init__(self, database: Database, access_control: AccessControl) -> None:
        self._database, self._access = database, access_control
        self.writer, self._metrics = Writer(database), metrics.Metrics()
        self._shared: dict[tuple[str, TopQuery], Reply] = {}
        self._next: dict[tuple[str, TopQuery], asyncio.Task[Reply]] = {}
        self._read_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slow_reads = 0
        self.in_flight = 0
        self.is_stopping = False

    async def __rsgi__(self, scope: Scope, exchange: Exchange) -> None:
        start, name = perf_counter(), "none"
        self.in_flight += 1
        try:
            route, arguments = _resolve(scope.method, scope.path, scope.query_string)
            name, headers = route.handler.__name__, scope.headers
            self._access.admit(headers, route.access)
            if self.is_stopping:
                raise RefusalError(503, "The service is stopping.")
            if route.body:
                arguments = (*arguments, await read_body(headers, exchange))
            reply = await route.handler(self, *arguments)
        except RSGIReadError:
            reply = as_problem(RefusalError(400, "The body was cut short."))
        except Exception as error:
            reply = as_problem(error)
            if reply.status == 500:
                logger.exception("%s failed", name)
        self.in_flight -= 1
        exchange.write_bytes(*reply)
        self._metrics.observe(name, reply.status, perf_counter() - start)

    async def _in_thread(self, read: Callable[[], T]) -> T:
        if self._slow_reads >= MAX_SLOW_READS:
            raise RefusalError(429, f"Over {MAX_SLOW_READS} slow reads are waiting. Try again.")
        self._slow_reads += 1
        try:
            return await asyncio.to_thread(read)
        finally:
            self._slow_reads -= 1

    def _read_inline(self, board: str, read: Callable[[], Page]) -> Reply | None:
        """Read on the event loop. None if the method is no formula, or the board stays locked."""
        engine = self._database.board(board)
        if not (engine.state.method.formula and engine.lock.acquire(True, _LOCK_WAIT)):
            return None
        try:
            return as_json(read())
        finally:
            engine.lock.release()

    async def top(self, board: str, query: TopQuery) -> Reply:
        """The best items now, or a later page of an earlier list."""
        if reply := self._shared.get((board, query)):
            return reply
        read = partial(lists.top, self._database.board(board), query)
        if query.cursor is not None:
            await self._in_thread(self._database.refresh)
            return as_json(await self._in_thread(read))
        if reply := self._read_inline(board, read):
            # The requests that run before this callback had all arrived before the board was
            # read. So they can share the reply, and it is as fresh as if each had its own.
            if not self._shared:
                asyncio.get_running_loop().call_soon(self._shared.clear)
            self._shared[board, query] = reply
            return reply
        if (board, query) not in self._next:
            self._next[board, query] = asyncio.create_task(self._read_queued(board, query, read))
        return await self._next[board, query]

    async def _read_queued(self, board: str, query: TopQuery, read: Callable[[], Page]) -> Reply:
        """Run a board's slow reads one at a time. Equal requests that wait share one reply."""
        async with self._read_locks[board]:
            del self._next[board, query]
            return as_json(await self._in_thread(read))

    async def rank(self, board: str, body: bytes) -> Reply:
        """Rank given candidates, or the board less some items, for a new viewer."""
        query = decode(body, RankQuery)
        read = partial(lists.rank, self._database.board(board), query)
        is_small = len(query.candidates or ()) + len(query.exclude) <= _FEW_IDS
        reply = self._read_inline(board, read) if is_small and not query.explore else None
        return reply or as_json(await self._in_thread(read))

    async def explain(self, board: str, query: ExplainQuery) -> Reply:
        """Why an item ranks where it does, beside another or the one just above it."""
        read = partial(explain, self._database.board(board), query.item, query.other)
        return as_json((await self._in_thread(read)).to_dict())

    async def put_board(self, board: str, body: bytes) -> Reply:
        """Create a board, or change its method or actions. The body may be a ranker file."""
        fields = decode(body, dict[str, Any])
        if fields.get("format") == FORMAT:
            own = {name: fields.pop(name) for name in _BOARD_FIELDS if name in fields}
            body = msgspec.json.encode({"ranker": fields, **own})
        setup = decode(body, Setup)
        summary = self.writer.run(lambda: self._database.configure(board, method_of(setup), setup))
        return as_json(await summary)

    async def get_board(self, board: str) -> Reply:
        """A board's method and size."""
        return as_json(await self._in_thread(self._database.board(board).summary))

    async def delete_board(self, board: str) -> Reply:
        """Delete a board, with all its events and items."""
        return as_json(await self.writer.run(partial(self._database.drop, board)))

    async def list_boards(self) -> Reply:
        """Every board."""
        return as_json(await self._in_thread(self._database.summaries))

    async def add_events(self, board: str, body: bytes) -> Reply:
        """Store a batch of events, whole or not at all."""
        return as_json(await self.writer.add_events(board, decode(body, list[Event])))

    async def add_items(self, board: str, body: bytes) -> Reply:
        """Add or update a batch of items, whole or not at all."""
        items = decode(body, list[Item])
        await self.writer.run(partial(self._database.add_items, board, items), len(items))
        return as_json(Accepted(len(items)))

    async def erase_viewer(self, board: str, viewer: str) -> Reply:
        """Erase a viewer and their events."""
        return as_json(Erased(await self.writer.run(partial(self._database.erase, board, viewer))))

    async def health(self) -> Reply:
        """200 while storage works, and 503 while it does not."""
        if self._database.failure:
            raise RefusalError(503, "Storage is failing. Reads are served, and writes may not be.")
        return as_json({"status": "ok"})

    async def metrics(self) -> Reply:
        """Metrics for Prometheus."""
        boards = await self._in_thread(self._database.summaries)
        text = self._metrics.exposition(boards, self.writer.queued, not self._database.failure)
        return Reply(200, headers_for(metrics.CONTENT_TYPE), text)

    async def openapi(self) -> Reply:
        """This document."""
        return as_json(openapi.document(ROUTES))

    async def dashboard(self) -> Reply:
        """A page that shows the boards live."""
        return dashboard.page()


_BOARD = "/v1/boards/{board}"
_BOARD_FIELDS = (*MeaningOptions.__annotations__, "people")
ROUTES = (
    Route("GET", "/v1/boards", Service.list_boards, "read", list[Summary]),
    Route("PUT", _BOARD, Service.put_board, "write", Summary, body=Setup),
    Route("GET", _BOARD, Service.get_board, "read", Summary),
    Route("DELETE", _BOARD, Service.delete_board, "write", Summary),
    Route("POST", f"{_BOARD}/events", Service.add_events, "write", Receipt, body=list[Event]),
    Route("POST", f"{_BOARD}/items", Service.add_items, "write", Accepted, body=list[Item]),
    Route("GET", f"{_BOARD}/top", Service.top, "read", Page, query=TopQuery),
    Route("POST", f"{_BOARD}/rank", Service.rank, "read", Page, body=RankQuery),
    Route("GET", f"{_BOARD}/explain", Service.explain, "read", dict, query=ExplainQuery),
    Route("DELETE", f"{_BOARD}/viewers/{{viewer}}", Service.erase_viewer, "write", Erased),
    Route("GET", "/healthz", Service.health, "public", dict),
    Route("GET", "/metrics", Service.metrics, "read", "text/plain"),
    Route("GET", "/openapi.json", Service.openapi, "public", dict),
    Route("GET", "/", Service.dashboard, "public", "text/html"),
)


@lru_cache(maxsize=1024)
def _resolve(method: str, path: str, query: str) -> tuple[Route, tuple[object, ...]]:
    route, parameters = find(ROUTES, method, path)
    return route, (*parameters, parse_query(query, route.query)) if route.query else parameters
