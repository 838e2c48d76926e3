"""Roles for the columns that no spelling accounts for, from their words and their values.

A guess that a header and its cells agree on is used, and shown in the note on how the file was
read. One that rests on either alone is only offered, as a `columns` to paste.
"""

from collections.abc import Iterable, Sequence

from hotrank.errors import InputError
from hotrank.log.feedback import Feedback
from hotrank.reading.columns import suitors
from hotrank.reading.columns.headerless import lacks_header, names_by_values
from hotrank.reading.columns.layout import action_columns, has_votes, star_columns
from hotrank.reading.columns.roles import Roles
from hotrank.reading.columns.spellings import SPELLINGS
from hotrank.reading.columns.survey import Column, survey
from hotrank.reading.columns.vocabulary import Sense, senses_of
from hotrank.reading.rows import Batch
from hotrank.wording import listed

NO_ROLE = "attribute"
VERDICTS = "(?i)^(positive|negative|neutral|good|bad|fresh|rotten|(not )?recommended|(dis)?liked)$"


def guess_roles(roles: Roles, sample: Batch, feedback: Feedback) -> None:
    """Add to the user's choices whatever else the table needs, or raise with the best guess."""
    columns = survey(sample)
    if not roles.naming.every and lacks_header(list(columns.values())):
        names = ",".join(names_by_values(list(columns.values()), feedback.codes))
        raise InputError(
            f"{roles.source} seems to have no header: it starts with {listed(roles.headers, 6)}. "
            "Those roles are guesses, so check each. _ skips a column."
        ).advising(roles.naming.option(names))
    _Guess(roles, columns, feedback).make()


def guess_id(roles: Roles, sample: Batch) -> None:
    """Choose the id column of a table of items, if none is spelt as one."""
    if not roles.find("item", roles.naming.id_words):
        found = suitors.items(c for c in survey(sample).values() if c.header in roles.keys)
        if unique := [column for column in found if not column.repeats]:
            roles.choose("item", unique[0].header)


class _Guess:
    """One table's reading, as it is worked out."""

    def __init__(self, roles: Roles, columns: dict[str, Column], feedback: Feedback) -> None:
        self._roles, self._columns, self._feedback = roles, columns, feedback
        self._given = set(roles.chosen)
        self._made: dict[str, str] = {}  # role by header
        self._doubts: list[str] = []

    def make(self) -> None:
        self._drop_misfits()
        if self._is_log():
            self._read_as_log(self._item(repeating=True))
        else:
            self._item(repeating=False)
            self._read_as_counts()
        if self._doubts:
            raise InputError(
                f"{self._roles.source}: {'; '.join(self._doubts)}. That is a guess, so check it. "
                f"The columns are {listed(self._roles.headers, 30)}."
            ).advising(self._roles.naming.adding(self._made))

    @property
    def _free(self) -> list[Column]:
        """The columns that neither the user nor a guess has given a role."""
        return [self._columns[h] for h in self._roles.keys if h not in self._roles.chosen]

    def _spelt(self, role: str) -> Column | None:
        """The column that already has a role, by its header or by someone's choice."""
        header = self._roles.find(role)
        return self._columns[header] if header else None

    def _is_given(self, *roles: str) -> bool:
        return any(self._roles.keys.get(header) in roles for header in self._given)

    def _set(self, role: str, column: Column, doubt: str | None = None) -> Column:
        self._roles.choose(role, column.header)
        self._made[column.header] = role
        self._doubts += [doubt] if doubt else []
        return column

    def _fill(self, role: str, found: Sequence[Column]) -> Column | None:
        """The column that has a role, or else the first of those found, which is given it."""
        return self._spelt(role) or (self._set(role, found[0]) if found else None)

    def _release(self, *roles: str) -> None:
        """Take these roles from the columns that have them by spelling alone."""
        words = {word for role in roles for word in SPELLINGS[role]}
        for column in self._free:
            if self._roles.keys[column.header] in words:
                self._roles.keys[column.header] = NO_ROLE

    def _drop_misfits(self) -> None:
        """A film's `rating` may be PG, a parcel's `weight` 2 kg, and a recipe's `time` 1 hr."""
        numeric = {word for role in ("mean", "votes", "net", "weight") for word in SPELLINGS[role]}
        dated = (
            bool(self._roles.keys.keys() and suitors.times(self._free))
            if self._has_clock()
            else False
        )
        for column in self._free:
            name = self._roles.keys[column.header]
            is_text = (
                name in numeric
                and len(column.texts) > 2
                and not column.mostly(r"^\W?\d", 0.3)
                and not column.is_numeric
            )
            if is_text or (name == "time" and dated):
                self._roles.keys[column.header] = NO_ROLE

    def _has_clock(self) -> bool:
        """Whether `time` holds only the time of day, with the date in another column."""
        return any(
            self._roles.keys[c.header] == "time" and c.mostly(r"(?i)^\d\d?:[\d:]+ ?([ap]m)?$")
            for c in self._free
        )

    @property
    def _counted_actions(self) -> dict[str, str]:
        found = action_columns(self._roles, self._feedback)
        return {name: header for name, header in found.items() if self._columns[header].is_numeric}

    def _spelt_item(self) -> Column | None:
        header = self._roles.find("item", self._roles.naming.id_words)
        return self._columns[header] if header else None

    def _is_log(self) -> bool:
        """Whether a row is an event, and not an item."""
        free, known = self._free, self._feedback.codes
        if self._is_given("action", "rating", "weight", "viewer"):
            return True
        if self._is_given("net", "mean", "votes") or star_columns(self._roles):
            return False
        spelt = self._spelt_item()
        is_named = spelt is not None and (
            spelt.header in self._given or suitors.standing(spelt) != suitors.BARE_ID
        )
        items = [spelt] if spelt and is_named else suitors.items(free)
        repeats = bool(items) and items[0].repeats
        action = self._spelt("action")
        if action and (
            repeats
            or action.repeats
            and not self._has_totals()
            or suitors.holds_actions(action, known)
        ):
            return True
        if not self._has_totals():
            return True
        rating = next(iter(suitors.ratings(free)), None)
        is_single = rating is not None and rating.has_step(0.5) and not rating.says(Sense.MEAN)
        has_votes = any(column is not rating for column in suitors.votes(free))
        viewers = suitors.viewers(free)
        if (
            is_single
            and rating
            and rating.is_within(-1, 10)
            and (
                self._roles.keys[rating.header] in SPELLINGS["rating"]
                or not rating.says(Sense.NET)
                or rating.is_within(-1, 5)
            )
        ):
            things = (c for c in items if (suitors.standing(c) or 0) <= suitors.THING_NAME)
            if (repeats and viewers) or (
                not has_votes and (self._spelt("viewer") or any(c.repeats for c in things))
            ):
                return True
        has_events = (
            viewers
            or suitors.actions(free, known)
            or any(c.says(Sense.OCCASION) and c.says(Sense.ID) for c in free)
        )
        return repeats and bool(
            has_events
            or (not has_votes and suitors.weights(free)[:1] and not self._counted_actions)
        )

    def _has_totals(self) -> bool:
        """Whether some column could say how an item has fared in all."""
        free = self._free
        counts = [self._columns[header] for header in self._counted_actions.values()]
        counts += [*suitors.votes(free), *suitors.sides(free, Sense.UP), *suitors.nets(free)]
        return any(not c.is_within(-1, 1) for c in counts) or bool(suitors.audiences(free))

    def _item(self, *, repeating: bool) -> Column:
        """Choose the item: in a log a column that repeats, and in a table of items one that does not."""
        spelt = self._spelt_item()
        if spelt and (
            spelt.header in self._given
            or suitors.standing(spelt) != suitors.BARE_ID
            or spelt.repeats
            or not repeating
        ):
            self._roles.chosen.add(spelt.header)
            return spelt
        found = suitors.items(self._free)
        apt = [c for c in found if c.repeats == repeating and c.distinct > 1]
        # Many films share a director, in a table that has a row for each film.
        if repeating and found and not self._has_feedback():
            apt = [c for c in apt if suitors.standing(c) != suitors.MAKER]
        item = next(iter(apt or found), None)
        if item is None:
            return self._any_item(repeating=repeating)
        if item is spelt:
            self._roles.chosen.add(item.header)
            return item
        rank = suitors.standing(item)
        rivals = [
            c for c in apt if c is not item and suitors.standing(c) == rank == suitors.OTHER_ID
        ]
        rivals += [spelt] if spelt and rank != suitors.THING_ID else []
        doubt = (
            f"the item may be {item.header!r} or {rivals[0].header!r}"
            if repeating and rivals
            else None
        )
        return self._set("item", item, doubt)

    def _has_feedback(self) -> bool:
        free = self._free
        return bool(
            self._spelt("viewer")
            or self._spelt("action")
            or suitors.viewers(free)
            or suitors.weights(free)
        )

    def _any_item(self, *, repeating: bool) -> Column:
        """With no header to go by, the item is the text that tells most rows apart."""
        taken = (Sense.PERSON, Sense.TIME, Sense.ACTION, Sense.RATING, Sense.DETAIL)
        free = [c for c in self._free if len(c.texts) and not c.is_prose]
        unknown = [
            c
            for c in free
            if not c.says(*taken) and not c.is_time and (c.has_step(1) or not c.is_numeric)
        ]
        if not (found := unknown or free):
            self._roles.take_id()  # raises
        item = min(
            found,
            key=lambda c: (
                c.is_numeric,
                c.repeats != repeating,
                c.says(Sense.OCCASION),
                -c.distinct,
            ),
        )
        is_alone = [c for c in unknown if not c.is_numeric] == [item] and not item.says(
            Sense.OCCASION, Sense.VOTE
        )
        return self._set("item", item, None if is_alone else "no header names the item")

    def _read_as_log(self, item: Column) -> None:
        if not self._spelt("viewer"):
            self._fill("viewer", [c for c in suitors.viewers(self._free) if c.varies_within(item)])
        if not self._spelt("time"):
            self._fill(
                "time",
                [
                    c
                    for c in suitors.times(self._free)
                    if self._roles.keys[c.header] not in SPELLINGS["created"]
                ],
            )
        flags = [
            h
            for h in self._counted_actions.values()
            if self._columns[h].is_within(0, 1) or h in self._given
        ]
        has_feedback = (
            self._spelt("action") or self._spelt("rating") or flags or self._find_feedback(item)
        )
        if not self._is_given("weight"):
            self._find_weight(item, is_rated=self._spelt("rating") is not None)
        if not (has_feedback or self._spelt("weight")):
            self._doubt_the_rest(item)

    def _of_events(self, columns: Iterable[Column], item: Column) -> list[Column]:
        """Leave out the columns that describe the item, where the sample is enough to tell."""
        is_telling = len(item.texts) - item.distinct >= 20
        return [c for c in columns if not is_telling or c.varies_within(item)]

    def _find_feedback(self, item: Column) -> Column | None:
        free, known = self._free, self._feedback.codes
        actions = self._of_events(suitors.actions(free, known), item)
        if actions and suitors.holds_actions(actions[0], known):
            return self._set("action", actions[0])
        if ratings := self._of_events(suitors.ratings(free), item):
            first, *others = ratings
            rivals = [
                c
                for c in others
                if len(c.words) == len(first.words)
                and c.says(Sense.RATING)
                and not c.is_within(0, 1)
            ]
            is_clear = not rivals or first.says(Sense.MEAN) or "overall" in first.words
            return self._set(
                "rating", first, None if is_clear else f"{rivals[0].header!r} may be the rating too"
            )
        return self._fill("action", actions)

    def _find_weight(self, item: Column, *, is_rated: bool) -> None:
        spelt = self._spelt("weight")
        # A review's `likes` or `count` is not how many reviews it is.
        found = [] if is_rated else suitors.weights(self._free)
        found = [
            c
            for c in found
            if c.says(Sense.QUANTITY)
            and not c.says_many(Sense.AUDIENCE)
            or self._of_events([c], item)
        ]
        if spelt and spelt.words == ("weight",) and (found or not self._of_events([spelt], item)):
            self._roles.keys[spelt.header] = NO_ROLE  # the item's own, in kilograms
        self._fill("weight", found)

    def _doubt_the_rest(self, item: Column) -> None:
        """Every row will count as one approval, unless some column may say otherwise."""
        numbers = self._of_events(suitors.unexplained(self._free), item)
        if small := [
            c
            for c in numbers
            if c.is_within(-1, 10)
            and c.has_step(0.1 if not item.repeats else 0.5)
            and (item.repeats or not c.has_step(1))
        ]:
            self._set(
                "rating",
                small[0],
                f"{small[0].header!r} may hold ratings (if not, give it the role _)",
            )
        elif not item.repeats and (counts := [c for c in numbers if c.is_count]):
            largest = max(counts, key=lambda c: c.numbers.sum())
            self._set(
                "net", largest, f"{largest.header!r} may count votes (if not, give it the role _)"
            )
        elif verdicts := [
            c
            for c in self._of_events(self._free, item)
            if c.distinct <= 5 and not c.says(Sense.DETAIL) and c.mostly(VERDICTS)
        ]:
            self._set(
                "action",
                verdicts[0],
                f"{verdicts[0].header!r} may hold verdicts (if not, give it the role _)",
            )

    def _read_as_counts(self) -> None:
        self._release("action")
        self._find_totals()
        self._release("viewer", "rating")
        if not self._spelt("created") and not self._spelt("time"):
            dated = suitors.times(self._free, Sense.PUBLISHED)
            self._fill("created", [c for c in dated if c.says(Sense.TIME)])

    def _find_totals(self) -> None:
        """Give roles to the best evidence that the table has: means, votes, points or an audience."""
        counted = self._counted_actions
        if star_columns(self._roles) or self._is_given("net"):
            return
        is_voted = has_votes(counted.keys() - {"comment"}, self._feedback)
        is_told = not self._given.isdisjoint(counted.values())
        if not is_told and self._find_means(by_audience=not is_voted):
            return
        for role, name, side in (("ups", "up", Sense.UP), ("downs", "down", Sense.DOWN)):
            if not any(
                self._feedback[each].grade * self._feedback[name].grade > 0
                for each in counted.keys() - {"comment"}
            ):
                if found := suitors.sides(self._free, side):
                    if (
                        side is Sense.UP
                        and suitors.nets(self._free)
                        and not suitors.sides(self._free, Sense.DOWN)
                    ):
                        continue
                    self._set(role, found[0])
                    is_voted = True
        if not (is_voted or is_told):
            free = self._free
            self._fill("net", suitors.nets(free) or suitors.audiences(free) or suitors.votes(free))

    def _find_means(self, *, by_audience: bool) -> bool:
        """Pair a mean with its number of ratings or, failing that, with the size of its audience."""
        mean = self._spelt("mean") if self._is_given("mean") else None
        votes = self._spelt("votes") if self._is_given("votes") else None
        # Whole numbers may be a hotel's stars or a post's score, so fractions come first.
        means = sorted(suitors.ratings(self._free), key=lambda c: c.has_step(1))
        means = [c for c in means if not c.is_within(0, 1) or not c.has_step(1)]
        if not (mean := mean or next(iter(means), None) or self._spelt("mean")):
            return False
        others = [c for c in self._free if c is not mean]
        counts = suitors.votes(others) or [
            c for c in others if c is self._spelt("votes") and c.is_count
        ]
        is_points = (
            mean.says(Sense.NET) and mean.has_step(1) and not mean.says(Sense.MEAN, Sense.VOTE)
        )
        if not counts and by_audience and not is_points:
            counts = [c for c in suitors.audiences(others) if c.is_count]
        # `imdb_score` goes with `imdb_votes`.
        counts.sort(key=lambda c: not any(not senses_of(w) and w in mean.words for w in c.words))
        if not (votes := votes or next(iter(counts), None)) or (
            mean.header not in self._given
            and not mean.is_within(-1, 100)
            and not mean.says(Sense.MEAN)
            and mean.has_step(1)
        ):
            return False
        self._set("mean", mean)
        self._set("votes", votes)
        return True
