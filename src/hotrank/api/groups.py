"""Splitting a log by a column that describes its events or viewers, such as a country."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Self

import numpy as np
import polars as pl

from hotrank.arrays import Ints
from hotrank.log.events import Events
from hotrank.log.log import Log
from hotrank.reading.cells import values as cells
from hotrank.tally.tallies import Tallies


@dataclass(frozen=True, eq=False)
class EventGroups:
    """`values` has each group's value once. `group_of` gives the place among them of each event."""

    values: pl.Series
    group_of: Callable[[Events], Ints]

    @classmethod
    def of(cls, log: Log, name: str) -> Self | None:
        """None if the column describes items, or is nowhere."""
        if log.items.header(name):
            return None
        own = (column for column in log.event_attributes if column.name.lower() == name.lower())
        if (column := next(own, None)) is not None:
            column, index = cells.typed(column, False), "row"
        elif (header := log.viewers.header(name)) and log.events.viewer is not None:
            # ANONYMOUS indexes the blank at the end.
            column, index = log.viewers.attributes[header].extend_constant(None, 1), "viewer"
        else:
            return None
        values = column.unique().sort(nulls_last=True)
        codes = column.rank("dense").fill_null(len(values)).to_numpy().astype(np.intp) - 1
        return cls(values, lambda events: codes[getattr(events, index)])

    def tallies(self, whole: Tallies) -> Iterator[Tallies]:
        """For each group, the tallies of its own events, for the items that have any."""
        log = whole.log
        answer_votes = (
            self._split(log.answer_votes) if log.answer_votes else repeat(log.answer_votes)
        )
        for events, on_answers in zip(self._split(log.events), answer_votes, strict=False):
            items = np.intersect1d(events.standing(whole.now).item, whole.items)
            yield Tallies(replace(log, events=events, answer_votes=on_answers), whole.now, items)

    def _split(self, events: Events) -> Iterator[Events]:
        groups = self.group_of(events)
        ends = np.cumsum(np.bincount(groups, minlength=len(self.values)))
        return (events[rows] for rows in np.split(np.argsort(groups, kind="stable"), ends[:-1]))


def look_alike_note(groups: pl.Series) -> list[str]:
    """Groups are exact text, so point out any that differ only in letter case or Unicode form."""
    if groups.dtype != pl.String:
        return []
    values = groups.drop_nulls().unique().sort()
    looks = values.str.normalize("NFKC").str.to_lowercase()
    if not len(repeated := looks.filter(looks.is_duplicated())):
        return []
    one, other, *_ = values.filter(looks == repeated[0])
    return [f"The groups {one!a} and {other!a} look alike, but are ranked apart."]
