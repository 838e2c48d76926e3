"""Binding a formula to an events table that we cannot see.

A few formulas depend on which actions occur: `two_valued` and `over_levels` do. Unless the user
lists those actions, the query finds them out for itself.
"""

import ast
from dataclasses import dataclass, replace

from hotrank.formula.bind import Binder
from hotrank.formula.evaluate import apply
from hotrank.formula.tree import Apply, Bound, Expression, Measure, Overall, Sum, Term
from hotrank.log.feedback import COMMENT
from hotrank.log.schema import Schema
from hotrank.methods.formula import Formula


@dataclass(frozen=True)
class OverKinds(Sum):
    """The measure, summed over one event of each action that occurs in the table."""


@dataclass(frozen=True)
class TwoValued(Sum):
    """1 if the table holds at most one kind of yes and one kind of no, else 0."""


class _AnyActionsBinder(Binder):
    def _over_levels(self, of: ast.expr) -> Expression:
        return super()._over_levels(of) if self._feedback.scale else OverKinds(self._measure(of))


def bind_for_any_actions(formula: Formula, schema: Schema) -> Bound:
    """The formula for a table that holds any of the schema's actions."""
    # Whether comments are set aside is for the query to find out too.
    schema = replace(
        schema,
        feedback=replace(schema.feedback, declared=schema.feedback.declared | {COMMENT.name}),
    )
    few = replace(
        schema,
        feedback=replace(
            schema.feedback,
            present=frozenset(),
            declared=schema.feedback.declared
            | schema.feedback.present & formula.program.names - formula.settings.keys(),
        ),
    )
    one, other = (
        _AnyActionsBinder(formula.program, each, formula.numbers).bound() for each in (few, schema)
    )
    score = _either(one.score, other.score)
    return Bound(score, score if other.key is other.score else _either(one.key, other.key))


def _either(two_valued: Expression, graded: Expression) -> Expression:
    """One expression for both cases, which chooses between them only where they differ."""
    if two_valued == graded:
        return graded
    match two_valued, graded:
        case Term(name, one), Term() as term if name == term.name:
            return replace(term, value=_either(one, term.value))
        case Overall(one), Overall(other):
            return Overall(_either(one, other))
        case Apply(operation, ones), Apply() as node if operation == node.operation:
            return apply(operation, *map(_either, ones, node.operands))
    return apply("if", Term("two_valued", TwoValued(Measure(()))), two_valued, graded)
