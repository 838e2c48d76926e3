"""What cannot be written as SQL, or not from these tables, and what would work instead."""

from dataclasses import replace

from hotrank.errors import InputError
from hotrank.formula.bind import bind
from hotrank.formula.tree import Bound
from hotrank.log.feedback import Scale
from hotrank.methods.base import Method, Ship
from hotrank.methods.formula import Formula
from hotrank.sql.expression.any_actions import bind_for_any_actions
from hotrank.sql.layout import SqlLayout, TableOptions

_OF_EVENTS = frozenset({"within", "decayed", "latest", "of_answers", "of_answer_votes"})
_SERVE = "`hotrank serve` can rank by it, and `hotrank rank --all -o` can write its scores"
_FIT = "`hotrank fit DATA --ship counts -o ranker.json` (or --ship events) makes one that can be"
_REASONS = {
    "random": "it is a random draw. Use your database's own ORDER BY random()",
    "thompson": f"it is a random draw. Export wilson or bayes instead; or {_SERVE}",
    "logged": "it is the order that the site showed. Rank by a column with -m column:NAME",
    "auto": f"it has yet to be fitted. {_FIT}",
    "forecast": "it has yet to be fitted. Run `hotrank fit DATA -m forecast -o ranker.json`, "
    "and export that with -m ranker.json",
}


def as_formula(method: Method, source: Ship) -> Formula:
    if not isinstance(method, Formula):
        reason = _REASONS.get(
            method.name, f"it is a trained model, not a formula. {_FIT}; or {_SERVE}"
        )
        raise InputError(f"{method} cannot be written as SQL: {reason}.")
    if source == "counts" and method.program.names & _OF_EVENTS:
        raise InputError(
            f"{method} needs the time of every vote, which a counts table lacks. Export it with "
            "--from events, or use hackernews, reddit or a ranker from `hotrank fit --ship counts`."
        )
    return method


def bind_checked(formula: Formula, layout: SqlLayout, given: TableOptions) -> Bound:
    """The formula over these tables, unless it rests on something that we were not told."""
    schema = layout.schema(formula)
    bound = formula.bound(schema)
    _check_actions(formula, layout)
    if layout.feedback.scale and not (given.ends or layout.stars):
        other = replace(layout.feedback, scale=Scale(0.0, 1.0, given.like or 0.0))
        settings = {name: float(value) for name, value in formula.values.items()}
        if bind(formula.program, replace(schema, feedback=other), settings) != bound:
            raise InputError(
                f"{formula} depends on the rating scale, which a query cannot see. "
                "Give it, as in --scale 1..5."
            )
    return bound if layout.is_certain else bind_for_any_actions(formula, schema)


def _check_actions(formula: Formula, layout: SqlLayout) -> None:
    """A weight is no use without a grade, which --actions may have taken away."""
    known = {*formula.program.names, *layout.feedback.codes, *(p.name for p in formula.params)}
    for name in formula.settings:
        is_level = name.rpartition("_")[2].replace(".", "", 1).lstrip("-").isdigit()
        if name not in known and name.partition("_")[2] not in known and not is_level:
            raise InputError(
                f"{formula} weighs the action {name!r}. Declare it as you did for `fit`, as in "
                f"--actions {name}=1."
            )
