"""The names and functions that every formula may use."""

import math
from collections.abc import Callable
from functools import partial

from hotrank.formula.evaluate import apply, fold
from hotrank.formula.parse import parse
from hotrank.formula.tree import Expression

# A formula may redefine any of these. `weight` is what an event weighs unless the user sets it.
STOCK_TERMS = parse("""
    weight = 1
    ups = total(weight * (grade > 0))  # approvals
    downs = total(weight * (grade < 0))  # disapprovals
    net = total(weight * sign(grade))  # approvals less disapprovals
    count = total(1)  # events of every kind
    views = total(grade == 0)  # times shown
    age = max(0, now - created) / 3600  # hours since creation
    answers = of_answers(count)  # answers so far
    answer_score = of_answer_votes(net)  # net votes on its answers
    updated = max(created, of_answers(latest(count)))  # the time of its newest answer
""")

TIMED_FUNCTIONS = frozenset({"within", "decayed", "latest"})
CLOCK_NAMES = TIMED_FUNCTIONS | {"age", "now", "created", "updated"}


def _round(value: Expression, places: Expression | float = 0.0) -> Expression:
    """Halves go up, in a form that every database computes alike."""
    unit = apply("^", 10.0, places)
    return apply("/", apply("floor", apply("+", apply("*", value, unit), 0.5)), unit)


def _log(value: Expression, base: Expression | float = math.e) -> Expression:
    return apply("/", apply("ln", value), apply("ln", base))


_MANY = range(2, 21)
_ONE, _TWO, _ONE_OR_TWO = range(1, 2), range(2, 3), range(1, 3)

# Name -> how many arguments it takes, and how to build it.
MATHS: dict[str, tuple[range, Callable[..., Expression]]] = {
    **{
        name: (_ONE, partial(apply, name))
        for name in ("abs", "sign", "floor", "sqrt", "exp", "ln", "log10")
    },
    "log": (_ONE_OR_TWO, _log),
    "log2": (_ONE, lambda value: _log(value, 2.0)),
    "pow": (_TWO, partial(apply, "^")),
    "round": (_ONE_OR_TWO, _round),
    "min": (_MANY, partial(fold, "min")),
    "max": (_MANY, partial(fold, "max")),
}

# Functions that say which events their first argument is tallied over.
TALLYING: dict[str, range] = {
    "total": _ONE,
    "within": _TWO,
    "decayed": range(2, 4),
    "latest": _ONE,
    "of_answers": _ONE,
    "of_answer_votes": _ONE,
    "over_levels": _ONE,
    "overall": _ONE,
    "attribute": _ONE,
}
