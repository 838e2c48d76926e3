"""Items with a parent become answers to it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hotrank.arrays import Ints, Mask
from hotrank.errors import InputError
from hotrank.log.events import Events
from hotrank.log.feedback import BARE_ROW
from hotrank.log.ids import positions
from hotrank.log.log import Log
from hotrank.wording import counted, quoted

# What databases write for "no parent".
_NO_PARENT = ["0", "-1", "NULL", "null", "\\N", "NA"]


@dataclass(frozen=True, eq=False)
class Threads:
    """For each item: whether it heads a thread, and its thread's code among those that do."""

    is_top: Mask
    thread: Ints

    @classmethod
    def of(cls, log: Log, parents: pl.Series) -> Self:
        root = _roots(log, parents)
        is_top = root == np.arange(len(root))
        return cls(is_top, (np.cumsum(is_top, dtype=np.int32) - 1)[root])

    def divide(self, events: Events) -> tuple[Events, Events]:
        """The events on threads' heads and those on their answers, both credited to the thread."""
        credited, on_top = replace(events, item=self.thread[events.item]), self.is_top[events.item]
        return credited[on_top], credited[~on_top]


def fold_answers(log: Log, threads: Threads) -> Log:
    """Take the items that have a parent out of the catalog, and credit them to their thread."""
    is_top = threads.is_top
    events, answer_votes = threads.divide(log.events)
    posted = log.created[~is_top]
    answers = Events(
        item=threads.thread[~is_top],
        action=np.full(len(posted), log.feedback.codes[BARE_ROW.name], np.uint8),
        time=None if np.isnan(posted).any() else posted,
    )
    items = replace(
        log.items, ids=log.items.ids.filter(is_top), attributes=log.items.attributes.filter(is_top)
    )
    note = f"{counted(len(answers), 'item')} with a parent counted as answers, and not ranked."
    return replace(
        log,
        events=events,
        items=items,
        created=log.created[is_top],
        answers=answers,
        answer_votes=answer_votes,
        totals={name: total[is_top] for name, total in log.totals.items()},
        notes=(*log.notes, note),
    )


def _roots(log: Log, parents: pl.Series) -> Ints:
    """The code of the item at the top of each item's thread."""
    ids = log.items.ids
    parent = positions(parents, ids)
    orphans = (parent < 0) & ~parents.is_in(_NO_PARENT).fill_null(True).to_numpy()
    if orphans.any():
        orphan = int(orphans.argmax())
        raise InputError(
            f"Item {quoted(ids[orphan])} has the parent {quoted(parents[orphan])}, which is not an "
            "item. Add it, or skip the column with _=HEADER in --item-columns or --columns."
        )
    own = np.arange(len(ids))
    parent = root = np.where(parent < 0, own, parent)
    for _ in range(len(ids).bit_length()):  # each turn doubles the distance climbed
        root = root[root]
    if (looped := parent[root] != root).any():
        raise InputError(
            f"The parents of item {quoted(ids[int(looped.argmax())])} go round in a circle. "
            "Leave the parent of a thread's first post blank."
        )
    return root
