"""A formula's expression tree, from which scores, explanations and SQL are all derived."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Stream: TypeAlias = Literal["events", "answers", "answer_votes"]


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Apply:
    """One of `evaluate.OPERATIONS`, applied to operands."""

    operation: str
    operands: tuple["Expression", ...]
    # Nodes in this tree with every shared term written out, which bounds any walk over it.
    size: int = field(default=1, compare=False)


@dataclass(frozen=True)
class Term:
    """A part of the formula that an explanation shows by name."""

    name: str
    value: "Expression"
    formula: str = ""
    meaning: str = ""


@dataclass(frozen=True)
class Overall:
    """The sum of a value over all the items being ranked."""

    value: "Expression"


@dataclass(frozen=True)
class Now:
    """The instant of ranking, in Unix seconds."""


@dataclass(frozen=True)
class Given:
    """A number that comes with the item, 0 where it is blank."""

    kind: Literal["created", "total", "attribute"]
    name: str


@dataclass(frozen=True)
class Rating:
    """One event's rating. It occurs only inside a `Measure`."""


@dataclass(frozen=True)
class Measure:
    """What one event adds to a sum: an amount per action code, or a function of its rating."""

    actions: tuple[float, ...]
    rating: "Expression" = Number(0.0)


@dataclass(frozen=True)
class Sum:
    """A tally: the measure, summed over an item's standing events.

    With a `window`, only events in (now - window, now] count. With a `rate`, each is multiplied
    by exp(-rate * (latest - its time)), where latest is the item's `Latest` of the same measure:
    anchored there, the sum can neither overflow nor fade to 0. Both are in seconds.
    """

    measure: Measure
    stream: Stream = "events"
    window: float | None = None
    rate: float | None = None


@dataclass(frozen=True)
class Latest:
    """A tally: the time of an item's newest standing event with a measure other than 0, else 0."""

    measure: Measure
    stream: Stream = "events"


NOW, CREATED = Now(), Given("created", "created")

Tally: TypeAlias = Sum | Latest
Input: TypeAlias = Now | Given | Rating | Sum | Latest
Expression: TypeAlias = Number | Apply | Term | Overall | Input


def walk(*roots: Expression) -> Iterator[Expression]:
    """Every node once, each after the nodes that it uses."""
    seen: set[int] = set()

    def visit(node: Expression) -> Iterator[Expression]:
        if id(node) in seen:
            return
        seen.add(id(node))
        if isinstance(node, Apply):
            for operand in node.operands:
                yield from visit(operand)
        elif isinstance(node, Term | Overall):
            yield from visit(node.value)
        yield node

    for root in roots:
        yield from visit(root)


def size(node: Expression) -> int:
    """Count an expression's nodes, with every shared term written out."""
    if isinstance(node, Term | Overall):
        return size(node.value)
    return node.size if isinstance(node, Apply) else 1


@dataclass(frozen=True)
class Bound:
    """A formula fixed to one schema and one set of parameters. Items are ordered by `key`."""

    score: Expression
    key: Expression

    @property
    def is_coupled(self) -> bool:
        """Whether one item's events can change another's score."""
        return any(isinstance(node, Overall) for node in walk(self.score, self.key))

    @property
    def tallies(self) -> list[Tally]:
        nodes = walk(self.score, self.key)
        return list(dict.fromkeys(node for node in nodes if isinstance(node, Sum | Latest)))
