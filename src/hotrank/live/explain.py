"""Why an item ranks where it does on a board, in the words of `hotrank.explain`."""

from dataclasses import replace

import numpy as np

from hotrank.api.explain import Explainer, Explanation
from hotrank.data.batch import quoted
from hotrank.live.engine import Engine
from hotrank.live.errors import NotFoundError
from hotrank.live.extract import Extract
from hotrank.live.order import Scored
from hotrank.tally.tallies import Tallies


def explain(engine: Engine, item: str, other: str | None) -> Explanation:
    ledger = engine.ledger
    with engine.reading() as scoreboard:
        moment, method = ledger.moment, ledger.method
        if scoreboard:
            sample = scoreboard.sample(np.flatnonzero(ledger.items.visible(slice(None), None)))
            common = scoreboard.common()
    visible = scoreboard.scored(sample, common) if scoreboard else None
    if visible is None:
        visible = engine.rescore(moment, None)
    row = _row(engine, visible, item)
    rank = visible.rank_of(row)
    rival = visible.best(rank - 1 or 2)[-1] if other is None else _row(engine, visible, other)
    # Where the two scores depend on no other item, a log of just those two will do.
    pair = visible.items[[row, rival]] if scoreboard and not scoreboard.has_overall else None
    with engine.lock:
        extract = Extract(ledger, moment, pair)
    log, _ = extract.log()
    if scoreboard:
        log = replace(log, created=np.nan_to_num(log.created))
    tallies = Tallies(log, moment.now, np.flatnonzero(~(log.created > moment.now)))
    found = Explainer(tallies, method).explain(*visible.ids(np.array([row, rival])))
    beside = found.other and replace(found.other, rank=visible.rank_of(rival), of=len(visible))
    advice = found.advice.removeprefix("It leads. ")
    advice = f"It leads. {advice}" if rank == 1 and beside else advice
    return replace(found, rank=rank, of=len(visible), other=beside, advice=advice)


def _row(engine: Engine, visible: Scored, item: str) -> int:
    code = engine.ledger.names["item"].codes.get(item.strip(), 0)
    if len(rows := np.flatnonzero(visible.items == code)):
        return int(rows[0])
    cause = "It is hidden, an answer, or not yet created." if code else "Ids are exact text."
    raise NotFoundError(f"The board {engine.ledger.name!r} ranks no item {quoted(item)}. {cause}")
