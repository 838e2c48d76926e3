"""Interval arithmetic: an upper bound on a formula while inputs such as `now` vary in ranges.

Each operation maps ranges of operands to a range that holds every result. The ends go through the
same floating-point operations as scores do, so a bound holds to the last bit.
"""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hotrank.formula.evaluate import OPERATIONS, Value
from hotrank.formula.tree import Apply, Expression, Number, Term

# Libraries round these to within a few units in the last place, and not always monotonically.
_INEXACT = ("^", "exp", "ln", "log10")
_SLACK = 1e-14
_LEAST_LOGARITHM = -745.0


class Range(NamedTuple):
    """An interval. Infinite ends mean that nothing is known: the value could even be NaN."""

    low: Any
    high: Any


Uncertain: TypeAlias = Value | Range


def ceiling(expression: Expression, inputs: Mapping[Expression, Uncertain]) -> Value:
    """The highest value that an expression can take, given a value or a range for each input."""
    known: dict[int, Uncertain] = {}

    def visit(node: Expression) -> Uncertain:
        match node:
            case Number(number):
                return number
            case Apply(operation, operands):
                return _apply(operation, [visit(operand) for operand in operands])
            case Term():
                if id(node) not in known:
                    known[id(node)] = visit(node.value)
                return known[id(node)]
        return inputs[node]

    with np.errstate(all="ignore"):
        result = visit(expression)
    known.clear()  # `visit` refers to itself, so the arrays would wait for the garbage collector
    highest: Value = np.nan_to_num(result.high if isinstance(result, Range) else result)
    return highest


def _apply(operation: str, operands: list[Uncertain]) -> Uncertain:
    if not any(isinstance(operand, Range) for operand in operands):
        exact: Value = OPERATIONS[operation](*operands)
        return exact
    ranges = [each if isinstance(each, Range) else Range(each, each) for each in operands]
    low, high = _RULES[operation](OPERATIONS[operation], *ranges)
    if operation in _INEXACT:
        slack = _SLACK * reduce(np.logical_or, (each.low != each.high for each in ranges))
        low, high = low - slack * np.abs(low), high + slack * np.abs(high)
    # A branch that is not taken does no harm, whatever it holds.
    used = [Range(low, high), *(ranges[:1] if operation == "if" else ranges)]
    finite = reduce(np.logical_and, (np.isfinite(end) for each in used for end in each))
    return _unknown_where(~finite, Range(low, high))


def _unknown_where(unknown: Any, result: Range) -> Range:
    if not np.any(unknown):
        return result
    return Range(np.where(unknown, -np.inf, result.low), np.where(unknown, np.inf, result.high))


Operation: TypeAlias = Callable[..., Any]


def _rising(operation: Operation, *operands: Range) -> Range:
    return Range(*map(operation, *operands))


def _difference(operation: Operation, left: Range, right: Range) -> Range:
    return Range(operation(left.low, right.high), operation(left.high, right.low))


def _less(operation: Operation, left: Range, right: Range) -> Range:
    return Range(operation(left.high, right.low), operation(left.low, right.high))


def _corners(operation: Operation, left: Range, right: Range) -> Range:
    """Bound an operation that is monotonic in each operand, by trying every pair of ends."""
    values = [operation(one, other) for one in _ends(left) for other in _ends(right)]
    return Range(reduce(np.minimum, values), reduce(np.maximum, values))


def _ends(operand: Range) -> tuple[Any, ...]:
    return operand[:1] if operand.low is operand.high else operand


def _crosses_zero(operand: Range) -> Any:
    """Whether the range holds 0 and something else."""
    return np.less_equal(operand.low, 0) & (operand.high >= 0) & (operand.low != operand.high)


def _quotient(operation: Operation, top: Range, bottom: Range) -> Range:
    unbounded = _crosses_zero(bottom) & ((top.low != 0) | (top.high != 0))
    return _unknown_where(unbounded, _corners(operation, top, bottom))


def _power(operation: Operation, base: Range, exponent: Range) -> Range:
    low, high = _corners(operation, base, exponent)
    if np.all(base.low > 0):
        return Range(low, high)
    crosses = _crosses_zero(base)
    unbounded = (crosses & (exponent.low < 0)) | ((base.low <= 0) & (exponent.low != exponent.high))
    return _unknown_where(unbounded, Range(np.where(crosses, np.minimum(low, 0.0), low), high))


def _magnitude(operation: Operation, operand: Range) -> Range:
    low, high = operand
    return Range(np.maximum(np.maximum(low, -high), 0.0), np.maximum(-low, high))


def _logarithm(operation: Operation, operand: Range) -> Range:
    """Bound a logarithm, which here is 0 up to 0 and then rises from far below."""
    low, high = _rising(operation, operand)
    crosses = _crosses_zero(operand)
    return Range(
        np.where(crosses, _LEAST_LOGARITHM, low), np.where(crosses, np.maximum(high, 0.0), high)
    )


def _equal(operation: Operation, left: Range, right: Range) -> Range:
    surely = operation(left.low, right.high) * operation(left.high, right.low)
    return Range(surely, (np.less_equal(left.low, right.high) & (right.low <= left.high)) * 1.0)


def _choice(operation: Operation, test: Range, then: Range, otherwise: Range) -> Range:
    undecided = _crosses_zero(test)
    low, high = map(partial(operation, test.low), then, otherwise)
    return Range(
        np.where(undecided, np.minimum(then.low, otherwise.low), low),
        np.where(undecided, np.maximum(then.high, otherwise.high), high),
    )


_RULES: dict[str, Callable[..., Range]] = {
    **dict.fromkeys(("+", "min", "max", "sign", "floor", "sqrt", "exp"), _rising),
    **dict.fromkeys(("<", "<="), _less),
    **dict.fromkeys(("ln", "log10"), _logarithm),
    "-": _difference,
    "*": _corners,
    "/": _quotient,
    "^": _power,
    "==": _equal,
    "if": _choice,
    "abs": _magnitude,
}
