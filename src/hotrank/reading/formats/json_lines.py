"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from hotrank.errors import InputError
from hotrank.reading.columns.roles import Naming
from hotrank.reading.formats.delimited import Blocks
from hotrank.reading.formats.header import named
from hotrank.reading.rows import Batch, RowSource, trimmed
from hotrank.wording import quoted


def json_lines_table(source: str, blocks: Blocks, naming: Naming) -> RowSource:
    """Open JSON Lines. The keys take a pass of their own, as one may first appear at the end."""
    found: dict[str, None] = {}
    for lines, block in blocks():
        if not block.isspace():
            with _naming_the_line(source, lines, block):
                keys = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
            found |= dict.fromkeys(keys)
    names = named(source, naming.every or list(found), len(found), naming)

    def batches() -> Iterator[Batch]:
        for lines, block in blocks():
            if block.isspace():
                continue
            # Every value is read as text, because one key may hold numbers and strings by turns.
            with _naming_the_line(source, lines, block):
                frame = pl.read_ndjson(block, schema=dict.fromkeys(found, pl.String))
            frame.columns = names
            numbers = np.asarray(lines)
            if frame.height < len(lines):
                numbers = numbers[[bool(line.strip()) for line in block.split(b"\n")[:-1]]]
            yield Batch(trimmed(frame), f"{source}, line", numbers)

    return RowSource(source, names, batches)


@contextmanager
def _naming_the_line(source: str, lines: range, block: bytes) -> Iterator[None]:
    """Turn a failure to parse into an error that names the bad line."""
    try:
        yield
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
