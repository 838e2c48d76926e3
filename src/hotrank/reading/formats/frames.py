"""Sources whose columns have names and types of their own: data frames and Parquet."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, get_args

import polars as pl

from hotrank.errors import InputError
from hotrank.log.log import FrameLibrary
from hotrank.reading.columns.roles import Naming
from hotrank.reading.formats.header import named
from hotrank.reading.rows import BATCH_ROWS, Batch, RowSource, trimmed

# What messages call a frame.
FRAME = "the table"


@dataclass(frozen=True)
class Frames:
    """A table whose rows are fetched only when they are asked for."""

    headers: list[str]
    fetch: Callable[[], Iterable[pl.DataFrame]]


def frames_table(
    source: str, headers: list[str], frames: Callable[[], Iterable[pl.DataFrame]], naming: Naming
) -> RowSource:
    """Present a series of frames as a `RowSource`."""
    names = named(source, naming.every or [name.strip() for name in headers], len(headers), naming)

    def batches(_: object = ()) -> Iterator[Batch]:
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

    def part(start: int) -> pl.DataFrame:
        return scan().slice(start, BATCH_ROWS).collect()

    # The first part is read for a sample too.
    first = cache(partial(part, 0))

    def frames() -> Iterator[pl.DataFrame]:
        return (part(start) if start else first() for start in starts)

    return frames_table(source, scan().collect_schema().names(), frames, naming)


def is_spark_frame(source: object) -> bool:
    sql = sys.modules.get("pyspark.sql")
    return sql is not None and isinstance(source, sql.DataFrame)


def is_frame(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") or isinstance(source, pl.LazyFrame)


def library_of(source: object) -> FrameLibrary:
    """The library that a frame belongs to, or "polars" for any other source."""
    package = type(source).__module__.partition(".")[0]
    return next((name for name in get_args(FrameLibrary) if name == package), "polars")


def as_frames(source: Any) -> Frames:
    if isinstance(source, Frames):
        return source
    if isinstance(source, pl.LazyFrame):
        fetch = partial(source.collect_batches, chunk_size=BATCH_ROWS)
        return Frames(source.collect_schema().names(), fetch)
    source = source.toArrow() if is_spark_frame(source) else source
    if not is_frame(source):
        kind = type(source).__name__
        raise InputError(f"Cannot read a {kind}. Give a path, or a Polars, pandas or Arrow table.")
    # pandas keeps the keys of a `groupby` in its index.
    if hasattr(source, "reset_index") and any(source.index.names):
        source = source.reset_index()
    try:
        frame = pl.DataFrame(source)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read the table ({error}). Give each column one type.") from error
    return Frames(frame.columns, partial(frame.iter_slices, BATCH_ROWS))
