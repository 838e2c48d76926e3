"""What one write adds to a board, in the form that is stored. Later releases must read it.

Everything is in columns, and says where in the board it belongs. So consecutive changes merge into
a snapshot by joining their columns, and a reader can skip the part of one that it already has.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Cell: TypeAlias = float | str | None

# Of an event's id only a 96-bit digest is kept.
DIGEST = np.dtype([("key", "<i8"), ("check", "<i4")])
EVENT_COLUMNS: dict[str, tuple[np.dtype[Any], float]] = {
    "item": (np.dtype("<i4"), 0),
    "viewer": (np.dtype("<i4"), 0),
    "action": (np.dtype("u1"), 0),
    "time": (np.dtype("<f8"), 0),
    # These begin with the first event that has one.
    "rating": (np.dtype("<f8"), np.nan),
    "position": (np.dtype("<f4"), np.nan),
    "weight": (np.dtype("<f8"), np.nan),
    # Only an imported log has rounds.
    "round": (np.dtype("<f8"), np.nan),
}
NAME_KINDS = ("item", "viewer", "action", "group")


class Run(msgspec.Struct, array_like=True):
    """A column's values, from row `start`."""

    start: int
    data: bytes


class NewNames(msgspec.Struct, array_like=True):
    """Texts, whose codes run from `start`."""

    start: int
    texts: list[str]


class Edits(msgspec.Struct, array_like=True):
    """New values for one field of items, each with its item's code and the board's version."""

    items: bytes
    versions: bytes
    values: list[Cell]


class Change(msgspec.Struct, omit_defaults=True):
    # The board's version, and its numbers of events and of viewer codes, after this change.
    version: int
    rows: int
    viewers: int
    settings: bytes = b""
    names: dict[str, NewNames] = {}
    events: dict[str, Run] = {}
    digests: Run | None = None
    facts: dict[str, Edits] = {}
    erased: list[int] = []
    # The name of a board that has been deleted. Such a change is filed under no board.
    dropped: str = ""
    # When the board's first rating arrived, if that is in this change.
    first_rated: float = 0.0

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, body: bytes) -> Self:
        return msgspec.msgpack.decode(body, type=cls)

    def column(self, name: str) -> NDArray[Any]:
        return np.frombuffer(self.events[name].data, EVENT_COLUMNS[name][0])

    def scrub(self, viewer: int) -> None:
        """Blank a viewer's name and events. Their places stay, so that no other row moves."""
        names = self.names.get("viewer")
        if names and 0 <= viewer - names.start < len(names.texts):
            names.texts[viewer - names.start] = ""
        if not self.events:
            return
        rows = np.flatnonzero(self.column("viewer") == viewer) + self.events["viewer"].start
        for name, run in self.events.items():
            values = self.column(name).copy()
            values[rows[rows >= run.start] - run.start] = EVENT_COLUMNS[name][1]
            run.data = values.tobytes()


def split(change: Change, rows: int) -> Iterator[Change]:
    """Split a large change into one without its events, and then events `rows` at a time."""
    first = change.events["item"].start if change.events else change.rows
    if change.rows - first <= rows:
        yield change
        return
    yield msgspec.structs.replace(change, rows=first, events={})
    for start in range(first, change.rows, rows):
        part = slice(start - first, start - first + rows)
        events = {name: Run(start, change.column(name)[part].tobytes()) for name in change.events}
        yield Change(change.version, min(start + rows, change.rows), change.viewers, events=events)


def merge(changes: Sequence[Change]) -> Change:
    """Combine consecutive changes into one with the same effect."""
    last = changes[-1]
    digests = [change.digests for change in changes if change.digests]
    return Change(
        last.version,
        last.rows,
        last.viewers,
        settings=next((change.settings for change in reversed(changes) if change.settings), b""),
        names={
            kind: NewNames(parts[0].start, [text for part in parts for text in part.texts])
            for kind, parts in _by_key(change.names for change in changes).items()
        },
        events={name: _joined(runs) for name, runs in _by_key(c.events for c in changes).items()},
        digests=_joined(digests) if digests else None,
        facts={
            name: Edits(
                b"".join(part.items for part in parts),
                b"".join(part.versions for part in parts),
                [value for part in parts for value in part.values],
            )
            for name, parts in _by_key(change.facts for change in changes).items()
        },
        erased=[viewer for change in changes for viewer in change.erased],
        first_rated=max(change.first_rated for change in changes),
    )


def _joined(runs: Sequence[Run]) -> Run:
    return Run(runs[0].start, b"".join(run.data for run in runs))


def _by_key(mappings: Iterable[Mapping[str, T]]) -> dict[str, list[T]]:
    grouped: dict[str, list[T]] = {}
    for mapping in mappings:
        for key, value in mapping.items():
            grouped.setdefault(key, []).append(value)
    return grouped
