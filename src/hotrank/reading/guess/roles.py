"""Guessing whether a table is a log, and which column is the item.

A guess that a header and its cells agree on is used, and shown in the note on how the file was
read. One that rests on either alone is only offered, as a `columns` to paste.
"""

from hotrank.errors import InputError
from hotrank.log.feedback import Feedback
from hotrank.reading.columns.layout import star_columns
from hotrank.reading.columns.roles import Roles
from hotrank.reading.columns.vocabulary import Sense
from hotrank.reading.guess import suitors
from hotrank.reading.guess.draft import Draft
from hotrank.reading.guess.events import guess_events
from hotrank.reading.guess.headerless import lacks_header, names_by_values
from hotrank.reading.guess.survey import Column, survey
from hotrank.reading.guess.totals import guess_totals, has_totals
from hotrank.reading.rows import Batch
from hotrank.wording import listed

_CLOCK = r"(?i)^\d\d?:[\d:]+ ?([ap]m)?$"


def guess_roles(roles: Roles, sample: Batch, feedback: Feedback) -> None:
    """Add to the user's choices whatever else the table needs, or raise with the best guess."""
    columns, naming = survey(sample), roles.naming
    if not (naming.every or naming.chosen) and lacks_header(list(columns.values())):
        names = names_by_values(list(columns.values()), feedback.codes)
        raise InputError(
            f"{roles.source} seems to have no header: it starts with {listed(roles.headers, 6)}. "
            "Those roles are guesses, so check each; _ skips a column."
        ).advising(naming.option(",".join(names)))
    draft = Draft(roles, columns, feedback)
    _demote_misfits(draft)
    if _is_log(draft):
        guess_events(draft, _item(draft, of_log=True))
    else:
        _item(draft, of_log=False)
        guess_totals(draft)
    if draft.doubts:
        raise InputError(
            f"{roles.source}: {'; '.join(draft.doubts)}. That is a guess, so check it: the "
            f"columns are {listed(roles.headers, 30)}."
        ).advising(naming.adding(draft.guesses))


def guess_id(roles: Roles, sample: Batch) -> None:
    """Choose the id column of a table of items, if none is spelt as one."""
    if not roles.find("item", roles.naming.id_words):
        found = suitors.items(c for c in survey(sample).values() if c.header in roles.keys)
        if unique := [column for column in found if not column.repeats]:
            roles.choose("item", unique[0].header)


def _demote_misfits(draft: Draft) -> None:
    """A film's `rating` may be PG, a parcel's `weight` heavy, and a sale's `time` just 13:08."""
    for column in draft.free:
        if draft.is_spelt(column, "mean", "votes", "net", "weight"):
            is_text = len(column.texts) > 2 and not column.is_numeric
            if is_text and (draft.is_spelt(column, "weight") or not column.mostly(r"^\W?\d", 0.3)):
                draft.demote(column)
        elif draft.is_spelt(column, "time") and column.mostly(_CLOCK) and suitors.times(draft.free):
            draft.demote(column)


def _is_log(draft: Draft) -> bool:
    """Whether a row is an event, and not an item."""
    if draft.was_told("action", "rating", "weight", "viewer"):
        return True
    if draft.was_told("net", "mean", "votes") or star_columns(draft.roles):
        return False
    free, known, action = draft.free, draft.feedback.codes, draft.holder("action")
    if (action and suitors.holds_actions(action, known)) or not has_totals(draft):
        return True
    items = [item] if (item := draft.named_item) else suitors.items(free)
    if _has_reviews(draft, items):
        return True
    if not (items and items[0].repeats):
        return False
    # Items that recur with totals beside them are snapshots, unless something marks an event.
    is_ordered = any(c.says(Sense.OCCASION) and c.says(Sense.ID) for c in free)
    is_weighed = suitors.weights(free) and not (suitors.votes(free) or draft.counted)
    return bool(
        action or suitors.viewers(free) or suitors.actions(free, known) or is_ordered or is_weighed
    )


def _has_reviews(draft: Draft, items: list[Column]) -> bool:
    """Whether each row has one person's rating, in which case any totals are of that review."""
    free = draft.free
    rating = next(iter(suitors.ratings(free)), None)
    if rating is None or rating.says(Sense.MEAN) or not rating.has_step(0.5):
        return False
    if not rating.is_within(-1, 5 if rating.says(Sense.NET) else 10):
        return False
    if any(column is not rating for column in suitors.votes(free)):
        return bool(items and items[0].repeats and suitors.viewers(free))
    things = (c for c in items if (suitors.standing(c) or 0) <= suitors.THING_NAME)
    return draft.holder("viewer") is not None or any(column.repeats for column in things)


def _item(draft: Draft, *, of_log: bool) -> Column:
    """Choose the item: in a log a column that repeats, and elsewhere one that does not."""
    spelt, free = draft.holder("item"), draft.free
    if spelt and (draft.named_item or spelt.repeats or not of_log):
        return draft.keep(spelt)
    found = suitors.items(free)
    apt = [c for c in found if c.repeats == of_log and c.distinct > 1]
    if of_log and spelt and not apt:  # a short log, in which few items have recurred yet
        apt = [c for c in found if 1 < c.distinct < len(c.texts)]
    # Many films share a studio, in a table that has a row for each film.
    if of_log and not (suitors.viewers(free) or suitors.weights(free) or draft.holder("action")):
        apt = [column for column in apt if suitors.standing(column) != suitors.MAKER]
    if not (item := next(iter(apt or found), None)):
        return _item_by_values(draft, of_log=of_log)
    if item is spelt:
        return draft.keep(item)
    rank = suitors.standing(item)
    rivals = [c for c in apt if c is not item and suitors.standing(c) == rank == suitors.OTHER_ID]
    rivals += [spelt] if spelt and rank != suitors.THING_ID else []
    doubt = (
        f"the item may be {item.header!r} or {rivals[0].header!r}" if of_log and rivals else None
    )
    return draft.give("item", item, doubt)


def _item_by_values(draft: Draft, *, of_log: bool) -> Column:
    """With no header to go by, the item is the text that tells most rows apart."""
    others = (Sense.PERSON, Sense.TIME, Sense.ACTION, Sense.RATING, Sense.DETAIL)
    free = [column for column in draft.free if len(column.texts) and not column.is_prose]
    unknown = [c for c in free if not (c.says(*others) or c.is_time)]
    unknown = [c for c in unknown if c.has_step(1) or not c.is_numeric]
    if not (found := unknown or free):
        draft.roles.take_id()  # raises
    item = min(
        found,
        key=lambda c: (c.is_numeric, c.repeats != of_log, c.says(Sense.OCCASION), -c.distinct),
    )
    is_alone = [column for column in unknown if not column.is_numeric] == [item]
    is_sure = is_alone and not item.says(Sense.OCCASION, Sense.VOTE)
    return draft.give("item", item, None if is_sure else "no header names the item")
