"""Reading the parts of a log in parallel, with the same result as reading it whole."""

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
    """What every part is read with. A part may prove it wrong, and then all are read again."""

    # Whether viewers' ids can be hashed instead of kept.
    lean: bool
    # How times are written, such as day or month first, by column role and topic.
    conventions: dict[tuple[str, str], str] = field(default_factory=dict)


@dataclass
class PartReport:
    """What was found in reading one part, or several consecutive ones."""

    stats: LogStats
    remarks: dict[str, str]
    conventions: dict[tuple[str, str], str]
    error: InputError | None = None
    look_alikes: bool = False
    # Whether parts disagree on how times are written.
    disputed: bool = False

    def merge(self, later: Self) -> Self:
        conventions = later.conventions | self.conventions
        disagree = conventions != self.conventions | later.conventions
        return type(self)(
            stats=self.stats.merge(later.stats),
            remarks=later.remarks | self.remarks,
            conventions=conventions,
            error=self.error or later.error,
            look_alikes=self.look_alikes or later.look_alikes,
            disputed=self.disputed or later.disputed or disagree,
        )

    def revised(self, assumed: Assumptions) -> Assumptions:
        """What to read with next. A day above 12 in one part shows how to read another's dates."""
        conventions = self.conventions if self.error or self.disputed else assumed.conventions
        return Assumptions(assumed.lean and not self.look_alikes, conventions)


def layout_of_head(
    head: RowSource, naming: Naming, options: ReadOptions
) -> EventLayout | InputError | None:
    """Find the columns' roles. An error is returned, as Spark would retry it and bury its text."""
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
        report.conventions |= {(role, topic): way for topic, way in column.conventions.items()}
    yield report


def _with_own_ids(events: Events, log: EventLog, *, lean: bool) -> Chunk:
    item, item_ids = _compacted(events.item, log.items.texts)
    if lean or events.viewer is None:
        return Chunk(replace(events, item=item), item_ids)
    viewer, viewer_ids = _compacted(events.viewer, log.viewers.texts)
    return Chunk(replace(events, item=item, viewer=viewer), item_ids, viewer_ids)


def _compacted(codes: Ints, texts: pl.Series) -> tuple[Ints, pl.Series]:
    """Drop the texts that `codes` never use, and renumber the codes to match."""
    used = np.zeros(len(texts) + 1, bool)  # ANONYMOUS indexes the extra place
    used[codes] = True
    compact = np.cumsum(used, dtype=np.int32) - 1
    compact[ANONYMOUS] = ANONYMOUS
    return compact[codes], texts.filter(used[:-1])
