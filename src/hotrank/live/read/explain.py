"""Explaining an item's rank on a board, as `hotrank.explain` does for a log."""

from dataclasses import replace

import numpy as np

from hotrank.api.explain import Explainer, Explanation
from hotrank.live.errors import NotFoundError
from hotrank.live.state.engine import Engine
from hotrank.live.state.order import Scored
from hotrank.live.state.snapshot import BoardSnapshot, tallies_of_existing
from hotrank.wording import quoted


def explain(engine: Engine, item: str, other: str | None) -> Explanation:
    state = engine.state
    with engine.reading() as live:
        moment, method = state.moment, state.method
        if live:
            inputs, common = live.inputs_of(np.flatnonzero(state.items.visible())), live.common()
    visible = live.scored(inputs, common) if live else engine.rescore(moment)
    row = _row(engine, visible, item)
    rank = visible.rank_of(row)
    rival = visible.best(rank - 1 or 2)[-1] if other is None else _row(engine, visible, other)
    # Where the two scores depend on no other item, a log of just those two will do.
    pair = visible.items[[row, rival]] if live and not live.has_overall else None
    with engine.lock:
        snapshot = BoardSnapshot(state, moment, pair)
    log, *_ = snapshot.log()
    if live:
        log = replace(log, created=np.nan_to_num(log.created))
    tallies = tallies_of_existing(log, moment.now)
    found = Explainer(tallies, method).explain(*visible.ids(np.array([row, rival])))
    beside = found.other and replace(found.other, rank=visible.rank_of(rival), of=len(visible))
    advice = found.advice.removeprefix("It leads. ")
    advice = f"It leads. {advice}" if rank == 1 and beside else advice
    return replace(found, rank=rank, of=len(visible), other=beside, advice=advice)


def _row(engine: Engine, visible: Scored, item: str) -> int:
    code = engine.state.names["item"].codes.get(item.strip(), 0)
    if len(rows := np.flatnonzero(visible.items == code)):
        return int(rows[0])
    cause = "It is hidden, an answer, or not yet created." if code else "Ids are exact text."
    raise NotFoundError(f"The board {engine.state.name!r} ranks no item {quoted(item)}. {cause}")
