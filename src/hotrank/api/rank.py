"""Ranking items, for everyone or within groups."""

from typing import Unpack

import numpy as np

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.inputs import Data, NameList, fit_if_needed
from hotrank.api.ranking import Ranking, kept_headers, ranked_frame
from hotrank.arrays import Ints
from hotrank.engines.opening import OnSpark, for_ranking
from hotrank.errors import Option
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

    `by` ranks within each value of an attribute, `min_votes` leaves out items with fewer events,
    and `keep` carries attributes along ("all" for every one). Without a `method`, one that suits
    the data is chosen, and `notes` says which.

    Under a formula, `data` is streamed and need not fit in memory. It may be a Spark DataFrame.
    """
    inputs.at_least(1, top, "top")
    inputs.at_least(0, min_votes, "min_votes")
    named = catalog.method(method) if method else None
    reading = inputs.reading_for(data, [named], reading)
    with for_ranking(data, named, inputs.instant(now, "now"), reading) as log:
        tallies, notes = inputs.tallies_at(log, now)
        chosen, method_notes = inputs.chosen(named, log)
        chosen = fit_if_needed(chosen, tallies, seed)
        scores = chosen.ranked(tallies)
        rows, left_out = _listed(tallies, min_votes)

    groups = [] if by is None else [inputs.header(log, by, "by")]
    lists = Lists.single(len(rows))
    for header in groups:
        values = log.items.attributes[header].gather(tallies.items[rows])
        codes = values.rank("dense").fill_null(len(rows) + 1).to_numpy()
        order = np.argsort(codes, kind="stable")
        rows, lists = rows[order], Lists.of_runs(codes[order])
    best = scores[rows].top(top, lists)
    places, items = Lists.of_runs(lists.owners(np.sort(best))).places, tallies.items[rows[best]]
    kept = groups + kept_headers(log, keep)
    frame = ranked_frame(log, items, places, scores.score[rows[best]], kept)
    return Ranking.of(frame, items, chosen, tallies, [*notes, *method_notes, *left_out])


def _listed(tallies: Tallies, min_votes: int) -> tuple[Ints, list[str]]:
    """Find the rows that are not hidden and have enough votes, with notes on the others."""
    kept, notes = tallies.log.is_visible(tallies.items), []
    if hidden := np.count_nonzero(~kept):
        notes.append(f"Items left out as hidden: {hidden:,}.")
    if min_votes:
        kept &= (enough := tallies.evaluate("count") >= min_votes)
        notes.append(f"Items left out by {Option('min_votes')}: {np.count_nonzero(~enough):,}.")
    return np.flatnonzero(kept), notes
