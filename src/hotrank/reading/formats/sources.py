"""Any source as a `RowSource`. A new kind of source is one more case of `_open`."""

import glob
import gzip
import os
import sys
import weakref
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

import polars as pl

from hotrank.errors import InputError, Option
from hotrank.files import discard, scratch_folder, writing_scratch
from hotrank.options import ReadOptions, Source
from hotrank.reading.columns.roles import Naming
from hotrank.reading.columns.spellings import key
from hotrank.reading.formats.delimited import delimited_table
from hotrank.reading.formats.frames import FRAME, Frames, as_frames, frames_table, parquet_table
from hotrank.reading.formats.json_lines import (
    ARRAY_START,
    LINES_START,
    chosen_array,
    json_array_table,
    json_lines_table,
    wrapped_arrays,
)
from hotrank.reading.formats.postgres import Query, is_address, query_on, query_table
from hotrank.reading.formats.text import SAMPLE_BYTES, detect_encoding, text_blocks, text_pieces
from hotrank.reading.formats.tidy import tidied
from hotrank.reading.formats.workbook import WORKBOOK_MAGIC, workbook_table
from hotrank.reading.rows import Batch, RowSource


def open_table(source: Source | Query | Frames, naming: Naming, options: ReadOptions) -> RowSource:
    """The rows of a file, a glob of files, a frame or a query, less those that are not data."""
    parts = _open(source, naming, options)
    is_glob = len(parts) > 1 and isinstance(source, str | os.PathLike)
    return _together(str(source) if is_glob else parts[0].name, parts, parts[0])


def open_file(file: "File", first: "File", naming: Naming, options: ReadOptions) -> RowSource:
    """One file of a glob, under the headers of the glob's first."""
    part = _file_table(file, naming, options)
    model = part if file.path == first.path else _file_table(first, naming, options)
    return _together(part.name, [part], model)


def _together(name: str, parts: list[RowSource], first: RowSource) -> RowSource:
    files, remarks = [_under_headers_of(first, part) for part in parts], dict[str, str]()

    def batches(integers: Collection[str] = ()) -> Iterator[Batch]:
        for file in files:
            yield from (replace(batch, file=file) for batch in file.batches(integers))
            remarks.update(file.remarks)

    return RowSource(name, first.headers, batches, remarks)


def _under_headers_of(first: RowSource, part: RowSource) -> RowSource:
    rename = _matched(part, first)

    def batches(integers: Collection[str] = ()) -> Iterator[Batch]:
        own = [header for header in part.headers if rename.get(header, header) in integers]
        with reporting(part.name):
            for batch in part.batches(own):
                if part.headers == first.headers:
                    yield batch
                else:
                    yield replace(batch, frame=batch.frame.rename(rename)[list(first.headers)])

    return replace(part, headers=first.headers, batches=batches)


def _open(source: Source | Query | Frames, naming: Naming, options: ReadOptions) -> list[RowSource]:
    if is_address(source):
        is_data = naming.keyword == "columns"
        source = query_on(source, options.get("query") if is_data else None, "query")
    if isinstance(source, Query):
        return [query_table(source, naming)]
    if not isinstance(source, str | os.PathLike):
        frames = as_frames(source)
        return [frames_table(FRAME, frames.headers, frames.fetch, naming)]
    return [_file_table(file, naming, options) for file in files_of(os.fspath(source))]


def files_of(name: str) -> list["File"]:
    paths = [name]
    if name != "-" and not os.path.lexists(name):
        paths = sorted(glob.glob(os.path.expanduser(name), recursive=True)) or paths  # noqa: PTH111, PTH207
    return [File(path) for path in paths]


class File:
    """A file that can be opened again and again; a pipe is first copied to a scratch file."""

    def __init__(self, name: str) -> None:
        self.name = "standard input" if name == "-" else name
        self.path = Path(name).absolute()
        with reporting(self.name):
            if name == "-":
                self._copy(cast(BufferedIOBase, sys.stdin.buffer))
            elif not self.path.is_file():
                with self.path.open("rb") as pipe:
                    self._copy(pipe)

    def _copy(self, stream: BufferedIOBase) -> None:
        # Not a NamedTemporaryFile, which Windows cannot open a second time.
        with writing_scratch():
            self.path = scratch_folder() / "input"
            weakref.finalize(self, discard, self.path.parent)
            with self.path.open("wb") as copy:
                copy.writelines(self._arriving(stream))

    def _arriving(self, stream: BufferedIOBase) -> Iterator[bytes]:
        # `read` would wait for a full block, and keep a signal's handler waiting too.
        with reporting(self.name):
            yield from iter(stream.read1, b"")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, unzipped."""
        with reporting(self.name), self.path.open("rb") as stream:
            zipped = stream.peek(2).startswith(b"\x1f\x8b")
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if zipped else stream

    def text(self, encoding: str) -> Iterator[str]:
        with self.open() as stream:
            yield from text_pieces(stream, encoding, self.name)


def _file_table(file: File, naming: Naming, options: ReadOptions) -> RowSource:
    """Formats are told by their first bytes, since a pipe has no extension and a name can lie."""
    with file.open() as stream:
        head = stream.read(SAMPLE_BYTES)
        if head.startswith(b"PAR1"):
            return parquet_table(file.name, lambda: pl.scan_parquet(file.path, glob=False), naming)
        if head.startswith(WORKBOOK_MAGIC):
            stream.seek(0)
            return tidied(workbook_table(file.name, stream, naming, options.get("sheet")))
    encoding = options.get("encoding") or detect_encoding(head, file.name)

    def blocks() -> Iterator[tuple[range, bytes]]:
        return text_blocks(file.text(encoding), file.name)

    start = next(file.text(encoding), "")
    if ARRAY_START.match(start):
        table = json_array_table(file.name, file.text(encoding), naming)
    elif LINES_START.match(start) and (arrays := wrapped_arrays(file.text(encoding), naming)):
        table = json_array_table(
            file.name, [chosen_array(file.name, arrays, options.get("sheet"))], naming
        )
    elif LINES_START.match(start):
        table = json_lines_table(file.name, blocks, naming)
    else:
        table = tidied(delimited_table(file.name, blocks, naming))
    if not (options.get("encoding") or encoding.startswith("utf")):
        remark = f"{file.name} decoded as {encoding} (see {Option('encoding')})"
        table.remarks[f"encoding {file.name}"] = remark
    return table


def _matched(part: RowSource, first: RowSource) -> dict[str, str]:
    """The headers of one file of a glob, as the first file spells them."""
    if set(part.headers) == set(first.headers):
        return {}
    if sorted(map(key, part.headers)) != sorted(map(key, first.headers)):
        raise InputError(
            f"{part.name} has the columns {', '.join(part.headers)}, but {first.name} has "
            f"{', '.join(first.headers)}. Files that are read together need the same columns."
        )
    return dict(zip(sorted(part.headers, key=key), sorted(first.headers, key=key), strict=True))


@contextmanager
def reporting(source: str) -> Iterator[None]:
    """Turn a missing or damaged file into a message."""
    try:
        yield
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(
            f"{source}: cannot read it ({cause}). Check the path, and that the file is whole."
        ) from error
