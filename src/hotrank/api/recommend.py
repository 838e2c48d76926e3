"""Ranking items for each viewer."""

from typing import Unpack

import numpy as np

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.inputs import Data, Names
from hotrank.api.rank import Ranking, kept_headers, newer_first, ranked_frame, ready, titles_of
from hotrank.data.events import Pairs
from hotrank.data.options import Instant, ReadOptions, Source
from hotrank.data.reading import read
from hotrank.errors import InputError
from hotrank.metrics.lists import Lists
from hotrank.tally.tallies import Tallies


def recommend(
    data: Data,
    method: catalog.MethodLike | None = None,
    *,
    candidates: Source | None = None,
    top: int | None = 10,
    now: Instant | None = None,
    keep: Names = (),
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Ranking:
    """Rank each viewer's `candidates`, a table of `viewer` and `item`. `top=None` keeps all."""
    inputs.at_least(1, top, "--top")
    log = read(data, candidates=candidates, **reading)
    if log.candidates is None:
        raise InputError("Give --candidates.")
    existing, notes = inputs.tallies_at(log, now)
    tallies = Tallies(log, existing.now)
    chosen, method_notes = inputs.chosen(method, log)
    chosen = ready(chosen, tallies, seed)
    born = np.isin(log.candidates.item, existing.items)
    pairs = Pairs(log.candidates.viewer[born], log.candidates.item[born])
    scores, lists = chosen.pair_scores(tallies, pairs), Lists.of_runs(pairs.viewer)
    best = lists.top(scores.key, top or len(pairs), newer_first(chosen, tallies, pairs.item))
    places = Lists.of_runs(pairs.viewer[best]).places
    frame = ranked_frame(log, pairs.item[best], places, scores[best], kept_headers(log, keep))
    frame.insert_column(0, log.viewers.ids.gather(pairs.viewer[best]).alias("viewer"))
    all_notes = (*log.notes, *notes, *method_notes)
    return Ranking(frame, chosen, tallies.now, all_notes, titles_of(log, pairs.item[best]))
