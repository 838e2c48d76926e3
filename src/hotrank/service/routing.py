"""Routes, and reading a request for one."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar
from urllib.parse import parse_qsl

import msgspec
from granian.rsgi import Headers

from hotrank.errors import InputError
from hotrank.live.errors import TooLargeError
from hotrank.service.access import Access
from hotrank.service.replies import RefusalError, Reply

T = TypeVar("T")
MAX_BODY = 16 * 2**20
# Many clients hear no reply until they have sent everything, so a near miss is read to its end.
_MOST_DRAINED = 4 * MAX_BODY
_PARAMETER = re.compile(r"\{(\w+)\}")


class BodyReader(Protocol):
    def read(self) -> Awaitable[tuple[bytes, bool]]: ...


class Exchange(Protocol):
    """The part of RSGI's HTTP protocol object that is used."""

    def read(self) -> Awaitable[bytes]: ...
    def reader(self) -> BodyReader: ...
    def write_bytes(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None: ...


@dataclass(frozen=True)
class Route:
    """An endpoint. Its handler takes the service, the path's parameters, and any query or body."""

    method: str
    path: str
    handler: Callable[..., Awaitable[Reply]]
    access: Access
    reply: Any
    query: type[msgspec.Struct] | None = None
    body: Any = None

    @cached_property
    def parameters(self) -> list[str]:
        return _PARAMETER.findall(self.path)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        # A viewer's id may hold anything, slashes included.
        path = self.path.replace(".", r"\.").replace("{viewer}", "(.+)")
        return re.compile(_PARAMETER.sub("([^/]+)", path), re.DOTALL)


def find(routes: Sequence[Route], method: str, path: str) -> tuple[Route, tuple[str, ...]]:
    """The route for a request, and the values of its path's parameters."""
    matches = {r.method: (r, match) for r in routes if (match := r.pattern.fullmatch(path))}
    if not matches:
        raise RefusalError(404, "There is nothing at this path. /openapi.json lists them all.")
    if (found := matches.get("GET" if method == "HEAD" else method)) is None:
        allowed = ", ".join(matches)
        raise RefusalError(405, f"This path takes {allowed}.", [("allow", allowed)])
    return found[0], found[1].groups()


def parse_query(text: str, shape: type[T]) -> T:
    try:
        pairs = parse_qsl(text, keep_blank_values=True, errors="strict", max_num_fields=20)
        return msgspec.convert(dict(pairs), shape, strict=False)
    except ValueError as error:
        raise InputError(f"The query: {error}. Correct it.") from None


async def read_body(headers: Headers, exchange: Exchange) -> bytes:
    # This is the one type under which an HTML form can send something that parses as JSON.
    if (headers.get("content-type") or "").lower().startswith("text/plain"):
        raise RefusalError(415, "Send JSON, with `Content-Type: application/json`.")
    length = int(headers.get("content-length") or 0)
    if 0 < length <= MAX_BODY and "transfer-encoding" not in headers:
        return await exchange.read()
    reader, body, size, has_ended = exchange.reader(), bytearray(), 0, False
    while not has_ended and max(size, length) <= _MOST_DRAINED:
        chunk, has_ended = await reader.read()
        size += len(chunk)
        body += chunk if size <= MAX_BODY else b""
    if max(size, length) > MAX_BODY:
        raise TooLargeError(f"A body holds at most {MAX_BODY // 2**20} MB. Split the batch.")
    return bytes(body)
