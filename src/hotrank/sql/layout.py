"""Which column plays which part, and so what a formula may ask of the tables."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hotrank.errors import InputError
from hotrank.log.feedback import BARE_ROW, RATING, STOCK_ACTIONS, UNVOTE, Feedback, Repeat
from hotrank.log.meaning import infer_scale
from hotrank.log.schema import Schema
from hotrank.methods.formula import Formula
from hotrank.reading.columns.roles import SPELLINGS, count_key
from hotrank.reading.counts import star_columns
from hotrank.sql.tables import SEQUENCE, DescribedColumns, SqlTable, countable
from hotrank.wording import suggest

TOTALS = ("views", "answers", "answer_score", "updated")
# The built-in actions that a forum's table counts, as against those of a site with showings.
_OF_FORUMS = frozenset({"up", "down", "comment"})
_OF_ANSWERS = frozenset({"answers", "answer_score", "updated", "of_answers", "of_answer_votes"})


@dataclass(frozen=True)
class SqlLayout:
    """Each mapping gives the header for a role."""

    table: SqlTable
    columns: Mapping[str, str]
    # Where an item's own columns are: the items table, else a counts table, else nowhere.
    items: SqlTable | None
    item_columns: Mapping[str, str]
    feedback: Feedback
    # The columns that count an action or a rating. In an events table, they are 0 or 1.
    actions: Mapping[str, str] = field(default_factory=dict)
    stars: Mapping[float, str] = field(default_factory=dict)
    is_counts: bool = False
    # Whether `feedback.present` is what does occur, or only what might.
    is_certain: bool = True

    @property
    def tables(self) -> list[SqlTable]:
        is_joined = self.items is not self.table
        return [self.table, self.items] if self.items and is_joined else [self.table]

    def schema(self, formula: Formula) -> Schema:
        """Whatever name the formula does not otherwise know is taken for a column."""
        nodes = (node for term in formula.program.terms.values() for node in ast.walk(term))
        texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
        headers = formula.program.names | {text for text in texts if isinstance(text, str)}
        is_timed = "time" in self.columns
        return Schema(
            self.feedback,
            source=f"the table {self.table.name}",
            untimed=None if is_timed else "the table has none",
            has_created=is_timed or "created" in self.item_columns,
            has_answers="parent" in self.item_columns,
            means_only="mean" in self.columns,
            totals=frozenset(self.item_columns.keys() & TOTALS),
            attributes=tuple(sorted(headers)),
        )


@dataclass(frozen=True)
class TableOptions:
    """What the user said of the tables."""

    table: SqlTable
    headers: DescribedColumns
    items: SqlTable | None
    item_headers: DescribedColumns
    feedback: Feedback
    ends: tuple[float, float] | None
    like: float | None
    # Whether --scale or --like was given. What a ranker remembers need not suit these tables.
    expects_ratings: bool

    def item_columns(self, item: str, usual: Sequence[str]) -> dict[str, str]:
        """An item's own columns, which either option may name. `usual` ones go without saying."""
        own = self.item_headers if self.items else self.headers
        found: dict[str, str | None] = {"item": self.item_headers.item() if self.items else item}
        for role in ("created", "parent", *TOTALS):
            is_usual = role in usual and role not in self.headers.skipped
            named = own.take(role) or self.headers.take(role)
            found[role] = named or own.usual(role if is_usual else None)
        self.item_headers.refuse_rest(["Name it in --columns."])
        return _given(found)

    def graded(self, present: set[str], levels: Sequence[float] = ()) -> Feedback:
        if RATING.name not in present:
            if self.expects_ratings:
                raise InputError(
                    "--scale and --like are for ratings. Name the columns that hold them, as in "
                    "--columns 1=one,2=two,... or votes=n,mean=average, or rating=stars for events."
                )
            return replace(self.feedback, present=frozenset(present))
        # With no scale given, a formula that depends on it is refused, so any will do.
        ends = self.ends or (None if levels else (-100.0, 100.0))
        scale = infer_scale(np.array(levels), ends, self.like)
        return replace(self.feedback, present=frozenset(present), scale=scale)


def counts_layout(given: TableOptions, formula: Formula, *, dated: bool) -> SqlLayout:
    """`dated` says that the query needs creation times, even if the formula does not."""
    roles, feedback = given.headers.roles, given.feedback
    columns = {"item": given.headers.item()}
    stars = star_columns(roles)
    for level in stars:
        roles.take(f"{level:g} star", [f"{level:g} star"])
    if not stars and roles.find("votes") and roles.find("mean"):
        columns |= _given({role: roles.take(role) for role in ("votes", "mean")})
    is_rated = bool(stars) or "mean" in columns
    stock = [action.name for action in STOCK_ACTIONS]
    actions = given.headers.actions(without=stock if is_rated else ["view"])
    actions = _with_usual_counts(given, formula, actions, is_rated)
    # Beside votes, views are a total. Few who look vote, so they must not count against.
    repeats = {feedback.actions[feedback.codes[name]].repeat for name in actions}
    if not is_rated and (views := roles.find("view", ["views", "view"])):
        actions |= {} if Repeat.LATEST in repeats else {"view": views}
    if not (actions or is_rated):
        raise InputError("--columns names no counts. Name them, as in ups=likes,downs=dislikes.")

    graded = given.graded({*actions, *([RATING.name] if is_rated else [])}, list(stars))
    shown = any(action.grade == 0 for action in graded.used)
    usual = [*(["created"] if dated else []), *(TOTALS[1:] if shown else TOTALS)]
    own = given.item_columns(columns["item"], usual)
    if not given.items and (time := roles.take("time", SPELLINGS["time"])):
        own["created"] = time
    if "parent" in own:
        raise InputError(
            "A parent column needs --from events. For a counts table, give a view of the top-level "
            "items, with `answers` and `answer_score` columns if the formula uses them."
        )
    given.headers.refuse_rest(["For a table with a row per event, add --from events."])
    items = given.items or given.table
    return SqlLayout(given.table, columns, items, own, graded, actions, stars, is_counts=True)


def _with_usual_counts(
    given: TableOptions, formula: Formula, named: dict[str, str], is_rated: bool
) -> dict[str, str]:
    """Add a column for each action that was declared, named or weighed, and for votes.

    A built-in action's column is its count_key. A site's own is called just what it was declared.
    """
    stock = {action.name for action in STOCK_ACTIONS}
    mentioned = formula.program.names - formula.program.terms.keys()
    # A fitted ranker weighs all that its log held, and a table may count only some of that.
    if not (is_rated or (formula.fitted and (named or formula.settings.keys() & _OF_FORUMS))):
        mentioned |= formula.settings.keys()
    wanted = [name for name in countable(given.feedback) if name in mentioned or name not in stock]
    shown = (a.name for a in given.feedback.actions if a.grade == 0 and a.name not in stock)
    of_other_site = {*named, *wanted} & {*stock, *shown} - _OF_FORUMS
    if not (is_rated or of_other_site):
        wanted = ["up", "down", *wanted]
    usual = {name: count_key(name) if name in stock else name for name in wanted}
    return _given({name: given.headers.usual(header) for name, header in usual.items()}) | named


def events_layout(given: TableOptions, formula: Formula, only: Sequence[str] | None) -> SqlLayout:
    headers = given.headers
    found: dict[str, str | None] = {"item": headers.item()}
    found |= {role: headers.take(role, role) for role in ("viewer", "time")}
    found |= {role: headers.take(role) for role in ("action", "rating")}
    found[SEQUENCE] = headers.roles.take(SEQUENCE, [SEQUENCE, "id"])
    totals = ["view"] if given.items else []
    flags = {} if found["action"] or found["rating"] else headers.actions(without=totals)
    if (
        given.ends
        and not found["rating"]
        and (given.expects_ratings or not (found["action"] or flags))
    ):
        found["rating"] = headers.usual("rating")
    if not (found["action"] or found["rating"] or flags):
        found["action"] = headers.usual("action")
    columns = _given(found)
    if headers.is_complete and not (flags or columns.keys() & {"action", "rating"}):
        _refuse_unknown(list(headers.roles.keys))

    threaded = bool(formula.program.names & _OF_ANSWERS - formula.program.terms.keys())
    own = _own_columns(given, columns["item"], threaded)
    headers.refuse_rest(["An events table has item, viewer, time, and action or rating."])
    present = _possible(given.feedback, columns, flags, only)
    is_certain = only is not None or not (flags or "action" in columns)
    feedback = given.graded(present)
    return SqlLayout(given.table, columns, given.items, own, feedback, flags, is_certain=is_certain)


def _refuse_unknown(headers: Sequence[str]) -> None:
    if headers:
        raise InputError(
            f"--columns has no action or rating, and {headers[0]!r} was not understood. Give it "
            f"its role, as in action={headers[0]}, or leave it out to count rows as approvals."
        )


def _own_columns(given: TableOptions, item: str, threaded: bool) -> dict[str, str]:
    """Answers are the items with a parent or, where there is no such column, totals."""
    has_no_parent = "parent" in given.headers.skipped or not given.item_headers.usual("parent")
    has_totals = threaded and "parent" in given.headers.skipped | given.item_headers.skipped
    own = given.item_columns(item, ["created", *TOTALS * has_totals] if given.items else [])
    if threaded and not has_no_parent and not own.keys() & {"parent", *_OF_ANSWERS}:
        own["parent"] = "parent"
    if not given.items and (roles := [role for role in own if role != "item"]):
        raise InputError(
            f"The query needs each item's {roles[0]!r}. Add --items-table, with that column or "
            f"with --item-columns {roles[0]}=NAME; or say there is none: --columns _={roles[0]}."
        )
    return own


def _possible(
    feedback: Feedback,
    columns: Mapping[str, str],
    flags: Mapping[str, str],
    only: Sequence[str] | None,
) -> set[str]:
    """The actions that an events table could hold."""
    rated = {RATING.name} & columns.keys()
    for name in only or ():
        if name.lower() not in feedback.codes:
            raise InputError(
                f"--only: {name!r} is not an action. Declare it with --actions. "
                + suggest(name, feedback.codes)
            )
    if only is not None:
        return {name.lower() for name in only} - {UNVOTE.name, *feedback.ignored} | rated
    if "action" in columns:
        return {*countable(feedback), *rated}
    return {*flags, "impression"} if flags else rated or {BARE_ROW.name}


def _given(headers: Mapping[str, str | None]) -> dict[str, str]:
    return {role: header for role, header in headers.items() if header}
