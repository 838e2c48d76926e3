"""The sources that are not delimited text: frames, Parquet and JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from hotrank.errors import InputError
from hotrank.reading.columns.roles import Naming
from hotrank.reading.formats.delimited import Blocks
from hotrank.reading.formats.header import named
from hotrank.reading.rows import BATCH_ROWS, Batch, RowSource, trimmed
from hotrank.wording import quoted

# What messages call a frame.
FRAME = "the table"
_MAX_KEY_CHARACTERS = 2000  # a longer pattern is no quicker


@dataclass(frozen=True)
class Frames:
    """A table whose rows are fetched only when they are asked for."""

    headers: list[str]
    fetch: Callable[[], Iterable[pl.DataFrame]]


def frames_table(
    source: str, headers: list[str], frames: Callable[[], Iterable[pl.DataFrame]], naming: Naming
) -> RowSource:
    """A source whose columns have names and types of their own."""
    names = named(source, naming.every or [name.strip() for name in headers], len(headers), naming)

    def batches() -> Iterator[Batch]:
        row = 1
        for frame in frames():
            renamed = frame.rename(dict(zip(headers, names, strict=True)))
            plain = pl.DataFrame(list(map(_plain, renamed)))
            yield Batch(trimmed(plain), f"{source}, row", range(row, row + frame.height))
            row += frame.height

    return RowSource(source, names, batches)


def _plain(cells: pl.Series) -> pl.Series:
    """A column in one of the few types that the rest of reading knows."""
    if isinstance(cells.dtype, pl.Decimal):
        return cells.cast(pl.Float64 if cells.dtype.scale else pl.String)
    if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return cells.cast(pl.String)
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def parquet_table(source: str, scan: Callable[[], pl.LazyFrame], naming: Naming) -> RowSource:
    starts = range(0, scan().select(pl.len()).collect().item(), BATCH_ROWS)

    def frames() -> Iterator[pl.DataFrame]:
        return (scan().slice(start, BATCH_ROWS).collect() for start in starts)

    return frames_table(source, scan().collect_schema().names(), frames, naming)


def json_lines_table(source: str, blocks: Blocks, naming: Naming) -> RowSource:
    """A key may first appear on the last line, so the keys take a pass of their own."""
    keys: list[str] = []
    for lines, block in blocks():
        if not (keys and _has_only(keys, block)):
            keys = list(dict.fromkeys([*keys, *_objects(source, lines, block, None).columns]))
    names = named(source, naming.every or keys, len(keys), naming)

    def batches() -> Iterator[Batch]:
        for lines, block in blocks():
            frame = _objects(source, lines, block, keys)
            frame.columns = names
            numbers = np.asarray(lines)
            if frame.height < len(lines):
                numbers = numbers[[bool(line.strip()) for line in block.split(b"\n")[:-1]]]
            # Without a space or an escape, only an empty string needs trimming.
            bare = block.isascii() and b" " not in block and b"\\" not in block
            if not bare or any((cells == "").any() for cells in frame):
                frame = trimmed(frame)
            yield Batch(frame, f"{source}, line", numbers, is_ascii=bare)

    return RowSource(source, names, batches)


def _has_only(keys: list[str], block: bytes) -> bool:
    """Whether a block is flat objects with no other keys. This is far quicker than parsing it."""
    if sum(map(len, keys)) > _MAX_KEY_CHARACTERS:
        return False
    key = "|".join(map(pl.escape_regex, keys))
    value = r'"(?:[^"\\]|\\.)*"|[^,"{}\[\]]+'
    members = rf'^(?: *[{{,] *"(?:{key})" *: *(?:{value})| *\}}\n)*$'
    return bool(pl.Series([block]).cast(pl.String).str.contains(members).item())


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
