"""Parsing a block of delimited text with Polars, and checking that it misread nothing."""

from collections.abc import Collection

import numpy as np
import polars as pl

from hotrank.reading.formats.text import count
from hotrank.reading.rows import trimmed

# Parsers split on one character, so this one stands in for "::".
_UNIT = "\x1f"


def parse_regular(
    block: bytes, height: int, names: list[str], separator: str, integers: Collection[str] = ()
) -> pl.DataFrame | None:
    """The block's cells, or None unless each line is one full row."""
    has_quotes = separator != "::" and b'"' in block
    if separator == "::":
        block, separator = block.replace(b"::", _UNIT.encode()), _UNIT
    elif separator == " " and b"\t" in block:
        block = block.replace(b"\t", b" ")

    def parsed(integers: Collection[str]) -> pl.DataFrame | None:
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=separator,
                quote_char='"' if has_quotes else None,
                schema={name: pl.Int64 if name in integers else pl.String for name in names},
            )
        except pl.exceptions.PolarsError:
            return None
        return frame if frame.height == height else None

    frame = parsed(integers) if integers and not has_quotes else None
    if frame is not None:
        # NumPy reads a column that is in one piece without a copy.
        frame = frame.with_columns(frame[name].rechunk() for name in integers)
    if frame is None or not _fills(frame, block):
        frame = parsed(())
    if frame is None or (has_quotes and not _quotes_enclose_cells(block, separator)):
        return None
    # Polars refuses a long row, but pads a short one.
    if frame.to_series(-1).has_nulls() and not _has_full_rows(frame, block, separator, has_quotes):
        return None
    if separator == " " and any(frame.null_count().row(0)):
        return None
    padded = any(pad in block for pad in {b" ", b"\t"} - {separator.encode()})
    return trimmed(frame) if padded or has_quotes or not block.isascii() else frame


def _fills(frame: pl.DataFrame, block: bytes) -> bool:
    """Whether the cells, written plainly, fill the block. If not, 007 or +7 was read as 7."""
    # A separator or a line feed follows each cell.
    return sum(map(_bytes_in, frame)) + frame.height * frame.width == len(block)


def _bytes_in(cells: pl.Series) -> int:
    if cells.dtype == pl.String:
        return int(cells.str.len_bytes().sum())
    numbers = (cells.drop_nulls() if cells.has_nulls() else cells).to_numpy()
    low, high = int(numbers.min(initial=10**18)), int(numbers.max(initial=0))
    fewest, most = len(str(max(low, 0))), len(str(high))
    longer = (np.count_nonzero(numbers >= 10**digits) for digits in range(fewest, most))
    return fewest * len(numbers) + int(sum(longer))


def _has_full_rows(frame: pl.DataFrame, block: bytes, separator: str, has_quotes: bool) -> bool:
    """Whether there are as many separators as the cells need."""
    separators = frame.height * (frame.width - 1)
    if has_quotes:
        inside = frame.select(pl.all().str.count_matches(separator, literal=True).sum())
        separators += sum(inside.row(0))
    return count(block, separator) == separators


def _quotes_enclose_cells(block: bytes, separator: str) -> bool:
    """Whether every pair of quotes is round a whole cell. Polars misreads some that are not."""
    codes = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    # The block ends with a line feed, so that is also what precedes its first byte.
    outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    return bool(np.isin(outside, list(f'{separator}\n"'.encode()), kind="table").all())
