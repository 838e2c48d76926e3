"""The index that holds a counts table in ranked order, where that order ignores the clock."""

from collections.abc import Sequence
from functools import partial
from hashlib import sha256

from sqlglot import exp

from hotrank.errors import Option
from hotrank.formula.tree import Bound, Now, walk
from hotrank.sql.dialects import POSTGRES, SQLITE, Dialect, Node
from hotrank.sql.expression.steps import Aliases, Chain
from hotrank.sql.layout import SqlLayout


def why_no_index(bound: Bound, layout: SqlLayout, dialect: Dialect, by: str | None) -> str | None:
    """Why no index can serve this query, and what would help instead; None if one can."""
    nodes = list(walk(bound.key))
    if layout.items is not layout.table or by:
        return (
            f"an index orders one counts table. Leave out {Option('source', 'events')}, "
            f"{Option('items_table')} and {Option('by')}"
        )
    if Now() in nodes:
        return (
            f"its order changes with the clock. Use reddit, or add {Option('max_age')} and "
            f"{Option('times')}, so that a plain index on the creation time helps"
        )
    if bound.is_coupled:
        return "each score depends on all items. Set its parameters, or export a fitted ranker"
    if not dialect.indexed_timestamp:
        return f"{dialect.name} has no ordered indexes. Store the scores, sorted, instead"
    return None


class RankingIndex:
    """An index on some columns of a query, from high to low, and then on the item."""

    def __init__(self, layout: SqlLayout, chain: Chain, descending: Sequence[str]) -> None:
        self._table, self._dialect = layout.table, layout.table.dialect
        self._selects: list[exp.Select] = [part.this for part in chain.parts]
        item = self._table.column(layout.columns["item"])
        keys = [self._inlined(exp.column(name)) for name in descending]
        keys.append(self._dialect.verbatim(self._dialect.code_points, item))
        self._keys = [f"({key.sql(self._dialect.name)})" for key in keys]
        # The name follows the formula, so a new ranker's index can be built beside the old one.
        digest = sha256(f"{self._table.name}{self._keys}".encode()).hexdigest()[:8]
        self._name = Aliases(()).new(f"hotrank_{self._table.path[-1][:20]}_{digest}")
        self._columns = [f"{self._name}_{number}" for number in range(len(keys))]

    def create(self) -> str:
        path = [self._dialect.quoted(part).sql(self._dialect.name) for part in self._table.path]
        if self._dialect is POSTGRES:
            target = f"{self._name} ON {'.'.join(path)}"
        elif self._dialect is SQLITE:
            target = f"{'.'.join([*path[:-1], self._name])} ON {path[-1]}"
        else:
            return self._alter(".".join(path))
        keys = _ordered(self._keys, ",\n  ")
        return f"CREATE INDEX IF NOT EXISTS {target} (\n  {keys}\n)"

    def _alter(self, table: str) -> str:
        """MariaDB indexes only columns, so each key becomes one that SELECT * does not show."""
        kinds = ["DOUBLE"] * (len(self._keys) - 1) + ["VARBINARY(1024)"]
        changes = [
            f"ADD COLUMN {column} {kind} AS {key} STORED INVISIBLE"
            for column, kind, key in zip(self._columns, kinds, self._keys, strict=True)
        ]
        changes.append(f"ADD INDEX {self._name} ({_ordered(self._columns)})")
        return f"ALTER TABLE {table}\n  " + ",\n  ".join(changes)

    def use(self, filters: Sequence[Node], top: int | None) -> None:
        """Have the first SELECT take only the top rows. PostgreSQL alone sees that for itself."""
        if self._dialect is POSTGRES or top is None:
            return
        keys = _ordered(self._keys if self._dialect is SQLITE else self._columns)
        first = self._selects[0].where(*map(self._inlined, filters), copy=False)
        first.set("order", exp.Order(expressions=[exp.Var(this=keys)]))
        first.limit(top, copy=False)

    def _inlined(self, node: Node) -> Node:
        """Expand aliases down to the table's own columns, as the planner does to match an index."""
        for select in reversed(self._selects):
            defined = {each.alias: each.this for each in select.expressions if each.alias}
            node = node.transform(partial(_replaced, definitions=defined))
        return node.unnest()


def _ordered(keys: Sequence[str], separator: str = ", ") -> str:
    return separator.join([*(f"{key} DESC" for key in keys[:-1]), keys[-1]])


def _replaced(node: Node, definitions: dict[str, Node]) -> Node:
    if not (isinstance(node, exp.Column) and node.name in definitions):
        return node
    definition = definitions[node.name].copy()
    return exp.Paren(this=definition) if isinstance(definition, exp.Binary) else definition
