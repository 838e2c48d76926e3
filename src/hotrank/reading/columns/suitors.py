"""The columns that could play each role, the likeliest first."""

from collections.abc import Collection, Iterable

from hotrank.reading.columns.survey import Column
from hotrank.reading.columns.vocabulary import Sense, precedence

# How well a header names an item, from best to worst.
THING_ID, BARE_ID, OTHER_ID, THING_NAME, BARE_NAME, OTHER_NAME, LINK, MAKER = range(8)
_CODES = {"sku", "asin", "isbn", "upc", "ean", "tconst"}
_NO_MEASURE = (Sense.DETAIL, Sense.TIME, Sense.LINK)


def standing(column: Column) -> int | None:
    """How well a column would do as the item; None if it would not."""
    subject, is_id = column.subject, column.says(Sense.ID) or not _CODES.isdisjoint(column.words)
    if not column.words or 2 * len(column.texts) < len(column.sample) or column.is_prose:
        return None
    if subject is None:
        return BARE_ID if is_id else BARE_NAME if column.says(Sense.NAME) else LINK
    is_amount = column.is_numeric and (
        column.says_many(Sense.THING, Sense.MAKER) or not column.has_step(1)
    )
    if is_amount or (column.words[0] in ("num", "number", "no") and not subject & {Sense.THING}):
        return None
    if Sense.THING in subject:
        return THING_ID if is_id else LINK if column.says(Sense.LINK) else THING_NAME
    if Sense.MAKER in subject:
        return MAKER
    if subject:
        return None
    return OTHER_ID if is_id else OTHER_NAME if column.says(Sense.NAME) else None


def items(columns: Iterable[Column]) -> list[Column]:
    ranked = [(rank, c) for c in columns if (rank := standing(c)) is not None]
    # An id that never changes, such as a shop's own, tells no items apart.
    return [
        c
        for _, c in sorted(
            ranked, key=lambda p: (p[1].distinct == 1, not p[1].is_complete, p[0], -p[1].distinct)
        )
    ]


def viewers(columns: Iterable[Column]) -> list[Column]:
    people = (c for c in columns if c.subject and c.subject & {Sense.PERSON, Sense.AUTHOR})
    named = [
        c
        for c in people
        if c.distinct > 1
        and not (c.is_numeric and not c.says(Sense.ID) and c.says_many(Sense.PERSON, Sense.AUTHOR))
    ]
    # The kind of a device is no more a person than its owner's age is.
    named = [c for c in named if "device" not in c.words or c.says(Sense.ID)]
    return sorted(named, key=lambda c: (precedence(c.header, Sense.PERSON), not c.says(Sense.ID)))


def ratings(columns: Iterable[Column]) -> list[Column]:
    """Columns of single ratings, or of their means."""

    def fits(c: Column) -> bool:
        is_average = c.says(Sense.MEAN) and (len(c.words) == 1 or c.says(Sense.VOTE))
        is_verdict = c.says(Sense.VOTE, Sense.UP, Sense.NET) and not c.says_many(
            Sense.VOTE, Sense.UP
        )
        if c.says(Sense.ID, Sense.COUNT) and not (c.says(Sense.RATING) and not c.has_step(1)):
            return False
        is_named = c.says(Sense.RATING) or is_average or is_verdict
        if not is_named or (c.says(*_NO_MEASURE) and not c.says(Sense.RATING)) or _is_rank(c):
            return False
        is_many = c.says_many(Sense.RATING) and c.has_step(1)
        return c.is_within(-1, 10) or (
            c.is_within(0, 100) and not is_many and not c.says(Sense.UP, Sense.VOTE)
        )

    def doubts(c: Column) -> tuple[bool, ...]:
        is_whole_story = c.says(Sense.MEAN) or "overall" in c.words
        return (
            c.distinct == 1,
            c.is_within(0, 1),
            not is_whole_story,
            c.says(Sense.DETAIL),
            not c.says(Sense.RATING),
        )

    return sorted(filter(fits, columns), key=lambda c: (doubts(c), len(c.words)))


def votes(columns: Iterable[Column]) -> list[Column]:
    """Columns that say how many ratings a mean is made of."""

    def fits(c: Column) -> bool:
        is_named = c.says_many(Sense.VOTE, Sense.RATING) or not {
            "rated",
            "scored",
            "voted",
        }.isdisjoint(c.words)
        return (
            is_named
            and not c.says(Sense.MEAN, Sense.UP, Sense.DOWN, *_NO_MEASURE)
            and "id" not in c.words
            and c.is_count
        )

    return sorted(filter(fits, columns), key=lambda c: -c.numbers.sum())


def sides(columns: Iterable[Column], side: Sense) -> list[Column]:
    """Columns that count approvals, or disapprovals."""
    found = (c for c in columns if c.says(side) and not c.says(Sense.MEAN, *_NO_MEASURE))
    return sorted((c for c in found if c.is_count), key=lambda c: -c.numbers.sum())


def nets(columns: Iterable[Column]) -> list[Column]:
    found = (c for c in columns if c.says(Sense.NET) and not c.says(*_NO_MEASURE))
    return sorted((c for c in found if c.has_step(1)), key=lambda c: len(c.words))


def audiences(columns: Iterable[Column]) -> list[Column]:
    """Columns that count the people who bought, played or saw an item."""

    def fits(c: Column) -> bool:
        is_counted = c.says_many(Sense.AUDIENCE) or not c.says(
            Sense.PERSON, Sense.OCCASION, Sense.MAKER
        )
        return (
            c.says(Sense.AUDIENCE)
            and is_counted
            and not c.says(Sense.MEAN, *_NO_MEASURE)
            and "id" not in c.words
            and c.is_numeric
            and not c.is_within(0, 1)
        )

    return sorted(
        filter(fits, columns),
        key=lambda c: (precedence(c.header, Sense.AUDIENCE), -c.numbers.sum()),
    )


def weights(columns: Iterable[Column]) -> list[Column]:
    def fits(c: Column) -> bool:
        # A count of something else, such as `compliment_count`, is no weight.
        is_named = precedence(c.header, Sense.QUANTITY) < precedence("count", Sense.QUANTITY)
        is_count = c.says_many(Sense.AUDIENCE) or c.words in (("count",), ("counts",), ("cnt",))
        return (
            (is_named or is_count)
            and not c.says(Sense.MEAN, *_NO_MEASURE)
            and "id" not in c.words
            and c.is_numeric
        )

    return sorted(
        filter(fits, columns), key=lambda c: (precedence(c.header, Sense.QUANTITY), len(c.words))
    )


def actions(columns: Iterable[Column], known: Collection[str]) -> list[Column]:
    """Columns of a few words that are known actions, or that a header calls actions."""

    def fits(c: Column) -> bool:
        if c.says(Sense.ID, Sense.TIME, Sense.COUNT) or not 0 < c.distinct <= 30:
            return False
        is_named = c.says(Sense.ACTION) and c.repeats and c.distinct > 1
        return is_named or (not c.is_numeric and holds_actions(c, known))

    return sorted(filter(fits, columns), key=lambda c: not holds_actions(c, known))


def holds_actions(column: Column, known: Collection[str]) -> bool:
    return 2 * column.texts.str.to_lowercase().is_in(list(known)).sum() > len(column.texts)


def times(columns: Iterable[Column], sense: Sense = Sense.TIME) -> list[Column]:
    found = (c for c in columns if c.says(sense) and not c.says(Sense.PERSON, Sense.DETAIL))
    return [c for c in found if c.is_complete and c.is_time]


def unexplained(columns: Iterable[Column]) -> list[Column]:
    """Columns of numbers whose headers say nothing, and that are no years, ranks or times."""
    found = (
        c
        for c in columns
        if not c.says(Sense.ID, Sense.NAME, Sense.THING, Sense.PERSON, Sense.OCCASION, *_NO_MEASURE)
    )
    return [
        c
        for c in found
        if c.is_numeric
        and c.distinct > 1
        and not (c.is_year or c.is_time or (c.is_serial and len(c.numbers) > 10))
    ]


def _is_rank(column: Column) -> bool:
    return not {"rank", "ranking", "position", "age", "content", "cont"}.isdisjoint(column.words)
