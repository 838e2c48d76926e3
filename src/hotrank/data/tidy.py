"""Passing over the rows that people add to a table: blank ones, repeated headers and totals."""

import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from hotrank.data.batch import Batch, Table, counted
from hotrank.data.cells import to_numbers

_TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|合计|总计|合計|總計)\s*[:：]?", re.IGNORECASE
)


def tidy(table: Table) -> Iterator[Batch]:
    """The table's batches, none of them empty, with a remark on whatever was left out."""
    skipped: Counter[str] = Counter()
    held: list[Batch] = []
    for batch in table.batches():
        for kind, find in (("blank row", _blank_rows), ("repeated header", _repeated_headers)):
            if (rows := find(batch.frame)) is not None and rows.any():
                skipped[kind] += int(rows.sum())
                batch = batch.filter(~rows)
        if len(batch):
            yield from held
            held = [batch]
            skipped["batch"] += 1
    alone = skipped.pop("batch", 0) == 1
    for last in held:
        if _ends_in_total(last, alone):
            table.remarks[f"total {table.name}"] = f"the totals ({last.where(-1)}) passed over"
            last = last.filter(pl.int_range(len(last), eager=True) < len(last) - 1)
        if len(last):
            yield last
    for kind, number in skipped.items():
        table.remarks[f"{kind} {table.name}"] = f"{counted(number, kind)} passed over"


def _blank_rows(frame: pl.DataFrame) -> pl.Series | None:
    if not all(frame.null_count().row(0)):
        return None
    return frame.select(pl.all_horizontal(pl.all().is_null())).to_series()


def _repeated_headers(frame: pl.DataFrame) -> pl.Series | None:
    """Files joined end to end. In a table of one column, the header could be an id."""
    headers = [name for name in frame.columns if not name.startswith("_")]
    if len(headers) < 2 or set(frame.dtypes) != {pl.String}:
        return None
    if not (frame[headers[-1]] == headers[-1]).any():
        return None
    same = (frame[name].str.strip_prefix("\ufeff").eq_missing(name) for name in headers)
    return pl.select(pl.all_horizontal(same)).to_series()


def _ends_in_total(batch: Batch, alone: bool) -> bool:
    """Whether the last row is labelled a total and looks like one: an item may be named Total."""
    label = next(cell for cell in batch.frame.row(-1) if cell is not None)
    if not isinstance(label, str) or not _TOTAL.fullmatch(label):
        return False
    for column in batch.frame.select(pl.col(pl.String)):
        if column[-1] is None and column.null_count() == 1:
            return True
        numbers = to_numbers(column, "," if batch.decimal_comma else ".")
        total, above = numbers[-1], float(numbers[:-1].sum())
        # Only the last batch is in hand, so a longer table's total is more than its sum.
        if total and (abs(total - above) < 1e-6 * total if alone else total >= above):
            return True
    return False
