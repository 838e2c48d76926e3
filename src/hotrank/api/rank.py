"""Ranking items, for everyone or within groups."""

from typing import NamedTuple, Unpack

import numpy as np
import polars as pl

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.groups import EventGroups, look_alike_note
from hotrank.api.inputs import Data, NameList, fit_if_needed
from hotrank.api.ranking import Ranking, kept_headers, ranked_frame
from hotrank.arrays import Floats, Ints
from hotrank.engines.opening import OnSpark, for_ranking
from hotrank.errors import Option
from hotrank.log.log import Log
from hotrank.methods.base import Method, Scores
from hotrank.metrics.lists import Lists
from hotrank.options import Instant, ReadOptions
from hotrank.tally.tallies import Tallies


def rank(
    data: Data | OnSpark,
    method: catalog.MethodLike | None = None,
    *,
    top: int | None = None,
    now: Instant | None = None,
    by: str | None = None,
    min_votes: int = 0,
    keep: NameList = (),
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Ranking:
    """Rank every item, or the `top` few, as of `now`.

    `by` gives a list for each value of a column; if that describes events or viewers, each list
    counts only its own events. `min_votes` leaves out items with fewer events, and `keep` carries
    attributes along ("all" for every one). Without a `method`, one that suits the data is chosen,
    and `notes` says which.

    Under a formula, `data` is streamed and need not fit in memory. It may be a Spark DataFrame.
    """
    inputs.at_least(1, top, "top")
    inputs.at_least(0, min_votes, "min_votes")
    named = catalog.method(method) if method else None
    reading = inputs.reading_for(data, [named], reading)
    with for_ranking(data, named, inputs.instant(now, "now"), reading, by) as log:
        tallies, notes = inputs.tallies_at(log, now)
        chosen, method_notes = inputs.chosen(named, log)
        chosen = fit_if_needed(chosen, tallies, seed)
        if segment := by and EventGroups.of(log, by):
            entries = _by_events(chosen, tallies, segment)
        else:
            entries = _by_items(chosen, tallies, by, counted=min_votes > 0)

    rows, left_out = _listed(entries, log, min_votes)
    lists = Lists.single(len(rows))
    if entries.groups is not None:
        codes = entries.groups.gather(rows).rank("dense").fill_null(len(rows) + 1).to_numpy()
        order = np.argsort(codes, kind="stable")
        rows, lists = rows[order], Lists.of_runs(codes[order])
        left_out += look_alike_note(entries.groups)
    best = entries.scores[rows].top(top, lists)
    places, shown = Lists.of_runs(lists.owners(np.sort(best))).places, rows[best]
    items, kept = entries.items[shown], kept_headers(log, keep)
    groups = None if entries.groups is None else entries.groups.gather(shown)
    frame = ranked_frame(log, items, places, entries.scores.score[shown], kept, groups)
    notes += [*method_notes, *left_out, *inputs.tie_note(entries.scores.key[rows], chosen, log)]
    return Ranking.of(frame, items, chosen, tallies, notes)


class _Entries(NamedTuple):
    """Every item of every list, before any is left out."""

    items: Ints
    scores: Scores
    votes: Floats
    groups: pl.Series | None


def _by_items(method: Method, tallies: Tallies, by: str | None, *, counted: bool) -> _Entries:
    log, votes = tallies.log, tallies.evaluate("count") if counted else np.zeros(len(tallies))
    groups = (
        None
        if by is None
        else log.items.attributes[inputs.header(log, by, "by")].gather(tallies.items)
    )
    return _Entries(tallies.items, method.ranked(tallies), votes, groups)


def _by_events(method: Method, tallies: Tallies, groups: EventGroups) -> _Entries:
    """Rank each group's items by that group's events, as if there were no others."""
    parts = [(each, method.ranked(each)) for each in groups.tallies(tallies)]
    return _Entries(
        np.concatenate([each.items for each, _ in parts]),
        Scores.concat([scores for _, scores in parts]),
        np.concatenate([each.evaluate("count") for each, _ in parts]),
        groups.values.gather(np.repeat(np.arange(len(parts)), [len(each) for each, _ in parts])),
    )


def _listed(entries: _Entries, log: Log, min_votes: int) -> tuple[Ints, list[str]]:
    """Find the entries that are not hidden and have enough votes, with notes on the others."""
    kept, notes = log.is_visible(entries.items), []
    if hidden := np.count_nonzero(~kept):
        notes.append(f"Items left out as hidden: {hidden:,}.")
    if min_votes:
        kept &= (enough := entries.votes >= min_votes)
        notes.append(f"Items left out by {Option('min_votes')}: {np.count_nonzero(~enough):,}.")
    return np.flatnonzero(kept), notes
