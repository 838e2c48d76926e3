"""Guessing whether a table is a log, and which column is the item.

A guess that a header and its cells agree on is used, and shown in the note on how the file was
read. One that rests on either alone is only offered, as a `columns` to paste.
"""

from collections.abc import Iterable

from hotrank.errors import InputError
from hotrank.log.feedback import Feedback
from hotrank.reading.columns.layout import star_columns
from hotrank.reading.columns.roles import Roles
from hotrank.reading.columns.spellings import key, stars
from hotrank.reading.columns.vocabulary import Sense
from hotrank.reading.guess import suitors
from hotrank.reading.guess.draft import Draft
from hotrank.reading.guess.events import guess_events
from hotrank.reading.guess.headerless import lacks_header, names_by_values
from hotrank.reading.guess.survey import Column, survey
from hotrank.reading.guess.totals import guess_totals, has_totals
from hotrank.reading.rows import Batch
from hotrank.wording import listed

_LIST_OF_IDS = r"^[A-Za-z]*\d[\w-]*( [A-Za-z]*\d[\w-]*){2,}$"
_CLOCK = r"(?i)^\d\d?:[\d:]+ ?([ap]m)?$"


def guess_roles(roles: Roles, sample: Batch, feedback: Feedback) -> None:
    """Add to the user's choices whatever else the table needs, or raise with the best guess."""
    columns, naming = survey(sample), roles.naming
    if not (naming.every or naming.chosen) and lacks_header(list(columns.values())):
        _refuse_lists(roles, columns.values())
        names = names_by_values(list(columns.values()), feedback.codes)
        raise InputError(
            f"{roles.source} seems to have no header: it starts with {listed(roles.headers, 6)}. "
            "Those roles are guesses, so check each; _ skips a column."
        ).advising(naming.option(",".join(names)))

    draft = Draft(roles, columns, feedback)
    _demote_misfits(draft)
    _doubt_a_coarse_item(draft)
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


def _refuse_lists(roles: Roles, columns: Iterable[Column]) -> None:
    for number, column in enumerate(columns, 1):
        if column.mostly(_LIST_OF_IDS, 0.5):
            raise InputError(
                f"{roles.source} has no header, and each cell of column {number} seems to list "
                "several ids. Give each a row of its own, or name the columns with "
                f"{roles.naming.option()}."
            )


def _demote_misfits(draft: Draft) -> None:
    """A film's `rating` may be PG and its `star1` an actor, and a sale's `time` just 13:08."""
    for column in draft.free:
        is_stars = stars(key(column.header)) is not None
        if is_stars or draft.is_spelt(column, "mean", "votes", "net", "weight"):
            is_text = len(column.texts) > 2 and not column.is_numeric
            if is_text and (draft.is_spelt(column, "weight") or not column.mostly(r"^\W?\d", 0.3)):
                draft.demote(column)
        elif draft.is_spelt(column, "time") and _is_no_date(draft, column):
            draft.demote(column)


def _is_no_date(draft: Draft, column: Column) -> bool:
    is_wording = column.is_constant and not column.mostly(r"\d")  # a report's "Lifetime"
    fuller = (c for c in suitors.times(draft.free) if len(c.texts) > 10 * len(column.texts))
    is_clock = column.mostly(_CLOCK) and bool(suitors.times(draft.free))
    return is_wording or is_clock or (not column.is_complete and any(fuller))


def _doubt_a_coarse_item(draft: Draft) -> None:
    """An `item` that recurs beside totals, and beside a name that does not, may be a heading."""
    item = draft.named_item
    if item is None or draft.is_given(item) or not item.repeats or draft.holder("action"):
        return
    if any(c.is_within(-1, 10) for c in suitors.ratings(draft.free)) or not has_totals(draft):
        return
    if names := _own_names(draft, item):
        finer = next((c for c in draft.free if suitors.standing(c) == suitors.BARE_ID), names[0])
        draft.give("item", finer, f"the item may be {finer.header!r} or {item.header!r}")


def _own_names(draft: Draft, coarse: Column) -> list[Column]:
    """Titles that most rows have to themselves, where another column has far fewer values."""
    ranks = (suitors.THING_NAME, suitors.BARE_NAME)
    names = (column for column in draft.free if suitors.standing(column) in ranks)
    return [c for c in names if c.distinct > max(5 * coarse.distinct, len(c.texts) / 2)]


def _is_log(draft: Draft) -> bool:
    """Whether a row is an event, and not an item."""
    if draft.was_told("action", "rating", "weight", "viewer"):
        return True
    if draft.was_told("net", "mean", "votes") or star_columns(draft.roles):
        return False
    free, action = draft.free, draft.holder("action")
    if (action and suitors.holds_actions(action, draft.feedback.codes)) or not has_totals(draft):
        return True
    items = [item] if (item := draft.named_item) else suitors.items(free)
    if _has_reviews(draft, items):
        return True
    # Posts have a forum's id and an author, but events have no titles of their own.
    if not (items and items[0].repeats) or (not item and _own_names(draft, items[0])):
        return False
    # Items that recur with totals beside them are snapshots, unless something marks an event.
    is_weighed = suitors.weights(free) and not (suitors.votes(free) or draft.counted)
    return _has_events(draft, items[0]) or bool(
        is_weighed and suitors.standing(items[0]) != suitors.MAKER
    )


def _has_events(draft: Draft, item: Column) -> bool:
    """Whether a column says who did something to an item, what they did, or on what occasion."""
    free = draft.free
    marks = [*suitors.viewers(free), *suitors.actions(free, draft.feedback.codes)]
    marks += [*suitors.occasions(free), *filter(None, map(draft.holder, ("viewer", "action")))]
    return any(column.varies_within(item) for column in marks)


def _has_reviews(draft: Draft, items: list[Column]) -> bool:
    """Whether each row has one person's rating, whatever totals stand beside it."""
    free = draft.free
    ratings = [column for column in suitors.ratings(free) if not column.says(Sense.MEAN)]
    if items and items[0].repeats:
        personal = (c for c in ratings if c.says(Sense.PERSON) or suitors.viewers(free))
        if any(c.is_within(-1, 10) and c.varies_within(items[0]) for c in personal):
            return True
    if not ratings or any(column is not ratings[0] for column in suitors.votes(free)):
        return False
    top = 5 if ratings[0].says(Sense.NET) else 10
    coarsest = suitors.OTHER_NAME if suitors.viewers(free) else suitors.THING_NAME
    things = (column for column in items if (suitors.standing(column) or 0) <= coarsest)
    has_repeats = draft.holder("viewer") is not None or any(column.repeats for column in things)
    return has_repeats and ratings[0].has_step(0.5) and ratings[0].is_within(-1, top)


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
    is_weighed = of_log and suitors.weights(free)
    makers = [c for c in found if c.repeats and suitors.standing(c) == suitors.MAKER]
    unfit = [column for column in makers if not (is_weighed or _has_events(draft, column))]
    found, apt = ([c for c in each if c not in unfit] for each in (found, apt))
    if not (item := next(iter(apt or found), None)):
        return _item_by_values(draft, of_log=of_log)
    if item is spelt:
        return draft.keep(item)
    rank = suitors.standing(item)
    rivals = [c for c in apt if c is not item and suitors.standing(c) == rank == suitors.OTHER_ID]
    rivals += [spelt] if spelt and rank in (suitors.OTHER_ID, suitors.MAKER, suitors.LINK) else []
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
    texts = [c for c in free if not (c.is_numeric or c.is_time or c.says(Sense.PERSON))]
    if not (found := [*unknown, *texts] or free):
        draft.roles.take_id()  # raises

    def doubts(c: Column) -> tuple[int, ...]:
        is_other = c not in unknown, c.says(Sense.OCCASION), not c.says(Sense.MAKER)
        return c.is_numeric, c.repeats != of_log, not c.says(Sense.THING), *is_other, -c.distinct

    item = min(found, key=doubts)
    is_alone = [c for c in unknown if not c.is_numeric and c.repeats == item.repeats] == [item]
    # Any text at all reads as one column, so a table must have more.
    is_sure = is_alone and len(free) > 1 and not item.says(Sense.OCCASION, Sense.VOTE)
    return draft.give("item", item, None if is_sure else "no header names the item")
