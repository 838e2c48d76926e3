"""Guessing which columns of a table of items say how each has fared."""

from hotrank.log.feedback import COMMENT
from hotrank.reading.columns.layout import has_means, star_columns
from hotrank.reading.columns.vocabulary import Sense, senses_of
from hotrank.reading.guess import suitors
from hotrank.reading.guess.draft import Draft
from hotrank.reading.guess.survey import Column


def has_totals(draft: Draft) -> bool:
    """Whether some column could say how an item has fared in all."""
    free = draft.free
    counts = [*draft.counted.values(), *suitors.votes(free), *suitors.sides(free, Sense.UP)]
    counts += suitors.nets(free)
    is_counted = any(not column.is_within(-1, 1) for column in counts)
    return is_counted or has_means(draft.roles) or bool(suitors.audiences(free))


def guess_totals(draft: Draft) -> None:
    """Give roles to the best evidence that the table has: means, votes, points or an audience."""
    if not (star_columns(draft.roles) or draft.was_told("net")):
        is_told = any(map(draft.is_given, draft.counted.values()))
        is_averaged = not is_told and _means(draft)
        if not (is_averaged or _sides(draft) or is_told):
            free = draft.free
            draft.fill("net", suitors.nets(free) or suitors.audiences(free) or suitors.votes(free))
    for column in draft.free:
        # A talk's `event` and a post's `user` describe the item.
        if draft.is_spelt(column, "action", "viewer", "rating"):
            draft.demote(column)
    if not (draft.holder("created") or draft.holder("time")):
        dated = suitors.times(draft.free, Sense.PUBLISHED)
        draft.fill("created", [column for column in dated if column.says(Sense.TIME)])


def _grades(draft: Draft) -> list[float]:
    return [draft.feedback[name].grade for name in draft.counted if name != COMMENT.name]


def _sides(draft: Draft) -> bool:
    """Find approvals and disapprovals, and say whether the table has either."""
    ups, downs = (suitors.sides(draft.free, side) for side in (Sense.UP, Sense.DOWN))
    grades = _grades(draft)
    # Points take disapprovals into account, which approvals alone do not.
    if ups and max(grades, default=0) <= 0 and (downs or not suitors.nets(draft.free)):
        draft.give("ups", ups[0])
    if downs and min(grades, default=0) >= 0 and downs[0] in draft.free:
        draft.give("downs", downs[0])
    return any(_grades(draft))


def _means(draft: Draft) -> bool:
    """Pair a mean with its number of ratings or, failing that, with the size of its audience."""
    mean = _mean(draft)
    if mean is None:
        return False
    others = [column for column in draft.free if column is not mean]
    counts = suitors.votes(others) or [c for c in others if draft.is_spelt(c, "votes")]
    is_points = mean.says(Sense.NET) and mean.has_step(1) and not mean.says(Sense.MEAN, Sense.VOTE)
    if not (counts or is_points or any(_grades(draft))):
        counts = [column for column in suitors.audiences(others) if column.is_count]
    # `imdb_score` goes with `imdb_votes`.
    counts.sort(key=lambda c: not any(w in mean.words and not senses_of(w) for w in c.words))
    votes = draft.holder("votes") if draft.was_told("votes") else next(iter(counts), None)
    if votes is not None:
        draft.give("mean", mean)
        draft.give("votes", votes)
    return votes is not None


def _mean(draft: Draft) -> Column | None:
    if draft.was_told("mean"):
        return draft.holder("mean")
    # Whole numbers may be a hotel's stars or a post's score, so fractions come first.
    found = sorted(suitors.ratings(draft.free), key=lambda column: column.has_step(1))
    if graded := [c for c in found if not c.is_flag]:
        return graded[0]
    # A repository's `stars` run into thousands.
    spelt = draft.holder("mean")
    return None if spelt and spelt.says_many(Sense.RATING) and spelt.is_count else spelt
