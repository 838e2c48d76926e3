"""Counts and timings for Prometheus."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
)

from hotrank.live.messages import Summary

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "hotrank", "registry": self._registry}
        requests = Counter("requests", "Requests answered.", ["route", "status"], **ours)
        timings = Histogram(
            "request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, **ours
        )
        # Finding a series by its labels costs more than adding to it.
        self._requests, self._timings = cache(requests.labels), cache(timings.labels)
        self._items = Gauge("items", "Items that are being ranked.", ["board"], **ours)
        self._events = Gauge("events", "Events held.", ["board"], **ours)
        self._queued = Gauge("queued_writes", "Events and items not yet stored.", **ours)
        self._storage = Gauge("storage_up", "1 if storage works.", **ours)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._timings(route).observe(seconds)

    def exposition(self, boards: Sequence[Summary], queued: int, storage_is_up: bool) -> bytes:
        self._items.clear()
        self._events.clear()
        for each in boards:
            self._items.labels(each.board).set(each.items)
            self._events.labels(each.board).set(each.events)
        self._queued.set(queued)
        self._storage.set(storage_is_up)
        return generate_latest(self._registry)
