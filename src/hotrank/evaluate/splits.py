"""Ways to divide a log into what a method may learn from and the lists that it must order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from hotrank.arrays import Ints
from hotrank.clock import DAY, HOUR, format_instant, just_before
from hotrank.data.events import ANONYMOUS, Events
from hotrank.draws import fingerprints
from hotrank.errors import InputError
from hotrank.evaluate.showings import Showings, showings
from hotrank.tally.tallies import Tallies, Without

SplitName: TypeAlias = Literal["viewers", "time", "rows", "none"]

FOLDS = 5
TRAINING_SHARE = 0.7
# With fewer days than this to test on, a log with no viewers is listed by the hour.
_ENOUGH_DAYS = 30


@dataclass(frozen=True, eq=False)
class Fold:
    train: Tallies
    test: Showings


@dataclass(frozen=True)
class Split:
    """A protocol, with the words that go beside its results."""

    folds: Iterator[Fold]
    count: int
    description: str
    flattery: str = ""
    unit: str = "viewers"


def split_log(
    tallies: Tallies,
    name: SplitName | None = None,
    *,
    seed: int = 0,
    first: int | None = None,
    start: float | None = None,
) -> Split:
    """Divide the events of `tallies`. The default is by viewers, or by time if there are none."""
    log = tallies.log
    if log.is_counts:
        raise InputError(
            f"{log.source} is a table of counts, which cannot show which method is best. "
            "Give a log with a row for each vote or showing."
        )
    has_viewers = len(log.viewers) > 0 and tallies.events.viewer is not None
    if start is not None and name not in (None, "time"):
        raise InputError("--from is for --split time. Leave out one of them.")
    by_time = start is not None or (not has_viewers and not log.schema.untimed)
    if name == "time" or (name is None and by_time):
        return _by_time(tallies, start, first, has_viewers=has_viewers)
    if not has_viewers:
        raise InputError(
            f"{log.source} names no viewers, so it has no viewers' lists to score. Name the "
            "column with --columns viewer=NAME or, if it has times, use --split time."
        )
    if name == "none":
        rows = np.flatnonzero(tallies.events.viewer != ANONYMOUS)
        return Split(
            iter([Fold(tallies, _listed(tallies, rows, first))]),
            1,
            "Scored on the very rows that the methods learned from.",
            "This flatters: each viewer's own approvals are in the scores that rank their list.",
        )
    if name == "rows":
        return Split(
            _held_out(tallies, row_folds(len(tallies.events), seed), first),
            FOLDS,
            f"{FOLDS} random folds of rows.",
            "This flatters: the lists are a fifth as long, so any order scores higher, and the "
            "methods have seen these viewers, often on these very items.",
            unit="lists",
        )
    return Split(
        viewer_folds(tallies, seed=seed, first=first),
        FOLDS,
        f"{FOLDS} folds of viewers, each new to the methods that ranked for them.",
    )


def row_folds(rows: int, seed: int) -> Ints:
    """A fold for each row, at random."""
    folds = np.resize(np.arange(FOLDS, dtype=np.int8), rows)
    np.random.default_rng(seed).shuffle(folds)
    return folds


def deal(ids: pl.Series, seed: int, folds: int = FOLDS) -> Ints:
    """A fold for each id, evenly and at random."""
    dealt = np.empty(len(ids), np.int8)
    dealt[np.argsort(fingerprints(ids, seed), kind="stable")] = np.arange(len(ids)) % folds
    return dealt


def viewer_folds(
    tallies: Tallies, *, seed: int = 0, first: int | None = None, folds: int = FOLDS
) -> Iterator[Fold]:
    """Hold out each group of viewers in turn. The folds' `train` can be split again."""
    viewers, ids = tallies.events.viewer, tallies.log.viewers.ids
    if viewers is None:
        raise ValueError("Folds of viewers need events with viewers.")
    # The extra place at the end is the one that ANONYMOUS indexes.
    active = np.zeros(len(ids) + 1, bool)
    active[viewers] = True
    codes = np.flatnonzero(active[:-1])
    fold_of = np.full(len(active), -1, np.int8)
    fold_of[codes] = deal(ids.gather(codes), seed, folds)
    return _held_out(tallies, fold_of[viewers], first)


def _held_out(tallies: Tallies, fold_of_row: Ints, first: int | None) -> Iterator[Fold]:
    named = tallies.events.viewer != ANONYMOUS
    for fold in range(int(fold_of_row.max(initial=-1)) + 1):
        rows = np.flatnonzero((fold_of_row == fold) & named)
        if len(rows):
            yield Fold(Without(tallies, rows), _listed(tallies, rows, first))


def _listed(tallies: Tallies, rows: Ints, first: int | None) -> Showings:
    events = tallies.events
    if first is None and events.position is None:
        events = replace(events, time=None, round=None, until=None)
    return showings(events[rows], tallies.log.feedback, first=first)


def _by_time(
    tallies: Tallies, start: float | None, first: int | None, *, has_viewers: bool
) -> Split:
    log, events = tallies.log, tallies.events
    if events.time is None or not len(events):
        raise InputError(
            f"--split time cannot divide {log.source}: {log.untimed}. "
            "Name the column with --columns time=NAME, or use --split viewers."
        )
    if start is None:
        start = float(np.quantile(events.time, TRAINING_SHARE, method="higher"))
    later = events.time >= start
    learned = f"Learned from before {format_instant(start)}"
    if later.all() or not later.any():
        raise InputError(
            f"{log.source} has no events {'before' if later.any() else 'from'} "
            f"{format_instant(start)}. Choose another instant with --from."
        )
    train = Tallies(log, just_before(start))
    if has_viewers and events.viewer is not None:
        seen = np.append(_viewers_before(log.events, start), ANONYMOUS)
        test = _listed(tallies, np.flatnonzero(later & ~np.isin(events.viewer, seen)), first)
        return Split(
            iter([Fold(train, test)]), 1, f"{learned}; tested on viewers first seen since."
        )
    daily = events.time.max() - start >= _ENOUGH_DAYS * DAY
    period = np.floor(events.time[later] / (DAY if daily else HOUR)).astype(np.int64)
    test = showings(events[later], log.feedback, owner=period - period.min(), first=first)
    unit = "day" if daily else "hour"
    description = f"{learned}; tested on each later {unit}'s showings."
    return Split(iter([Fold(train, test)]), 1, description, unit=f"{unit}s")


def _viewers_before(events: Events, instant: float) -> Ints:
    """A viewer whose early vote was later replaced has still been seen."""
    if events.viewer is None or events.time is None:
        return np.empty(0, np.int32)
    return np.unique(events.viewer[events.time < instant])
