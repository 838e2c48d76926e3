"""Counts and timings, in Prometheus's text format."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from hotrank.live.messages import Summary

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0)


class Metrics:
    """Labels are routes' and boards' names, which need no escaping."""

    def __init__(self) -> None:
        self._requests: Counter[tuple[str, int]] = Counter()
        self._buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(_BUCKETS) + 1))
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        self._buckets[route][bisect_left(_BUCKETS, seconds)] += 1
        self._seconds[route] += seconds

    def text(self, boards: Sequence[Summary], queued: int, storage_is_up: bool) -> str:
        requests = {
            f'{{route="{route}",status="{status}"}}': count
            for (route, status), count in self._requests.items()
        }
        items = {f'{{board="{each.board}"}}': each.items for each in boards}
        events = {f'{{board="{each.board}"}}': each.events for each in boards}
        return "".join(
            (
                _family("requests_total", "counter", "Requests answered.", requests),
                _family("request_seconds", "histogram", "Time to answer.", dict(self._timings())),
                _family("items", "gauge", "Items that are being ranked.", items),
                _family("events", "gauge", "Events held.", events),
                _family("queued_writes", "gauge", "Events and items not yet stored.", {"": queued}),
                _family("storage_up", "gauge", "1 if storage works.", {"": int(storage_is_up)}),
            )
        )

    def _timings(self) -> Iterator[tuple[str, float]]:
        for route, counts in self._buckets.items():
            for bound, count in zip((*_BUCKETS, "+Inf"), accumulate(counts), strict=True):
                yield f'_bucket{{route="{route}",le="{bound}"}}', count
            yield f'_sum{{route="{route}"}}', self._seconds[route]
            yield f'_count{{route="{route}"}}', sum(counts)


def _family(name: str, kind: str, meaning: str, samples: Mapping[str, float]) -> str:
    lines = [f"# HELP hotrank_{name} {meaning}", f"# TYPE hotrank_{name} {kind}"]
    lines += [f"hotrank_{name}{labels} {value}" for labels, value in samples.items()]
    return "\n".join(lines) + "\n"
