"""The sources that are not delimited text: frames, Parquet, JSON Lines and workbooks."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from hotrank.data.batch import BATCH_ROWS, Batch, Table, quoted, trimmed
from hotrank.data.columns import Naming
from hotrank.data.delimited import Blocks
from hotrank.data.header import HEAD_ROWS, Rows, find_header, locate, named
from hotrank.errors import InputError, suggest

if TYPE_CHECKING:
    from fastexcel import ExcelReader

# What messages call a frame.
FRAME = "the table"


@dataclass(frozen=True)
class Frames:
    """A table whose rows are fetched only when they are asked for."""

    headers: list[str]
    fetch: Callable[[], Iterable[pl.DataFrame]]


def frames_table(
    source: str, headers: list[str], frames: Callable[[], Iterable[pl.DataFrame]], naming: Naming
) -> Table:
    """A source whose columns have names and types of their own."""
    names = named(source, naming.every or [name.strip() for name in headers], len(headers), naming)

    def batches() -> Iterator[Batch]:
        row = 1
        for frame in frames():
            renamed = frame.rename(dict(zip(headers, names, strict=True)))
            plain = pl.DataFrame(list(map(_plain, renamed)))
            yield Batch(trimmed(plain), f"{source}, row", range(row, row + frame.height))
            row += frame.height

    return Table(source, names, batches)


def _plain(cells: pl.Series) -> pl.Series:
    """A column in one of the few types that the rest of reading knows."""
    if isinstance(cells.dtype, pl.Decimal):
        return cells.cast(pl.Float64 if cells.dtype.scale else pl.String)
    if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return cells.cast(pl.String)
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def parquet_table(source: str, scan: Callable[[], pl.LazyFrame], naming: Naming) -> Table:
    starts = range(0, scan().select(pl.len()).collect().item(), BATCH_ROWS)

    def frames() -> Iterator[pl.DataFrame]:
        return (scan().slice(start, BATCH_ROWS).collect() for start in starts)

    return frames_table(source, scan().collect_schema().names(), frames, naming)


def json_lines_table(source: str, blocks: Blocks, naming: Naming) -> Table:
    """A key may first appear on the last line, so the keys take a pass of their own."""
    found = (_objects(source, *block, None).columns for block in blocks())
    keys = list(dict.fromkeys(name for names in found for name in names))
    names = named(source, naming.every or keys, len(keys), naming)

    def batches() -> Iterator[Batch]:
        for lines, block in blocks():
            frame = _objects(source, lines, block, keys)
            frame.columns = names
            numbers = np.asarray(lines)
            if frame.height < len(lines):
                numbers = numbers[[bool(line.strip()) for line in block.split(b"\n")[:-1]]]
            yield Batch(trimmed(frame), f"{source}, line", numbers)

    return Table(source, names, batches)


def _objects(source: str, lines: range, block: bytes, keys: list[str] | None) -> pl.DataFrame:
    """Every value as text, because one key may hold numbers and strings by turns."""
    if block.isspace():
        return pl.DataFrame(schema=dict.fromkeys(keys or (), pl.String))
    try:
        if keys is None:
            return pl.DataFrame(
                schema=pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
            )
        return pl.read_ndjson(block, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        for number, line in zip(lines, block.decode().split("\n"), strict=False):
            if line.strip() and not _is_object(line):
                raise InputError(
                    f"{source}, line {number}: {quoted(line)} is not a JSON object. "
                    "JSON Lines has one whole object on each line."
                ) from None
        raise


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def workbook_table(source: str, content: bytes, naming: Naming, sheet: str | None) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{source} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        grids = {name: _grid(book, name) for name in ([sheet] if sheet else book.sheet_names)}
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{source} cannot be opened as a workbook ({str(error).splitlines()[0]}). "
            "Save it again as xlsx or CSV."
        ) from error
    chosen = _choose_sheet(source, {name: _top(grid) for name, grid in grids.items()}, naming)
    grid = grids[chosen]
    grid = grid.select(column for column in grid if column.count())
    header = find_header(source, _top(grid), naming)
    grid.columns = header.names
    if len(grids) > 1:
        header.remarks[f"sheet {source}"] = f"only the sheet {chosen!r} of {source} (see --sheet)"
    rows = range(header.start + 1, grid.height + 1)
    batch = Batch(pl.DataFrame(list(map(_dated, grid[header.start :]))), f"{source}, row", rows)
    return Table(source, header.names, lambda: iter([batch]), header.remarks)


def _grid(book: "ExcelReader", sheet: str) -> pl.DataFrame:
    """Every cell as text, since a title or an id can make any column a mixed one."""
    load = partial(book.load_sheet, sheet, header_row=None, skip_rows=0)
    grid = load(dtypes="string").to_polars()
    rounded = {column.name: column.str.contains(r"^-?\d+\.\d{6,}$") for column in grid}
    if any(cells.any() for cells in rounded.values()):  # text has nine decimals at most
        exact = load(dtypes="float").to_polars().cast(pl.String)
        grid = grid.with_columns(
            pl.when(cells).then(exact[name]).fill_null(grid[name])
            for name, cells in rounded.items()
        )
    return trimmed(grid)


def _dated(cells: pl.Series) -> pl.Series:
    """A column of date cells as dates again, so that it can be written back as it was."""
    moments = cells.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    if not 0 < moments.count() == cells.count() or not cells.str.contains(r"^\d{4}-").all():
        return cells
    return moments.dt.date() if (moments.dt.truncate("1d") == moments).all() else moments


def _top(grid: pl.DataFrame) -> Rows:
    return [[cell or "" for cell in row] for row in grid.head(HEAD_ROWS).rows()]


def _choose_sheet(source: str, tops: dict[str, Rows], naming: Naming) -> str:
    """The one sheet that holds a table. A cover or a page of notes does not."""
    filled = [name for name, rows in tops.items() if any(map(any, rows))]
    tables = [name for name in filled if locate(tops[name], naming) is not None] or filled
    if len(tables) > 1:
        raise InputError(
            f"{source} has several sheets: {', '.join(map(repr, tables))}. Choose one with --sheet."
        )
    return (tables or list(tops))[0]
