"""The checked form of a site's data. Nothing past this point knows about files."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hotrank.arrays import Floats, Ints, Mask
from hotrank.clock import CLOCK_SKEW
from hotrank.log.events import Events, Pairs
from hotrank.log.feedback import Feedback
from hotrank.log.schema import Schema

T = TypeVar("T")

FrameLibrary: TypeAlias = Literal["polars", "pandas", "pyarrow"]
# A row for each event; or one for each item, with counts, `votes` and `mean`, or net votes.
Shape: TypeAlias = Literal["log", "counts", "means", "net"]
TOTALS = ("views", "answers", "answer_score", "updated", "position")


@dataclass(frozen=True, eq=False)
class Catalog:
    """Items or viewers. Ids are unique text in code-point order, and a code is an index into them.

    `attributes` has a row per id (or no columns at all), under the user's own headers.
    """

    ids: pl.Series
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    # Attributes taken from the event rows. They may record outcomes, so nothing learns from them.
    from_rows: frozenset[str] = frozenset()
    # The type that the ids had in the user's own table, in which results give them back.
    id_type: pl.DataType = field(default_factory=pl.String)
    # The log's columns that are no attributes, because they vary within an item.
    varying: frozenset[str] = frozenset()
    # What `derive` has worked out, by its function and arguments.
    derived: dict[tuple[Any, ...], NDArray[Any]] = field(default_factory=dict, init=False)
    # The ids that a table lists, and the items that are dated only by their first event. What
    # else is known of an item may have come from the very rows that a test holds out.
    listed: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    undated: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    def __len__(self) -> int:
        return len(self.ids)

    def code(self, id_: str) -> int | None:
        return self.ids.index_of(id_)

    def derive(self, function: Callable[..., NDArray[Any]], *arguments: object) -> NDArray[Any]:
        """Cache `function(self, *arguments)`: a value for each row, from that row alone.

        A live board works it out again only for the rows that change.
        """
        if (key := (function, *arguments)) not in self.derived:
            self.derived[key] = function(self, *arguments)
        return self.derived[key]

    def spoilt_numbers(self) -> Iterator[tuple[str, str]]:
        """Find attributes that start as numbers but hold text, and quote the first bad cell."""
        for column in self.attributes:
            if column.dtype == pl.String and column.head(3).cast(float, strict=False).count():
                words = column.is_not_null() & column.cast(float, strict=False).is_null()
                for row in words.arg_true().head(1):
                    yield column.name, f"{self.ids[row]!r} has {column[row][:40]!r}"

    def header(self, name: str) -> str | None:
        """The header of the attribute called `name`, in whatever letter case."""
        matches = (each for each in self.attributes.columns if each.lower() == name.lower())
        return name if name in self.attributes.columns else next(matches, None)


@dataclass(frozen=True)
class Origin:
    """How a log was read, so that a report can print commands that read it again."""

    # `data` and the reading options, with no password. None if any of them was a frame.
    arguments: Mapping[str, Any] | None = None
    # The header of each role, in the events and in each table of items.
    columns: Mapping[str, str] = field(default_factory=dict)
    item_columns: tuple[Mapping[str, str], ...] = ()
    date_order: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class RawLog:
    """A site's data as it was given: repeated votes are all there, and answers are still items."""

    events: Events
    feedback: Feedback
    items: Catalog
    viewers: Catalog
    # A row for each item, with any of `created`, `parent`, `hidden` and TOTALS that were given.
    facts: pl.DataFrame
    # Per item, or NaN. A streamed log knows this without holding the events.
    first_event: Floats
    # Whether an item with a parent stays an item, and does not count as an answer.
    replies: bool = False
    people: bool = False
    shape: Shape = "log"
    event_attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    untimed: str = "it has no time column"
    source: str = "the data"
    notes: tuple[str, ...] = ()
    library: FrameLibrary = "polars"
    origin: Origin = Origin()

    @property
    def created(self) -> Floats:
        """Per item: as given, else its first event, else NaN."""
        given = self.facts["created"].to_numpy() if "created" in self.facts else self.first_event
        return np.where(np.isnan(given), self.first_event, given)


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """A site's events, with repeated and withdrawn votes settled, and its items and viewers."""

    events: Events
    feedback: Feedback
    items: Catalog
    viewers: Catalog
    # Per item: as given, else its first event, else NaN.
    created: Floats
    # Per item, if any is hidden. Such an item counts towards a site's means, and is in no list.
    hidden: Mask | None = None
    # Items with a parent are not in `items`. Each is an event on its parent in `answers`, at its
    # creation, and the events on it are its parent's `answer_votes`.
    answers: Events | None = None
    answer_votes: Events | None = None
    # Per item, as of the export: any of TOTALS.
    totals: Mapping[str, Floats] = field(default_factory=dict)
    candidates: Pairs | None = None
    people: bool = False
    shape: Shape = "log"
    # The columns that vary within an item and could group events, indexed by `Events.row`.
    event_attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    # Why `events.time` is None, as a clause for messages: "its times are all blank".
    untimed: str = "it has no time column"
    source: str = "the data"
    notes: tuple[str, ...] = ()
    # How many rows were repeats, unvotes, or votes that were replaced.
    settled: int = 0
    # The kind of frame that it was read from, if any.
    library: FrameLibrary = "polars"
    # What it was assembled from, which is what a live board stores.
    raw: RawLog | None = None

    @property
    def is_counts(self) -> bool:
        """Whether the data was a table of counts per item, and not a row per event."""
        return self.shape != "log"

    def is_visible(self, items: Ints) -> Mask:
        return np.ones(len(items), bool) if self.hidden is None else ~self.hidden[items]

    @cached_property
    def schema(self) -> Schema:
        columns = self.items.attributes.schema
        return Schema(
            feedback=self.feedback,
            source=self.source,
            untimed=self.untimed if self.events.time is None else None,
            has_created=not np.isnan(self.created).all(),
            has_positions=self.events.position is not None or "position" in self.totals,
            has_answers=self.answers is not None,
            means_only=self.shape == "means",
            varying=self.items.varying,
            totals=frozenset(self.totals),
            attributes=tuple(
                name for name, kind in columns.items() if kind.is_numeric() or kind == pl.Boolean
            ),
            spoilt=tuple(self.items.spoilt_numbers()),
        )

    @cached_property
    def newest(self) -> float:
        """The default `now`: the newest event that is not in the future, else the clock."""
        clock = time.time()
        if self.events.time is None:
            return clock
        newest = self.latest(clock + CLOCK_SKEW)
        return newest if np.isfinite(newest) else clock

    def latest(self, upto: float) -> float:
        """The last time that anything happened, up to an instant; else minus infinity."""
        streams = [each for each in (self.events, self.answers, self.answer_votes) if each]
        return max(
            (
                float(times.max(initial=-np.inf, where=times <= upto))
                for stream in streams
                for times in (stream.time, stream.until)
                if times is not None
            ),
            default=-np.inf,
        )

    def over(self, job: Callable[["Log"], T]) -> Iterator[T]:
        """Run a job on each part of the events. Only a log too large for memory has several."""
        yield job(self)

    def quantile(
        self,
        values: Callable[["Log"], Floats],
        share: float,
        method: Literal["lower", "higher", "midpoint"],
    ) -> float:
        """An exact quantile of the values that each part of the events gives; NaN if none do."""
        found = values(self)
        return float(np.quantile(found, share, method=method)) if len(found) else np.nan

    def __repr__(self) -> str:
        size = "counts" if self.is_counts else f"{len(self.events):,} events"
        catalogs = f"{len(self.items):,} items, {len(self.viewers):,} viewers"
        return f"<Log of {self.source}: {size}, {catalogs}>"
