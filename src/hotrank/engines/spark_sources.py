"""A Spark DataFrame or a glob of files, as tables that executors can read side by side.

Each class has a `source` for the driver to name, which reads its rows only if they are counts.
`open` gives a table of the first rows, to find the columns' roles from, and a table for each part.
"""

import io
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate

import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from hotrank.engines.shards import batched
from hotrank.errors import InputError, Option
from hotrank.options import ReadOptions
from hotrank.reading.columns.roles import Naming
from hotrank.reading.formats.frames import FRAME, Frames, frames_table
from hotrank.reading.formats.sources import files_of, open_file
from hotrank.reading.rows import BATCH_ROWS, Batch, RowSource, held

PART_ROWS = 250_000
# The number of a part's first row, and its rows as an Arrow file.
_Packed = tuple[int, bytes]


class FileParts:
    """Each file is read by one task, with the reader that the local engine uses."""

    def __init__(self, path: str, session: Callable[[], SparkSession]) -> None:
        if path == "-" or "://" in path or (os.path.lexists(path) and not os.path.isfile(path)):  # noqa: PTH113
            raise InputError(
                f"{Option('engine', 'spark')} reads files that every worker has at the same path, "
                "such as 'logs/*.csv'. For any other source, give hotrank a Spark DataFrame in "
                "Python."
            )
        self.source, self._session = path, session

    def open(
        self, whole: RowSource, naming: Naming, options: ReadOptions
    ) -> tuple[RDD[RowSource], RDD[RowSource]]:
        files, context = files_of(self.source), self._session().sparkContext
        name, headers = whole.name, whole.headers

        def table(index: int) -> RowSource:
            remarks: dict[str, str] = {}

            # Opened on use, so that a file which a worker lacks is one more error in its report.
            def batches(integers: Collection[str] = ()) -> Iterator[Batch]:
                part = open_file(files[index], files[0], naming, options)
                yield from part.batches(integers)
                remarks.update(part.remarks)

            return RowSource(name, headers, batches, remarks)

        def head(_: int) -> RowSource:
            tables = map(table, range(len(files)))
            return RowSource(name, headers, lambda _=(): (b for t in tables for b in t.batches()))

        parts = context.parallelize(range(len(files)), len(files))
        return context.parallelize([0], 1).map(head), parts.map(table)


class FrameParts:
    """Rows keep the DataFrame's order, and are numbered as those of any other table."""

    def __init__(self, frame: DataFrame, keep: Callable[[RDD[_Packed]], RDD[_Packed]]) -> None:
        self._frame, self._keep = frame, keep
        self.source = Frames(frame.columns, lambda: [pl.DataFrame(frame.toArrow())])

    def open(
        self, whole: RowSource, naming: Naming, options: ReadOptions
    ) -> tuple[RDD[RowSource], RDD[RowSource]]:
        headers = list(whole.headers)
        plain = self._frame.toDF(*(f"c{index}" for index in range(len(headers))))
        rows = plain.mapInArrow(_packed, "height long, content binary").rdd
        packed = self._keep(rows.map(lambda row: (row.height, bytes(row.content))))
        sizes = packed.mapPartitions(lambda parts: [sum(height for height, _ in parts)]).collect()
        starts = [*accumulate(sizes, initial=1)]

        def numbered(index: int, parts: Iterable[_Packed]) -> Iterator[_Packed]:
            start = starts[index]
            for height, content in parts:
                yield start, content
                start += height

        table = partial(_table, headers=headers)
        parts = packed.mapPartitionsWithIndex(numbered)
        early = parts.filter(lambda part: part[0] <= BATCH_ROWS).repartition(1).glom()
        return early.map(lambda run: table(sorted(run))), parts.map(lambda part: table([part]))


def _packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    def pack(run: list[pa.RecordBatch]) -> pa.RecordBatch:
        frame, content = pl.DataFrame(pa.Table.from_batches(run)), io.BytesIO()
        frame.write_ipc(content, compression="lz4")
        return pa.record_batch({"height": [frame.height], "content": [content.getvalue()]})

    return batched(batches, PART_ROWS, pack)


def _table(parts: list[_Packed], headers: list[str]) -> RowSource:
    frames = [pl.read_ipc(content) for _, content in parts]
    frame = pl.concat(frames) if frames else pl.DataFrame(schema=headers)
    frame.columns = headers
    (batch,) = frames_table(FRAME, headers, lambda: [frame], Naming("", ())).batches()
    start = parts[0][0] if parts else 1
    batch = replace(batch, lines=range(start, start + len(batch)))
    return RowSource(FRAME, headers, held(batch) if len(batch) else held())
