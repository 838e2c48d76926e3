"""Guessing a log's viewer, time, feedback and weight."""

from collections.abc import Iterable

from hotrank.log.feedback import FAMILIAR_ACTIONS
from hotrank.reading.columns.spellings import bare
from hotrank.reading.columns.vocabulary import Sense
from hotrank.reading.guess import suitors
from hotrank.reading.guess.draft import Draft
from hotrank.reading.guess.survey import Column

# With this many rows that repeat an item, a column that never differs within one describes it.
_TELLING_REPEATS = 20
_HOUSEHOLD = 8
_NARROW = 6
_FLAGS = {("click",), ("like",), ("dislike",)}
_SALES = ("purchase", "buy", "cart", "addtocart", "add_to_cart")
_OTHER_ROLES = ("viewer", "time", "created", "position", "round")
_OR_SKIP = "(if not, give it the role _)"


def guess_events(draft: Draft, item: Column) -> None:
    if not draft.holder("viewer"):
        draft.fill("viewer", [c for c in suitors.viewers(draft.free) if c.varies_within(item)])
    if not draft.holder("time"):
        draft.fill(
            "time", [c for c in suitors.times(draft.free) if not draft.is_spelt(c, "created")]
        )
    # A `vote` of 1 or -1 needs no words. With 0 as well, that may be a vote withdrawn.
    vote = draft.holder("action")
    if (
        vote
        and not draft.is_given(vote)
        and set(vote.texts) == {"1", "-1"} - draft.feedback.declared
    ):
        draft.give("rating", vote)
    has_flags = any(c.is_within(-1, 1) or draft.is_given(c) for c in draft.counted.values())
    feedback = (
        has_flags or draft.holder("action") or draft.holder("rating") or _feedback(draft, item)
    )
    if not (draft.holder("action") or draft.holder("rating")):
        feedback = _familiar_flags(draft, item, beside_others=bool(feedback)) or feedback
    for column in draft.counted.values() if draft.holder("rating") else ():
        if not (column.is_within(0, 1) or draft.is_given(column)):
            draft.demote(column)  # the likes that a review has had
    if not (_weight(draft, item) or feedback):
        _doubt_the_rest(draft, item)
        viewer = draft.holder("viewer")
        if viewer and not draft.is_given(viewer) and _is_household(viewer, item):
            draft.demote(viewer)


def _familiar_flags(draft: Draft, item: Column, *, beside_others: bool) -> bool:
    """Take 0/1 columns such as `purchase` or `is_shared` for those actions.

    Alone, only a sale will do: in a history of plays, a row with `downloaded` 0 is still a play.
    """
    is_alone_enough = not suitors.weights(draft.free)
    names = [
        action.name
        for action in FAMILIAR_ACTIONS
        if action.grade > 0 and (beside_others or (is_alone_enough and action.name in _SALES))
    ]
    spelt = {bare(name) + ending: name for name in names for ending in ("", "d", "ed")}
    named = {c: spelt.get(bare(c.header).removeprefix("is")) for c in draft.free}
    flags = (c for c in named if named[c] and c.is_flag and c.numbers.is_between(0, 1).all())
    return bool([draft.give(named[c] or "", c) for c in _of_events(flags, item)])


def _is_household(viewer: Column, item: Column) -> bool:
    """In a few people's own history, what they came back to is all that there is to count."""
    return viewer.is_constant or 0 < viewer.distinct <= min(_HOUSEHOLD, item.distinct / _HOUSEHOLD)


def _of_events(columns: Iterable[Column], item: Column) -> list[Column]:
    """Leave out the columns that describe the item, where the sample is enough to tell."""
    is_telling = len(item.texts) - item.distinct >= _TELLING_REPEATS
    return [column for column in columns if not is_telling or column.varies_within(item)]


def _feedback(draft: Draft, item: Column) -> Column | None:
    known = draft.feedback.codes
    actions = _of_events(suitors.actions(draft.free, known), item)
    if actions and suitors.holds_actions(actions[0], known):
        return draft.give("action", actions[0])
    # `is_click` and `is_like` are the flags that `click` and `like` would be.
    flags = {c.words[0]: c for c in draft.free if c.words in _FLAGS and c.is_flag}
    if len(flags) > 1 or "click" in flags:
        for action, column in flags.items():
            draft.give(action, column)
        return next(iter(flags.values()))
    if not (ratings := _of_events(suitors.ratings(draft.free), item)):
        return draft.fill("action", actions)
    # A mean that differs from row to row is of something else, such as a review's helpfulness.
    first, *others = sorted(ratings, key=lambda c: c.says(Sense.MEAN) and item.repeats)
    rivals = [c for c in others if len(c.words) == len(first.words) and c.says(Sense.RATING)]
    rivals = [] if suitors.is_overall(first) else [c for c in rivals if not c.is_within(0, 1)]
    doubt = f"the rating may be {first.header!r} or {rivals[0].header!r}" if rivals else None
    return draft.give("rating", first, doubt)


def _weight(draft: Draft, item: Column) -> Column | None:
    spelt = draft.holder("weight")
    if draft.is_given(spelt):
        return spelt
    # A review's `count` of anything is not how many reviews it is.
    found = [] if draft.holder("rating") else suitors.weights(draft.free)
    # Beside actions, `views` are the item's own total; and so is any audience that never differs.
    found = [
        c
        for c in found
        if c.says(Sense.QUANTITY) or not (c.says(Sense.AUDIENCE) and draft.holder("action"))
    ]
    found = [c for c in found if not c.says_many(Sense.AUDIENCE) or _of_events([c], item)]
    if spelt and spelt.words == ("weight",) and (found or not _of_events([spelt], item)):
        draft.demote(spelt)  # the item's own, in kilograms
    return draft.fill("weight", [c for c in found if c not in draft.counted.values()])


def _doubt_the_rest(draft: Draft, item: Column) -> None:
    """Every row will count as one approval, unless some column may say otherwise."""
    rest = _of_events((c for c in draft.free if not draft.is_spelt(c, *_OTHER_ROLES)), item)
    numbers, is_log = suitors.unexplained(rest), item.distinct < len(item.texts)
    # An order, or a wide table, has many other things to count and to say yes or no to.
    is_busy = suitors.occasions(draft.free) or len(draft.roles.headers) > _NARROW
    numbers = [column for column in numbers if not (is_busy and column.is_flag)]
    marks = [c for c in numbers if c.numbers.is_between(-1, 10).all()]
    # Where no item repeats, small whole numbers are as likely to be counts.
    marks = [column for column in marks if is_log or not column.has_step(1)]
    counts = [] if is_busy and item.repeats else [c for c in numbers if c.has_step(1)]
    if marks:
        draft.give("rating", marks[0], f"{marks[0].header!r} may hold ratings {_OR_SKIP}")
    elif counts:
        largest = max(counts, key=lambda column: float(column.numbers.sum()))
        doubt = f"{largest.header!r} may count approvals {_OR_SKIP}"
        draft.give("weight" if item.repeats else "net", largest, doubt)
