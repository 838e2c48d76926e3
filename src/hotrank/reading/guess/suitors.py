"""The columns that could play each role, the likeliest first."""

from collections.abc import Collection, Iterable, Iterator

from hotrank.reading.columns.vocabulary import Sense, precedence
from hotrank.reading.guess.survey import Column

# How well a header names an item, from best to worst.
THING_ID, BARE_ID, OTHER_ID, THING_NAME, BARE_NAME, OTHER_NAME, LINK, MAKER = range(8)
_CODES = {"sku", "asin", "isbn", "upc", "ean", "tconst"}
_NO_MEASURE = (Sense.DETAIL, Sense.TIME, Sense.LINK)
# A content rating is a minimum age.
_NO_RATING = {"rank", "ranking", "position", "age", "content", "cont"}
_RATED = {"rated", "scored", "voted"}


def standing(column: Column) -> int | None:
    """How well a column would do as the item; None if it would not."""
    subject = column.subject
    is_id = column.says(Sense.ID) or not _CODES.isdisjoint(column.words)
    if not column.words or 2 * len(column.texts) < len(column.sample) or column.is_prose:
        return None
    if subject is None:
        return BARE_ID if is_id else BARE_NAME if column.says(Sense.NAME) else LINK
    # `episodes` and `num_pages` say how many, and not which.
    if column.is_numeric and (column.is_plural or not column.has_step(1)):
        return None
    # `item_number` says which, and `highest_post_number` how many.
    if column.is_numeric and column.says(Sense.COUNT) and len(column.words) > 2:
        return None
    # In a long table, `music` from 1 to 10 is how much someone likes it.
    if not is_id and len(column.texts) > 100 and column.is_within(0, 10):
        return None
    if column.words == ("content",) and column.mostly(r"\s", 0.3):  # what a reviewer wrote
        return None
    if Sense.THING in subject:
        return THING_ID if is_id else LINK if column.says(Sense.LINK) else THING_NAME
    if column.says(Sense.THING) and column.mostly(r"^(/|https?://)"):
        return LINK
    if subject:
        return MAKER if Sense.MAKER in subject else None
    labels = {OTHER_ID: Sense.ID, OTHER_NAME: Sense.NAME, LINK: Sense.LINK}
    return next((rank for rank, sense in labels.items() if column.says(sense)), None)


def items(columns: Iterable[Column]) -> list[Column]:
    def doubts(column: Column) -> tuple[int, ...]:
        # An id that never changes, such as a shop's own, tells no items apart.
        return column.distinct == 1, not column.is_complete, standing(column) or 0, -column.distinct

    return sorted((column for column in columns if standing(column) is not None), key=doubts)


def viewers(columns: Iterable[Column]) -> list[Column]:
    def fits(column: Column) -> bool:
        if not (column.subject or set()) & {Sense.PERSON, Sense.AUTHOR} or column.distinct < 2:
            return False
        # A kind of device is no person, and nor is a number of users or a `flavor_profile`.
        if column.says(Sense.ID) or "device" in column.words:
            return column.says(Sense.ID) and not column.is_plural
        return (column.is_plain or column.says(Sense.NAME)) and not column.is_plural

    found = filter(fits, columns)
    return sorted(found, key=lambda c: (precedence(c.header, Sense.PERSON), not c.says(Sense.ID)))


def ratings(columns: Iterable[Column]) -> list[Column]:
    """Columns of single ratings, or of their means."""

    def doubts(c: Column) -> tuple[int, ...]:
        is_aside = c.says(Sense.DETAIL, Sense.MAKER) or not c.says(Sense.RATING)
        return c.distinct == 1, c.is_within(0, 1), not is_overall(c), is_aside, len(c.words)

    return sorted(filter(_is_rating, columns), key=doubts)


def _is_rating(column: Column) -> bool:
    if not _NO_RATING.isdisjoint(column.words):
        return False
    if column.is_verdict and not column.says(Sense.ID):
        return True
    # `voted_up` is a verdict, and `ratings_disabled` and `bounce_rate` are not.
    is_weak = column.is_flag or ("rate" in column.words and column.words[0] != "rate")
    if column.says(Sense.RATING) and not (is_weak and not column.is_plain):
        # `ratings` and `total_score` are counts, unless they have fractions.
        is_tally = column.says(Sense.ID, Sense.COUNT) and column.has_step(1)
        top = 10 if column.says_many(Sense.RATING) and column.has_step(1) else 100
        return not is_tally and column.is_within(-1, top)
    if column.says(Sense.ID, Sense.COUNT, *_NO_MEASURE):
        return False
    if column.says(Sense.MEAN):
        return (len(column.words) == 1 or column.says(Sense.VOTE)) and column.is_within(0, 100)
    if not (column.is_plain and column.says(Sense.VOTE, Sense.UP, Sense.NET)):
        return False
    return column.is_within(-1, 1 if column.says_many(Sense.VOTE, Sense.UP) else 10)


def is_overall(rating: Column) -> bool:
    """Whether a rating is of the whole item, as against its taste or its price."""
    return rating.says(Sense.MEAN) or "overall" in rating.words


def votes(columns: Iterable[Column]) -> list[Column]:
    """Columns that say how many ratings a mean is made of."""

    def fits(column: Column) -> bool:
        # `users_rated` is a count, and `self_rated_looks` is not.
        is_rated = column.is_plain and not _RATED.isdisjoint(column.words)
        is_named = is_rated or column.says_many(Sense.VOTE, Sense.RATING)
        return is_named and not column.says(Sense.UP, Sense.DOWN) and column.is_count

    # A seller has more ratings than its product does.
    found = filter(fits, _amounts(columns))
    return sorted(found, key=lambda c: (c.says(Sense.MAKER, Sense.AUTHOR), _largest(c)))


def sides(columns: Iterable[Column], side: Sense) -> list[Column]:
    """Columns that count approvals, or disapprovals."""
    return sorted((c for c in _amounts(columns) if c.says(side) and c.is_count), key=_largest)


def nets(columns: Iterable[Column]) -> list[Column]:
    found = (c for c in _amounts(columns) if c.says(Sense.NET) and c.has_step(1))
    return sorted(found, key=lambda column: len(column.words))


def audiences(columns: Iterable[Column]) -> list[Column]:
    """Columns that count the people who bought, played or saw an item."""

    def fits(column: Column) -> bool:
        is_one = column.says(Sense.PERSON, Sense.OCCASION, Sense.MAKER)
        is_named = column.says_many(Sense.AUDIENCE) or (column.says(Sense.AUDIENCE) and not is_one)
        # A `popularity` that runs 1, 2, 3 is a rank.
        return is_named and column.is_numeric and not (column.is_within(0, 1) or column.is_serial)

    found = filter(fits, _amounts(columns))
    return sorted(found, key=lambda c: (precedence(c.header, Sense.AUDIENCE), _largest(c)))


def weights(columns: Iterable[Column]) -> list[Column]:
    def fits(column: Column) -> bool:
        # A count of something else, such as `compliment_count`, is no weight.
        is_count = column.says(Sense.COUNT) and len(column.words) == 1 and not column.says(Sense.ID)
        if is_count or column.says_many(Sense.AUDIENCE):
            return column.is_count
        return column.says(Sense.QUANTITY) and column.is_numeric

    found = filter(fits, _amounts(columns))
    return sorted(found, key=lambda c: (precedence(c.header, Sense.QUANTITY), len(c.words)))


def unexplained(columns: Iterable[Column]) -> list[Column]:
    """Columns of numbers whose headers say nothing, and that are no years, ranks or times."""
    known = (Sense.ID, Sense.NAME, Sense.THING, Sense.PERSON, Sense.OCCASION, *_NO_MEASURE)
    found = (c for c in columns if c.words and not c.says(*known) and c.is_numeric)
    return [c for c in found if not (c.is_year or c.is_time or c.is_serial or c.is_constant)]


def _amounts(columns: Iterable[Column]) -> Iterator[Column]:
    """The columns that are not, by their headers, means, prices, times, ids or the like."""
    return (c for c in columns if not (c.says(Sense.MEAN, *_NO_MEASURE) or "id" in c.words))


def _largest(column: Column) -> float:
    return -float(column.numbers.sum())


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


def occasions(columns: Iterable[Column]) -> list[Column]:
    """The ids of orders, visits and the like, which only a log has."""
    return [column for column in columns if column.says(Sense.OCCASION) and column.says(Sense.ID)]


def times(columns: Iterable[Column], sense: Sense = Sense.TIME) -> list[Column]:
    found = (c for c in columns if c.says(sense) and not c.says(Sense.PERSON, Sense.DETAIL))
    return [c for c in found if c.is_complete and c.is_time]
