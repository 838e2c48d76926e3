import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from hotrank.formula.bounds import Range, ceiling
from hotrank.formula.evaluate import OPERATIONS, Evaluator
from hotrank.formula.tree import Apply, Given, Now, Number

VALUE = Given("attribute", "value")
VALUES = np.array([-1e200, -3.0, -1.0, -0.5, 0.0, 1e-300, 0.5, 1.0, 2.0, 7.0, 1e200])
ARITY = dict.fromkeys(OPERATIONS, 2) | {"if": 3}
ARITY |= dict.fromkeys(("abs", "sign", "floor", "sqrt", "exp", "ln", "log10"), 1)
ends = st.sampled_from([-400.0, -2.5, -1.0, 0.0, 0.25, 1.0, 2.0, 3.0])


def applied(operands):
    return st.sampled_from(sorted(ARITY)).flatmap(
        lambda name: st.tuples(*[operands] * ARITY[name]).map(lambda parts: Apply(name, parts))
    )


def assert_bounded(expression, low, high):
    moments = [
        *np.linspace(low, high, 23),
        *(x for x in (-1e-9, 0.0, 1e-9, 1.0, 2.0) if low <= x <= high),
    ]
    for signed in (expression, Apply("-", (Number(0.0), expression))):
        highest = ceiling(signed, {VALUE: VALUES, Now(): Range(low, high)})
        for now in moments:
            assert np.all(Evaluator({VALUE: VALUES, Now(): now}.get)(signed) <= highest)


@hypothesis_settings(max_examples=200)
@given(st.recursive(st.sampled_from([Now(), VALUE]) | ends.map(Number), applied), ends, ends)
def test_no_formula_passes_its_ceiling(expression, one, other):
    assert_bounded(expression, *sorted((one, other)))


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_is_bounded_on_either_side_of_zero(operation):
    shifted = Apply("+", (Now(), VALUE))
    for operands in ((shifted, VALUE, Now()), (VALUE, Now(), shifted), (Now(), shifted, VALUE)):
        for low, high in ((-2.5, -1.0), (-1.0, 0.0), (-1.0, 2.0), (0.0, 0.25), (1.0, 3.0)):
            assert_bounded(Apply(operation, operands[: ARITY[operation]]), low, high)


def test_a_falling_score_is_bounded_by_where_it_starts():
    falling = Apply("/", (VALUE, Apply("^", (Now(), Number(2.0)))))
    highest = ceiling(falling, {VALUE: np.array([8.0, -8.0]), Now(): Range(2.0, 4.0)})
    assert highest == pytest.approx([2.0, -0.5])
