"""Passing over the rows that people add to a spreadsheet: blank ones, repeated headers and totals.

This is for text and workbooks. In a data frame or a database, every row is data.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs

from hotrank.reading.cells.values import to_numbers
from hotrank.reading.rows import Batch, RowSource
from hotrank.wording import counted

_TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|合计|总计|合計|總計)\s*[:：]?", re.IGNORECASE
)


def tidied(table: RowSource) -> RowSource:
    """Filter such rows out of a table, with a remark on whatever was left out."""
    return replace(table, batches=partial(_tidy_batches, table))


def _tidy_batches(table: RowSource, integers: Collection[str] = ()) -> Iterator[Batch]:
    skipped: Counter[str] = Counter()
    last, is_only = None, True
    for batch in table.batches(integers):
        for kind, find in (("blank row", _blank_rows), ("repeated header", _repeated_headers)):
            if (rows := find(batch.frame)) is not None and rows.any():
                skipped[kind] += int(rows.sum())
                batch = batch.filter(~rows)
        if len(batch):
            if last:
                yield last
            last, is_only = batch, last is None
    if last:
        yield _without_summary(last, table, is_only)
    for kind, number in skipped.items():
        table.remarks[f"{kind} {table.name}"] = f"{counted(number, kind)} passed over"


def _without_summary(batch: Batch, table: RowSource, is_only: bool) -> Batch:
    """Drop a footnote and a row of totals from the last batch."""
    ends = [*range(len(batch))[:-4:-1], *([0] if is_only else [])]
    found = {
        "totals": next((row for row in ends if _is_total(batch, row, is_only)), None),
        "footnote": ends[0] if _ends_in_footnote(batch) else None,
    }
    rows = {row: kind for kind, row in found.items() if row is not None}
    for row, kind in rows.items():
        table.remarks[f"{kind} {table.name}"] = f"the {kind} ({batch.where(row)}) passed over"
    return batch.filter(~pl.int_range(len(batch), eager=True).is_in(list(rows))) if rows else batch


def _ends_in_footnote(batch: Batch) -> bool:
    """Whether the last row is a lone phrase, set apart by a blank row from rows that are not."""
    text, *others = (cell for cell in batch.frame.row(-1) if cell is not None)
    if others or batch.frame.width == 1 or not re.search(r"[ :：]", str(text)):
        return False
    gaps = np.diff(batch.lines[-3:]) > 1
    return np.array_equal(gaps, [False, True])


def _blank_rows(frame: pl.DataFrame) -> pl.Series | None:
    if not all(frame.null_count().row(0)):
        return None
    return frame.select(pl.all_horizontal(pl.all().is_null())).to_series()


def _repeated_headers(frame: pl.DataFrame) -> pl.Series | None:
    """Find headers repeated by joining files. With one column, such a row could be an id."""
    headers = [name for name in frame.columns if not name.startswith("_")]
    if len(headers) < 2 or set(frame.dtypes) != {pl.String}:
        return None
    if not (frame[headers[-1]] == headers[-1]).any():
        return None
    same = (frame[name].str.strip_prefix("\ufeff").eq_missing(name) for name in headers)
    return pl.select(pl.all_horizontal(same)).to_series()


def _is_total(batch: Batch, row: int, is_only: bool) -> bool:
    """Whether a row is labelled a total and adds up like one: an item may be named Total."""
    label, *others = (cell for cell in batch.frame.row(row) if cell is not None)
    if not isinstance(label, str) or not _TOTAL.fullmatch(label) or len(batch) == 1:
        return False
    if not others:  # formulas that were never calculated
        return batch.frame.width > 1
    for column in batch.frame.select((cs.string() | cs.numeric()).cast(pl.String)):
        numbers = to_numbers(column, "," if batch.decimal_comma else ".")
        if total := numbers[row]:
            rest = float(numbers.sum()) - total
            # Only the last batch is in hand, so a longer table's total is more than its sum.
            if math.isclose(total, rest) or (not is_only and total > rest):
                return True
    return False
