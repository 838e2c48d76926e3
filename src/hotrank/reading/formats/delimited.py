"""CSV and other delimited text. Polars parses regular blocks, and `csv` the irregular ones."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import islice

import numpy as np
import polars as pl

from hotrank.errors import InputError
from hotrank.reading.columns.roles import Naming
from hotrank.reading.formats.header import HEAD_ROWS, Rows, find_header, locate, usual_width
from hotrank.reading.formats.regular import parse_regular
from hotrank.reading.formats.text import MAX_ROW_BYTES
from hotrank.reading.rows import Batch, RowSource, trimmed
from hotrank.threads import in_parallel
from hotrank.wording import counted, quoted

Blocks = Callable[[], Iterator[tuple[range, bytes]]]
_SEPARATORS = ("\t", "::", ";", ",", "|", " ")
# The first blocks are read for a sample too, so they are parsed only once.
_KEPT_BLOCKS = 2


def delimited_table(source: str, blocks: Blocks, naming: Naming) -> RowSource:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_ROW_BYTES))
    head = _head(blocks())
    declared = head[0].strip('"\n') if head else ""
    if declared[:4].lower() == "sep=" and declared[4:] in _SEPARATORS:
        separator, head[0] = declared[4:], "\n"
    else:
        separator = max(_SEPARATORS, key=lambda each: _fit(_split(head, each), each, naming))
    records = list(_records(head, separator))
    header = find_header(source, _split(head, separator), naming)
    first_line = records[header.start - 1][0].stop + 1 if header.start else 1

    def below_header() -> Iterator[tuple[range, bytes]]:
        for lines, block in blocks():
            if (skip := first_line - lines.start) > 0:
                lines, block = lines[skip:], block.split(b"\n", skip)[-1]
            if lines:
                yield lines, block

    parse = partial(_parse, f"{source}, line", header.names, separator)
    first = cache(lambda: list(in_parallel(parse, islice(below_header(), _KEPT_BLOCKS))))

    def batches(integers: Collection[str] = ()) -> Iterator[Batch]:
        yield from first()
        if len(first()) == _KEPT_BLOCKS:
            rest = islice(below_header(), _KEPT_BLOCKS, None)
            yield from in_parallel(partial(parse, integers=integers), rest)

    return RowSource(source, header.names, batches, header.remarks)


def _head(blocks: Iterator[tuple[range, bytes]]) -> list[str]:
    lines = (line for _, block in blocks for line in io.BytesIO(block))
    return [line.decode() for line in islice(lines, HEAD_ROWS)]


def _split(lines: Sequence[str], separator: str) -> Rows:
    return [[cell.strip() for cell in cells] for _, cells in _records(lines, separator)]


def _fit(rows: Rows, separator: str, naming: Naming) -> tuple[float, ...]:
    """Score a separator on the first rows, as a sort key. Any text has spaces, so they lose."""
    found = locate(rows, naming)
    width, share = usual_width(rows[found or 0 :])
    if naming.every:
        return width == len(naming.every), width > 1, separator != " ", share
    if found is None:
        return False, False, width > 1 and share > 0.5, separator != " ", share
    named = len(rows[found])
    if separator == " " and named != width:
        return False, False, True
    return True, named > 1, separator != " ", share, named


def _records(lines: Sequence[str], separator: str) -> Iterator[tuple[range, list[str]]]:
    """Each row's cells, with the indices of the lines that it takes up."""
    if separator == "::":
        yield from ((range(at, at + 1), line.split("::")) for at, line in enumerate(lines))
        return
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    elif any('"' in line for line in lines):
        lines = _with_literal_quotes(lines, separator)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for cells in reader:
        yield range(start, reader.line_num), cells
        start = reader.line_num


def _with_literal_quotes(lines: Sequence[str], separator: str) -> list[str]:
    """Put quotes round each cell such as `"Weird" Al`, from which `csv` would drop them."""
    end = re.escape(separator)
    enclosed = rf'"(?:[^"]|"")*+"[ \t]*?(?=[{end}\n])'
    cell = rf'(?<![^{end}\n]) *(?:{enclosed}|("(?:[^"\n]|"")*+"[^{end}\n]+))'

    def mend(match: re.Match[str]) -> str:
        return '"{}"'.format(match[1].replace('"', '""')) if match[1] else match[0]

    return io.StringIO(re.sub(cell, mend, "".join(lines))).readlines()


def _parse(
    place: str,
    names: list[str],
    separator: str,
    numbered: tuple[range, bytes],
    integers: Collection[str] = (),
) -> Batch:
    """Parse a block of lines: quickly if it is regular, else row by row to name any bad line."""
    lines, block = numbered
    frame = parse_regular(block, len(lines), names, separator, integers)
    if frame is not None:
        return Batch(frame, place, lines, separator == ";", block.isascii())
    text = block.decode().split("\n")[:-1]
    rows, numbers = [], []
    for span, cells in _records([f"{line}\n" for line in text], separator):
        if (len(span) > 1 or span.stop == len(text)) and not _is_closed(text, span, separator):
            raise InputError(
                f"{place} {lines[span.start]}: a quote is not closed. "
                'Close it, and write any quote inside it twice ("").'
            )
        if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
            if not any(map(str.strip, cells)):
                continue
            raise InputError(
                f"{place} {lines[span.start]}: {quoted(text[span.start])} has "
                f"{counted(len(cells), 'cell')}, but the table has {len(names)}. "
                f"Mend or remove the row, and put quotes round any text that holds {separator!r}."
            )
        rows.append(cells[: len(names)])
        numbers.append(lines[span.start])
    frame = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    return Batch(trimmed(frame), place, np.array(numbers, dtype=int), separator == ";")


def _is_closed(text: Sequence[str], span: range, separator: str) -> bool:
    """Whether a row's quotes are sound. If not, it may have swallowed the rows below it."""
    if separator == "::":
        return True
    row = [f"{line.rstrip(' ')}\n" for line in text[span.start : span.stop]]
    reader = csv.reader(
        [*row, "\n"], delimiter=separator, skipinitialspace=True, strict=len(row) > 1
    )
    try:
        *_, last = reader
    except csv.Error:
        return False
    return not last
