"""The live service on loopback, on a simulated site: ingest, reads during writes, and restart.

It needs wrk, redis-server and PostgreSQL. The load generators share the machine with the servers.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import polars as pl
import psycopg
import uvloop

from benchmarks.harness import HOTRANK, PEERS, SCALE, SEED, Result, timed
from tests.postgres_server import PostgresServer, free_port

ITEMS, VIEWERS, EVENTS = (max(int(size * SCALE), 2000) for size in (1e6, 1e6, 1e7))
METHODS = ("hackernews", "cooling")
BOARD = "/v1/boards/site"
SECONDS = 8 if SCALE >= 1 else 3
CONNECTIONS, WRITES_PER_SECOND, BATCH = 32, 1000, 1000
DAY = 86_400
_UNITS = {"us": 1e-3, "ms": 1.0, "s": 1e3}
_POST_LINES = """
local bodies, sent = {}, 0
function init(arguments) for line in io.lines(arguments[1]) do bodies[#bodies + 1] = line end end
function request()
  sent = sent + 1
  local headers = {["Content-Type"] = "application/json"}
  return wrk.format("POST", nil, headers, bodies[(sent - 1) % #bodies + 1])
end
"""

_EACH_A_NEW_VIEWER = """
local sent = 0
function request()
  sent = sent + 1
  return wrk.format("GET", wrk.path .. "&viewer=reader-" .. sent)
end
"""


class Site:
    """Posts spread over 90 days, with long-tailed appeal. Votes have viewers and random ids."""

    def __init__(self) -> None:
        self._chance = np.random.default_rng(SEED)
        self.created = np.sort(time.time() - self._chance.uniform(0, 90 * DAY, ITEMS))
        self.appeal = self._chance.lognormal(0, 1.8, ITEMS)
        self.points = (EVENTS * self.appeal / self.appeal.sum()).astype(int)

    def items(self) -> pl.DataFrame:
        return pl.DataFrame({"item": named("post-", np.arange(ITEMS)), "created": self.created})

    def past_votes(self, count: int) -> pl.DataFrame:
        item = self._draw(self.appeal, count)
        times = self.created[item] + self._chance.exponential(DAY / 4, count)
        return self._votes(item).with_columns(time=np.minimum(times, time.time()))

    def live_votes(self, count: int) -> pl.DataFrame:
        """Mostly on the last day's posts, so that the top of the list keeps changing."""
        freshness = np.exp((self.created - self.created[-1]) / DAY)
        return self._votes(self._draw(self.appeal * freshness, count))

    def _draw(self, weights: np.ndarray, count: int) -> np.ndarray:
        return self._chance.choice(ITEMS, count, p=weights / weights.sum())

    def _votes(self, item: np.ndarray) -> pl.DataFrame:
        count, draw = len(item), self._chance.integers
        return pl.DataFrame(
            {
                "item": named("post-", item),
                "viewer": named("member-", draw(VIEWERS, size=count)),
                "action": pl.Series(["down", "up"]).gather(np.sign(draw(10, size=count))),
                "id": named("", draw(2**63, size=count)) + named("-", draw(2**50, size=count)),
            }
        )


def named(prefix: str, numbers: np.ndarray) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String)


def send(port: int, method: str, path: str, bodies: list[str | None]) -> bytes:
    """Make a request with each body, and return the last reply."""
    connection, text = HTTPConnection("127.0.0.1", port), b""
    for body in bodies:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        text = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{method} {path}: {reply.status} {text!r}")
    connection.close()
    return text


def post_batches(port: int, path: str, rows: pl.DataFrame) -> float:
    """Seconds to send rows in batches, one at a time."""
    bodies = [part.write_json() for part in rows.iter_slices(BATCH)]
    return timed(lambda: send(port, "POST", path, bodies))


@contextmanager
def running(*command: object, **variables: str) -> Iterator[subprocess.Popen]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("_TOKEN")}
    with subprocess.Popen(list(map(str, command)), env=inherited | variables, **quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(port: int, path: str) -> None:
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(OSError):
            send(port, "GET", path, [None])
            return
        time.sleep(0.02)
    raise TimeoutError(f"Nothing answered on port {port}.")


@dataclass(frozen=True)
class Load:
    rate: float
    p99_ms: float
    writes: float = 0.0

    def __str__(self) -> str:
        return f"{self.rate:,.0f}/s, p99 {self.p99_ms:.1f} ms, during {self.writes:,.0f} writes/s"


def wrk(port: int, path: str, *script: object) -> Load:
    options = [
        "-t1",
        f"-c{CONNECTIONS}",
        f"-d{SECONDS}s",
        "--timeout=60s",
        "--latency",
        f"http://127.0.0.1:{port}{path}",
    ]
    report = subprocess.check_output(["wrk", *options, *map(str, script)], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    amount, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return Load(
        float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1]), float(amount) * _UNITS[unit]
    )


def posting(bodies: Iterable[str], folder: Path) -> tuple[object, ...]:
    """The options with which `wrk` posts these bodies in turn."""
    (folder / "bodies").write_text("\n".join(bodies))
    (folder / "post.lua").write_text(_POST_LINES)
    return "-s", folder / "post.lua", "--", folder / "bodies"


async def paced_writes(port: int, votes: list[str]) -> float:
    """Send each vote as a request of its own, on a schedule. Returns the rate achieved."""
    start, sent = time.monotonic(), 0

    async def client(first: int) -> None:
        nonlocal sent
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for index in range(first, len(votes), CONNECTIONS):
            await asyncio.sleep(start + index / WRITES_PER_SECOND - time.monotonic())
            if time.monotonic() > start + SECONDS:
                break
            body = f"[{votes[index]}]"
            writer.write(
                f"POST {BOARD}/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
                f"\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if not (reply := await reader.readuntil(b"}")).startswith(b"HTTP/1.1 200"):
                raise RuntimeError(reply)
            sent += 1
        writer.close()

    await asyncio.gather(*map(client, range(CONNECTIONS)))
    return sent / SECONDS


def reads_during_writes(port: int, site: Site, *script: object) -> Load:
    votes = site.live_votes(WRITES_PER_SECOND * SECONDS).write_ndjson().splitlines()
    wait_for(port, f"{BOARD}/top")
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(wrk, port, f"{BOARD}/top?k=25", *script)
        writes = uvloop.run(paced_writes(port, votes))
        return Load(reading.result().rate, reading.result().p99_ms, writes)


def single_events(port: int, site: Site, folder: Path) -> float:
    # More than can be sent in the time, so that none is a duplicate.
    votes = site.live_votes(40_000 * SECONDS).write_ndjson().splitlines()
    return wrk(port, f"{BOARD}/events", *posting((f"[{vote}]" for vote in votes), folder)).rate


def redis_peer(site: Site) -> Load:
    """The better of one and two workers. Redis keeps nothing on disk."""
    import redis

    redis_port, loads = free_port(), []
    with running("redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", ""):
        time.sleep(0.5)
        with redis.Redis("127.0.0.1", redis_port) as client:
            for part in site.items().with_columns(created=site.points).iter_slices(50_000):
                client.zadd("site", dict(part.iter_rows()))
        for workers in (1, 2):
            port = free_port()
            app = ("live_redis:app", "--app-dir", PEERS, "--port", port, "--workers", workers)
            uvicorn = (sys.executable, "-m", "uvicorn", *app, "--no-access-log")
            with running(*uvicorn, REDIS_PORT=str(redis_port)):
                time.sleep(2 * workers)
                loads.append(reads_during_writes(port, site))
    return max(loads, key=lambda load: load.rate)


def postgres_peer(site: Site) -> float:
    """Queries a second, from two connections with no HTTP and no writes."""
    query = """
        SELECT item, (points - 1) / power((date_part('epoch', now()) - created) / 3600 + 2, 1.8)
        FROM posts ORDER BY 2 DESC LIMIT 25"""

    def ask(url: str) -> None:
        with psycopg.connect(url) as connection:
            for _ in range(10):
                connection.execute(query).fetchall()

    with tempfile.TemporaryDirectory() as folder, PostgresServer(folder) as server:
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("CREATE TABLE posts (item text, created float8, points int)")
            with connection.cursor().copy("COPY posts FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(site.items().with_columns(points=site.points).write_csv())
            connection.execute("VACUUM ANALYZE posts")
        with ThreadPoolExecutor(2) as threads:
            return 20 / timed(lambda: list(threads.map(ask, [server.url] * 2)))


@contextmanager
def service(db: Path | str) -> Iterator[tuple[int, subprocess.Popen]]:
    port = free_port()
    with running(*HOTRANK, "serve", "--db", db, "--port", port) as process:
        wait_for(port, "/healthz")
        yield port, process


def use(port: int, method: str) -> None:
    send(port, "PUT", BOARD, [f'{{"method": "{method}"}}'])


def ingest(db: Path, site: Site) -> Iterator[Result]:
    """Fill the board, half under each method."""
    with service(db) as (port, _):
        use(port, METHODS[0])
        post_batches(port, f"{BOARD}/items", site.items())
        for method in METHODS:
            use(port, method)
            parts = (site.past_votes(EVENTS // 20) for _ in range(10))
            rate = EVENTS / 2 / sum(post_batches(port, f"{BOARD}/events", part) for part in parts)
            name = f"serve, {method}: durable ingest in batches of {BATCH:,}"
            yield Result(name, f"{rate:,.0f} events/s", "50,000/s", rate >= 50_000)
    size = sum(path.stat().st_size for path in db.parent.glob(f"{db.name}*"))
    name = f"serve: SQLite's files, with {ITEMS:,} items and {VIEWERS:,} viewers"
    yield Result(name, f"{size / EVENTS:.0f} bytes an event")


def serving(db: Path, site: Site, method: str, peer: Load, sql: float) -> Iterator[Result]:
    with service(db) as (port, process):
        use(port, method)
        process.kill()
    start, name = time.perf_counter(), f"serve, {method}:"
    with service(db) as (port, process):
        wait_for(port, f"{BOARD}/top")
        seconds = time.perf_counter() - start
        status = Path(f"/proc/{process.pid}/status").read_text()
        megabytes = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
        load, singles = reads_during_writes(port, site), single_events(port, site, db.parent)
    yield Result(
        f"{name} restart on {EVENTS:,} events, after kill -9",
        f"{seconds:.1f} s, {megabytes:,.0f} MB",
        "10 s, 1.5 GB",
        seconds < 10 and megabytes < 1500,
    )
    yield Result(
        f"{name} top 25 of {ITEMS:,} items",
        f"{load}: {load.rate / peer.rate:.1f}x FastAPI, {load.rate / sql:,.0f}x PostgreSQL",
        "3x, 100x, p99 10 ms",
        load.rate >= max(3 * peer.rate, 100 * sql) and load.p99_ms < 10 and load.writes > 950,
    )
    yield Result(
        f"{name} durable single events, {CONNECTIONS} connections",
        f"{singles:,.0f} events/s",
        "3,000/s",
        singles >= 3000,
    )


def interleaving(db: Path, site: Site) -> Result:
    """The second method against the first, with no two requests from one viewer."""
    (script := db.with_name("viewers.lua")).write_text(_EACH_A_NEW_VIEWER)
    setup = f'{{"challenger": "{METHODS[1]}", "design": "interleave"}}'
    with service(db) as (port, _):
        use(port, METHODS[0])
        plain = reads_during_writes(port, site)
        send(port, "PUT", f"{BOARD}/experiment", [setup])
        if b'"arm"' not in send(port, "GET", f"{BOARD}/top?viewer=reader-0", [None]):
            raise RuntimeError("The list is not interleaved.")
        load = reads_during_writes(port, site, "-s", script)
    return Result(
        f"serve, {' and '.join(METHODS)} interleaved: top 25, each for another viewer",
        f"{load}: {load.rate / plain.rate:.2f} of the plain {plain.rate:,.0f}/s",
        "a third",
        load.rate >= plain.rate / 3,
    )


def run() -> Iterator[Result]:
    site = Site()
    peer, sql = redis_peer(site), postgres_peer(site)
    yield Result("top 25: FastAPI on a Redis sorted set", str(peer))
    yield Result("top 25: PostgreSQL's ORDER BY on the hackernews formula", f"{sql:.1f}/s")
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "hotrank.db")
        yield from ingest(db, site)
        for method in METHODS:
            yield from serving(db, site, method, peer, sql)
        yield interleaving(db, site)
