"""A text file as blocks of UTF-8 that end where a row ends."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from hotrank.errors import InputError

# Small enough that a block's cells stay in the processor's cache, and memory stays flat.
BLOCK_BYTES = 4 << 20
MAX_ROW_BYTES = 16 << 20
_RETURN = re.compile(rb"\r(?!\Z)")
# What spreadsheets write. With fewer to choose from, a short file is told more surely.
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "gb18030", "big5", "cp932", "cp949", "cp1251", "cp1252",
)  # fmt: skip


def count(block: bytes | memoryview, character: str) -> int:
    """As `bytes.count`, but several times as fast."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def decoded(
    stream: IO[bytes], source: str, encoding: str | None, remarks: dict[str, str]
) -> Iterator[bytes]:
    """The stream in UTF-8, in pieces."""
    decoder = None
    while piece := stream.read(BLOCK_BYTES) + stream.readline(MAX_ROW_BYTES):
        if not encoding and piece.isascii() and b"\0" not in piece:
            yield piece
            continue
        if not encoding:
            encoding = _detect(piece, source)
            if not encoding.lower().startswith("utf"):
                remarks[f"encoding {source}"] = f"{source} decoded as {encoding} (see --encoding)"
        try:
            "".encode(encoding)  # refuses the codecs that are not for text
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(piece, final=len(piece) < BLOCK_BYTES)
            yield text.removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"{source} cannot be read as {encoding} ({error}). "
                "Name its encoding, as in --encoding gbk, or save it as UTF-8."
            ) from error


def _detect(piece: bytes, source: str) -> str:
    import chardet

    found = chardet.detect(piece, max_bytes=len(piece), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            f"{source} is not text, Parquet or a workbook. Save it as CSV, or give --encoding."
        )
    return found


def blocks(pieces: Iterable[bytes], source: str) -> Iterator[tuple[range, bytes]]:
    """Whole rows, with the numbers of their lines. Every line ends with a bare line feed."""
    line, held = 1, b""
    for piece in pieces:
        held += piece
        if b"\r" in held:
            # A return at the very end may be half of a pair, so it waits for the next piece.
            held = _RETURN.sub(b"\n", held.replace(b"\r\n", b"\n"))
        end = _last_row_end(held)
        if len(held) - end > MAX_ROW_BYTES:
            raise InputError(f"{source}, line {line}: a row is over 16 MB. Is this a table?")
        if end:
            block, held = held[:end], held[end:]
            yield (lines := range(line, line + count(block, "\n"))), block
            line = lines.stop
    if held:
        block = held.rstrip(b"\r\n") + b"\n"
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
