"""Statistics that are gathered while a log is read. They take memory per id, not per row."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.log.events import Events
from hotrank.log.meaning import scale_sample


def occurring(action: Ints) -> list[int]:
    """The distinct action codes. There are so few that a scan for each beats a sort."""
    codes = range(int(action.min(initial=255)), int(action.max(initial=0)) + 1)
    return [code for code in codes if (action == code).any()]


@dataclass
class LogStats:
    """A summary of part of a log. Those of consecutive parts merge into that of the whole."""

    rows: int = 0
    actions: set[int] = field(default_factory=set)
    ratings: Floats = field(default_factory=lambda: np.empty(0))
    last: float = -np.inf
    first_untimed: str | None = None
    ignored: Counter[str] = field(default_factory=Counter)
    # A row for each item: its `id`, its `first` time (else infinity), and what its rows say of it.
    items: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema={"id": pl.String, "first": pl.Float64})
    )
    viewer_ids: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    def add(self, events: Events) -> None:
        self.actions.update(occurring(events.action))
        if events.rating is not None:
            self.ratings = scale_sample(np.append(self.ratings, events.rating))
        if events.time is not None:
            self.last = float(np.fmax.reduce(events.time, initial=self.last))

    def merge(self, later: Self) -> Self:
        self.rows += later.rows
        self.actions |= later.actions
        self.ratings = scale_sample(np.append(self.ratings, later.ratings))
        self.last = max(self.last, later.last)
        self.first_untimed = self.first_untimed or later.first_untimed
        self.ignored += later.ignored
        self.items = (
            pl.concat([self.items, later.items], how="diagonal_relaxed")
            .group_by("id")
            .agg(pl.col("first").min(), pl.exclude("first").first(ignore_nulls=True))
        )
        self.viewer_ids = pl.concat([self.viewer_ids, later.viewer_ids]).unique()
        return self
