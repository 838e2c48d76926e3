"""A text file as blocks of UTF-8 that end where a row ends."""

import io
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from hotrank.errors import InputError, Option

# Small enough that a block's cells stay in the processor's cache, and memory stays flat.
BLOCK_BYTES = 4 << 20
MAX_ROW_BYTES = 16 << 20
# The encoding is detected from this much of the start.
SAMPLE_BYTES = 4 << 20
# What spreadsheets write. With fewer to choose from, a short file is told more surely.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "gb18030", "big5", "cp932", "cp949", "cp1251", "cp1252",
)  # fmt: skip


def count(block: bytes | memoryview, character: str) -> int:
    """As `bytes.count`, but several times as fast."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def detect_encoding(sample: bytes, source: str) -> str:
    import chardet

    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            f"{source} is not text, Parquet or a workbook. Save it as CSV, or give "
            f"{Option('encoding')}."
        )
    return "utf-8" if found == "ascii" else found.lower()


def text_pieces(stream: IO[bytes], encoding: str, source: str) -> Iterator[str]:
    """The text in pieces that may end anywhere. Every line ends with a bare line feed."""
    try:
        text = io.TextIOWrapper(stream, encoding)
        piece = text.read(1).removeprefix("\ufeff") + text.read(BLOCK_BYTES)
        while piece:
            # Finishing the line spares `text_blocks` two copies of the piece.
            piece += text.readline(BLOCK_BYTES)
            yield piece
            piece = text.read(BLOCK_BYTES)
    except (LookupError, UnicodeError) as error:
        cause, other = f"({error})", "cp1252" if encoding.startswith("utf") else "utf-8"
        if isinstance(error, UnicodeDecodeError):  # its position is in a piece, and not the file
            near = error.object[max(error.start - 30, 0) : error.end + 10]
            cause = f"where it says {near.decode(error.encoding, 'replace')!r}"
        raise InputError(
            f"{source} cannot be read as {encoding} {cause}. "
            f"Name its encoding, as in {Option('encoding', other)}, or save it as UTF-8."
        ) from error


def text_blocks(pieces: Iterable[str], source: str) -> Iterator[tuple[range, bytes]]:
    """Whole rows, with the numbers of their lines."""
    line, held = 1, b""
    for piece in pieces:
        held += piece.encode(errors="replace")
        end = _last_row_end(held)
        if len(held) - end > MAX_ROW_BYTES:
            raise InputError(f"{source}, line {line}: a row is over 16 MB. Is this a table?")
        if end:
            block, held = held[:end], held[end:]
            yield (lines := range(line, line + count(block, "\n"))), block
            line = lines.stop
    if held:
        block = held.rstrip(b"\n") + b"\n"
        yield range(line, line + count(block, "\n")), block


def _last_row_end(text: bytes) -> int:
    """Just past the last line end that is not inside a quoted cell."""
    end = text.rfind(b"\n") + 1
    if b'"' not in text or count(memoryview(text)[:end], '"') % 2 == 0:
        return end
    codes = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    closed = ends[np.searchsorted(np.flatnonzero(codes == ord('"')), ends) % 2 == 0]
    last = int(closed[-1]) + 1 if len(closed) else 0
    # A quote that stays open for this long is an inch mark, and opened nothing.
    return last if end - last < BLOCK_BYTES else end
