"""`where` over a log: which items, or pairs of viewer and item, pass a rule."""

import numpy as np
import polars as pl

from hotrank.arrays import Ints, Mask
from hotrank.errors import Option
from hotrank.lists.language import Cell, Clause, Operation, cells_of, parse_rule, rule_error
from hotrank.lists.where import holds, prepared
from hotrank.log.log import Log
from hotrank.reading.cells.times import as_moments
from hotrank.reading.rows import Batch
from hotrank.wording import suggest


class Rule:
    def __init__(self, text: str, log: Log) -> None:
        self._rule = parse_rule(text)
        self._columns = columns_for(self._rule, log)

    def allows(self, viewer: Ints, item: Ints) -> Mask:
        """Which pairs of viewer and item pass the rule."""
        return self._holds(self._rule, viewer, item)

    def admits(self, viewers: Ints) -> Mask:
        """Which viewers pass the parts of the rule that say nothing of items."""
        rule = self._rule
        parts = rule.operands if isinstance(rule, Operation) and rule.name == "and" else [rule]
        own = (part for part in parts if all(cell.side == "viewer" for cell in cells_of(part)))
        return self._holds(Operation("and", (True, *own)), viewers, viewers)

    def kinds(self, viewers: Ints) -> Ints:
        """Group the viewers that the rule treats alike, and return each one's group number."""
        own = {repr(c): each for c, each in self._columns.items() if c.side == "viewer"}
        if not own:
            return np.zeros(len(viewers), np.intp)
        return pl.DataFrame(own)[viewers].to_struct().rank("dense").to_numpy()

    def _holds(self, rule: Clause, viewer: Ints, item: Ints) -> Mask:
        rows = {"viewer": viewer, "item": item}
        read = {cell: self._columns[cell].gather(rows[cell.side]) for cell in set(cells_of(rule))}
        return holds(rule, read, len(item))


def columns_for(rule: Clause, log: Log) -> dict[Cell, pl.Series]:
    """What a rule reads of every item, or viewer."""
    return {cell: prepared(cell, _column(cell, log)) for cell in dict.fromkeys(cells_of(rule))}


def _column(cell: Cell, log: Log) -> pl.Series:
    catalog = log.viewers if cell.side == "viewer" else log.items
    if header := catalog.header(cell.name):
        column = catalog.attributes[header]
        return _dates(cell, column, catalog.ids, log) if cell.read_as == "time" else column
    if cell.name.lower() == "id":
        return catalog.ids
    if cell.side == "item":
        log.schema.refuse_varying(cell.name)
    cure = f"{suggest(cell.name, ['id', *catalog.attributes.columns])} Text goes in quotes."
    if not catalog.attributes.width:
        cure = f"Give their table with {Option(f'{cell.side}s')}."
    raise rule_error(f"{cell.side}s have no attribute {cell.name!r}. {cure}")


def _dates(cell: Cell, column: pl.Series, ids: pl.Series, log: Log) -> pl.Series:
    """Read dates however a file spells them. A column with none is left for the rule to refuse."""
    if column.dtype != pl.String:
        return column
    batch = Batch(column.to_frame(), f"The {cell.side}", ids.to_numpy())
    moments = as_moments(batch, column.name, log.raw.origin.date_order if log.raw else None)
    return moments if moments.count() else column
