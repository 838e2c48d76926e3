"""Reading a log in parts that cannot see one another, to the same effect as reading it whole."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from hotrank.arrays import Ints
from hotrank.engines.shards import Chunk
from hotrank.errors import InputError
from hotrank.log.events import ANONYMOUS, Events
from hotrank.options import ReadOptions
from hotrank.reading.columns.roles import Naming
from hotrank.reading.columns.shape import EventLayout
from hotrank.reading.event_log import EventLog, LookAlikeViewersError
from hotrank.reading.rows import RowSource
from hotrank.reading.stats import LogStats


@dataclass(frozen=True)
class Assumptions:
    """What every part starts from. `habits` says how times are written, by role and topic."""

    lean: bool
    conventions: dict[tuple[str, str], str] = field(default_factory=dict)


@dataclass
class PartReport:
    """How reading went in one part, or in a run of them."""

    stats: LogStats
    remarks: dict[str, str]
    conventions: dict[tuple[str, str], str]
    error: InputError | None = None
    look_alikes: bool = False
    disputed: bool = False

    def merge(self, later: Self) -> Self:
        conventions = later.conventions | self.conventions
        return replace(
            self,
            stats=self.stats.merge(later.stats),
            remarks=later.remarks | self.remarks,
            conventions=conventions,
            error=self.error or later.error,
            look_alikes=self.look_alikes or later.look_alikes,
            disputed=self.disputed
            or later.disputed
            or conventions != self.conventions | later.conventions,
        )

    def revised(self, assumed: Assumptions) -> Assumptions:
        """One part may hold the day above 12 that shows how the dates of another are meant."""
        conventions = self.conventions if self.error or self.disputed else assumed.conventions
        return Assumptions(assumed.lean and not self.look_alikes, conventions)


def layout_of_head(
    head: RowSource, naming: Naming, options: ReadOptions
) -> EventLayout | InputError | None:
    """Errors are returned, since Spark would retry one that was raised, and bury its message."""
    try:
        return EventLayout.of(head, naming, options)
    except InputError as error:
        return error


def read_part(
    table: RowSource, layout: EventLayout, options: ReadOptions, assumed: Assumptions
) -> Iterator[Chunk | PartReport]:
    """A part's chunks, and then its report."""
    report = PartReport(LogStats(), table.remarks, {})
    try:
        log = EventLog(table, layout, options, lean=assumed.lean)
    except InputError as error:
        yield replace(report, error=error)
        return
    for (role, topic), convention in assumed.conventions.items():
        log.times[role].adopt(topic, convention)
    try:
        yield from (_with_own_ids(events, log, lean=assumed.lean) for events in log if len(events))
        report.stats = log.stats()
    except InputError as error:
        report.error = error
    except LookAlikeViewersError:
        report.look_alikes = True
    for role, column in log.times.items():
        report.conventions |= {
            (role, topic): convention for topic, convention in column.conventions.items()
        }
    yield report


def _with_own_ids(events: Events, log: EventLog, *, lean: bool) -> Chunk:
    item, item_ids = _compacted(events.item, log.items.texts)
    if lean or events.viewer is None:
        return Chunk(replace(events, item=item), item_ids)
    viewer, viewer_ids = _compacted(events.viewer, log.viewers.texts)
    return Chunk(replace(events, item=item, viewer=viewer), item_ids, viewer_ids)


def _compacted(codes: Ints, texts: pl.Series) -> tuple[Ints, pl.Series]:
    """Codes into just the texts that they use."""
    used = np.zeros(len(texts) + 1, bool)  # ANONYMOUS indexes the extra place
    used[codes] = True
    compact = np.cumsum(used, dtype=np.int32) - 1
    compact[ANONYMOUS] = ANONYMOUS
    return compact[codes], texts.filter(used[:-1])
