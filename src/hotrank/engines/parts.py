"""Reading a log in parts that cannot see one another, to the same effect as reading it whole."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from hotrank.arrays import Ints
from hotrank.data.batch import Table
from hotrank.data.columns import Naming
from hotrank.data.event_log import EventLog, LookAlikeViewersError
from hotrank.data.events import ANONYMOUS, Events
from hotrank.data.layout import Layout
from hotrank.data.options import ReadOptions
from hotrank.data.shards import Chunk
from hotrank.data.survey import Survey
from hotrank.errors import InputError


@dataclass(frozen=True)
class Assumptions:
    """What every part starts from. `habits` says how times are written, by role and topic."""

    lean: bool
    habits: dict[tuple[str, str], str] = field(default_factory=dict)


@dataclass
class Report:
    """How reading went in one part, or in a run of them."""

    survey: Survey
    remarks: dict[str, str]
    habits: dict[tuple[str, str], str]
    error: InputError | None = None
    look_alikes: bool = False
    disputed: bool = False

    def merge(self, later: Self) -> Self:
        habits = later.habits | self.habits
        return replace(
            self,
            survey=self.survey.merge(later.survey),
            remarks=later.remarks | self.remarks,
            habits=habits,
            error=self.error or later.error,
            look_alikes=self.look_alikes or later.look_alikes,
            disputed=self.disputed or later.disputed or habits != self.habits | later.habits,
        )

    def revised(self, assumed: Assumptions) -> Assumptions:
        """One part may hold the day above 12 that shows how the dates of another are meant."""
        habits = self.habits if self.error or self.disputed else assumed.habits
        return Assumptions(assumed.lean and not self.look_alikes, habits)


def judge(head: Table, naming: Naming, options: ReadOptions) -> Layout | InputError | None:
    """Errors are returned, since Spark would retry one that was raised, and bury its message."""
    try:
        return Layout.of(head, naming, options)
    except InputError as error:
        return error


def read_part(
    table: Table, layout: Layout, options: ReadOptions, assumed: Assumptions
) -> Iterator[Chunk | Report]:
    """A part's chunks, and then its report."""
    report = Report(Survey(), table.remarks, {})
    try:
        log = EventLog(table, layout, options, lean=assumed.lean)
    except InputError as error:
        yield replace(report, error=error)
        return
    for (role, topic), habit in assumed.habits.items():
        log.times[role].adopt(topic, habit)
    try:
        yield from (_with_own_ids(events, log, lean=assumed.lean) for events in log if len(events))
        report.survey = log.survey()
    except InputError as error:
        report.error = error
    except LookAlikeViewersError:
        report.look_alikes = True
    for role, column in log.times.items():
        report.habits |= {(role, topic): habit for topic, habit in column.habits.items()}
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
