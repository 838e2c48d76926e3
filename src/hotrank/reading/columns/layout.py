"""From a table's headers to what each column holds.

These functions read no data. A file also offers its `Contents`, which settle a few doubtful
headers. A query's table and a posted item go by the same rules without them.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from hotrank.log.feedback import FAMILIAR_ACTIONS, RATING, STOCK_NAMES, Feedback, Repeat
from hotrank.log.log import TOTALS
from hotrank.options import Columns
from hotrank.reading.cells.values import BLANKS
from hotrank.reading.columns.roles import Naming, Roles
from hotrank.reading.columns.spellings import SPELLINGS, TITLES, count_key, key, stars
from hotrank.reading.columns.vocabulary import Sense, senses_of, words_of

ITEM_FACTS = ("created", "parent", "hidden", *TOTALS)
# What tables hold for "no parent", in lower case. An item that really has such an id is a parent.
NO_PARENT = ("", "0", "-1", "0.0", "-1.0", *BLANKS)
_TAGS = {"tag", "tags", "genre", "genres", "categories", "labels", "topics", "keywords", "groups"}
# Such a column hides items if it holds flags. It may also hold dates, or counts of comments.
_DELETED = ("isdeleted", "deleted", "isremoved", "removed")
_MAY_BE_PROSE = ("comment", "msg")


class Contents:
    """Questions about a column's cells, with the answers to assume when only headers are known."""

    def has_numbers(self, header: str) -> bool:
        """Whether any cell is a number or a truth value."""
        return True

    def is_numeric(self, header: str) -> bool:
        return True

    def is_yes_or_no(self, header: str) -> bool:
        """Whether its cells are words such as true and false."""
        return False

    def is_flag(self, header: str) -> bool:
        """Whether every cell is blank, or a way to write true or false."""
        return key(header).startswith("is")

    def exceeds_one(self, header: str) -> bool:
        """Whether it holds counts, and so cannot be flags."""
        return False


HEADERS_ALONE = Contents()


@dataclass(frozen=True)
class CountColumn:
    """A column that says how many events of one kind each item has had."""

    header: str
    action: str
    # What each of them is rated, or the column that gives their mean rating.
    rating: float | None = None
    mean: str | None = None
    # Net votes are two counts: what is above 0 (sign 1), and what is below (sign -1).
    sign: int = 0


def count_columns(
    roles: Roles, feedback: Feedback, contents: Contents = HEADERS_ALONE
) -> list[CountColumn]:
    """Find the count columns of a table with a row per item, and assign their roles."""
    actions = action_columns(roles, feedback, contents)
    counts = [
        CountColumn(roles.assign(f"{level:g} star", header), RATING.name, level)
        for level, header in star_columns(roles).items()
    ]
    if not counts and has_means(roles):
        counts = [CountColumn(roles.take("votes") or "", RATING.name, mean=roles.take("mean"))]
    has_any = counts or has_votes(actions.keys() - {"comment"}, feedback)
    if not has_any and (net := roles.take("net")):
        counts = [CountColumn(net, "up", sign=1), CountColumn(net, "down", sign=-1)]
    if counts:  # beside ratings or points, only the site's own actions count
        actions = {n: h for n, h in actions.items() if n not in STOCK_NAMES}
    # Beside votes, views are a total. Few who look vote, so they must not count against.
    is_voted = any(feedback[name].repeat == Repeat.LATEST for name in actions)
    if is_voted and roles.keys.get(actions.get("view", "")) == "views":
        del actions["view"]
    counts += [CountColumn(roles.assign(count_key(n), h), n) for n, h in actions.items()]
    if not _time_column(roles, "created", contents):
        roles.take("created", [w for w in SPELLINGS["time"] if w not in SPELLINGS["created"]])
    return counts


def event_columns(
    roles: Roles, feedback: Feedback, contents: Contents = HEADERS_ALONE
) -> dict[str, str]:
    """Assign the roles of a table with a row per event. Returns any 0/1 columns, by action."""
    for role in ("viewer", "action", "rating", "weight", "time", "position", "round"):
        roles.take(role)
    found = {} if "action" in roles.taken else action_columns(roles, feedback, contents)
    return {
        action: roles.assign(action, header)
        for action, header in found.items()
        # `views` that run above 1 are the item's total, and not this row's flag.
        if not (roles.keys[header] == count_key(action) and contents.exceeds_one(header))
    }


def fact_columns(
    roles: Roles, contents: Contents = HEADERS_ALONE, facts: Sequence[str] = ITEM_FACTS
) -> dict[str, str]:
    """Assign the columns of item facts, such as `created`. Returns their headers, by role."""
    for role in facts:
        if role in ("created", "updated"):
            _time_column(roles, role, contents)
        elif role == "hidden":
            if not roles.take(role) and (header := deleted_column(roles, contents)):
                roles.assign(role, header)
        elif role != "position":
            roles.take(role)
        # Only numbers will do, since a position or a rank may be a person's job.
        elif (header := roles.find(role) or roles.find("rank")) and contents.is_numeric(header):
            roles.assign(role, header)
    return {role: roles.taken[role] for role in facts if role in roles.taken}


def deleted_column(roles: Roles, contents: Contents) -> str | None:
    """A free column that flags items as deleted."""
    header = roles.find("hidden", _DELETED)
    return header if header and contents.is_flag(header) else None


def _time_column(roles: Roles, role: str, contents: Contents) -> str | None:
    """Assign a time column, unless it holds yes or no: `published: false` is no date."""
    header = roles.taken.get(role) or roles.find(role)
    if header and header != role and roles.is_guessed(header) and contents.is_yes_or_no(header):
        return None
    return roles.take(role)


def title_column(headers: Collection[str]) -> str | None:
    """The attribute that a person would know an item by."""
    plain = (header for title in TITLES for header in headers if key(header) == title)
    others = (header for header in headers if _is_title(words_of(header)))
    return next(chain(plain, others), None)


def is_parent_column(header: str, namings: Iterable[Columns | None] = ()) -> bool:
    """Whether a column holds items' parents, by its header or as the user has named it."""
    chosen = (Naming.parse(each, "columns").chosen for each in namings)
    roles = [role for each in chosen for name, role in each.items() if key(name) == key(header)]
    return any(key(name) in SPELLINGS["parent"] for name in roles or [header])


def is_tags_header(header: str) -> bool:
    """Whether a header says that an item may have several values there."""
    return not _TAGS.isdisjoint(words_of(header))


def may_be_tags(roles: Roles, header: str, *, is_text: bool) -> bool:
    """Whether rows that differ only in this column are an item's tags, and not in conflict."""
    name, words = roles.keys[header], words_of(header)
    if name == "tags" or is_tags_header(header):
        return True
    is_single = any(name in SPELLINGS[role] for role in (*ITEM_FACTS, "pinned")) or any(
        senses_of(word) & {Sense.TIME, Sense.PUBLISHED, Sense.LINK} for word in words
    )
    return is_text and not (is_single or title_column([name, header]))


def pinned_column(headers: Iterable[str]) -> str | None:
    """The attribute that gives an item's place at the head of a list."""
    return next((header for header in headers if key(header) in SPELLINGS["pinned"]), None)


def _is_title(words: Sequence[str]) -> bool:
    """Whether a header is such as `Product Name`."""
    is_name = bool(words) and Sense.NAME in senses_of(words[-1])
    return is_name and (len(words) == 1 or Sense.THING in senses_of(words[-2]))


def action_columns(
    roles: Roles, feedback: Feedback, contents: Contents = HEADERS_ALONE
) -> dict[str, str]:
    """Find the unassigned columns that are named for an action, by action."""
    chosen = {roles.keys.get(header) for header in roles.chosen}
    names = [*feedback.countable, *(a.name for a in FAMILIAR_ACTIONS if key(a.name) in chosen)]
    found = {name: roles.find(name, [count_key(name), key(name)]) for name in names}
    return {
        name: header
        for name, header in found.items()
        if header and (name not in _MAY_BE_PROSE or contents.has_numbers(header))
    }


def star_columns(roles: Roles) -> dict[float, str]:
    """Find the columns that count one rating each, by rating. There must be at least two."""
    levels = sorted({level for name in roles.keys.values() if (level := stars(name)) is not None})
    names = {level: f"{level:g} star" for level in levels if len(levels) > 1}
    return {level: header for level, name in names.items() if (header := roles.find(name, [name]))}


def has_means(roles: Roles) -> bool:
    """Whether ratings are given as a number of votes and their mean."""
    return bool(roles.find("votes") and roles.find("mean"))


def has_votes(actions: Iterable[str], feedback: Feedback) -> bool:
    """Whether any of the actions approves or disapproves."""
    return any(feedback[name].grade for name in actions)
