"""The index that holds a counts table in ranked order, where that order ignores the clock."""

from collections.abc import Sequence
from hashlib import sha256

from sqlglot import exp

from hotrank.language.expression import Bound, Now, Overall, walk
from hotrank.sql.dialects import Dialect, Node
from hotrank.sql.layout import Layout
from hotrank.sql.steps import Chain, Names


def obstacle(bound: Bound, layout: Layout, dialect: Dialect, by: str | None) -> str | None:
    """Why no index can serve this query, and what would help instead; None if one can."""
    nodes = list(walk(bound.key))
    if Now() in nodes:
        return (
            "its order changes with the clock. Use reddit, or add --max-age and --times, so that "
            "a plain index on the creation time helps"
        )
    if any(isinstance(node, Overall) for node in nodes):
        return "each score depends on all items. Set its parameters, or export a fitted ranker"
    if layout.items is not layout.table or by:
        return "an index covers one list from one counts table. Leave out --items-table, --by and --from"
    if not dialect.indexed_timestamp:
        return "one is offered for postgres and sqlite. Elsewhere, store the scores and index those"
    return None


def create_index(layout: Layout, chain: Chain, order: Sequence[tuple[Node, bool]]) -> str:
    """Each part of the order is written out in full, just as the planner will see it."""
    dialect = layout.table.dialect
    *steps, first = (cte.this for cte in reversed(chain.parts))

    def written_out(node: Node, selects: Sequence[exp.Select]) -> Node:
        for select in selects:
            defined = {each.alias: each.this for each in select.expressions if each.alias}
            node = exp.Paren(this=node).transform(lambda part, by=defined: _replaced(part, by)).this
        return node

    keys = [
        f"  ({written_out(node, [*steps, first]).sql(dialect.name)}){' DESC' * descending}"
        for node, descending in order
    ]
    item = layout.table.column(layout.columns["item"])
    keys.append(f"  ({dialect.verbatim(dialect.code_points, item).sql()})")
    body = ",\n".join(keys)
    # The name follows the formula, so that a new ranker's index can be built beside the old one.
    digest = sha256(f"{layout.table.name}{body}".encode()).hexdigest()[:8]
    *schema, table = (dialect.quoted(part).sql(dialect.name) for part in layout.table.path)
    index = Names(()).new(f"hotrank_{layout.table.path[-1][:20]}_{digest}")
    prefix = "".join(f"{part}." for part in schema)
    target = (
        f"{prefix}{index} ON {table}" if dialect.name == "sqlite" else f"{index} ON {prefix}{table}"
    )
    return f"CREATE INDEX IF NOT EXISTS {target} (\n{body}\n)"


def _replaced(node: Node, definitions: dict[str, Node]) -> Node:
    if not (isinstance(node, exp.Column) and node.name in definitions):
        return node
    definition = definitions[node.name].copy()
    return exp.Paren(this=definition) if isinstance(definition, exp.Binary) else definition
