"""Finding the header among the first rows of a sheet or a text file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from hotrank.contest import jiayuan
from hotrank.errors import InputError
from hotrank.reading.columns.roles import SKIP, Naming, has_numbers
from hotrank.wording import counted

HEAD_ROWS = 60
# Polars would take such a header to stand for many columns.
_PATTERN = re.compile(r"\*|\^.*\$", re.DOTALL)
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    start: int  # the index of the first row of data
    remarks: dict[str, str]


def usual_width(rows: Rows) -> tuple[int, float]:
    """The commonest number of cells in a row that is not blank, and the share that have it."""
    widths = Counter(len(row) for row in rows if any(row))
    width, times = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
    return width, times / max(widths.total(), 1)


def locate(rows: Rows, naming: Naming) -> int | None:
    """Find the header: the first row that names the id column and, unlike a title, is wide."""
    spanning = _spanning(rows)
    for index in spanning:
        # Further down, a word such as "movie" in a row of numbers is data.
        if naming.is_header(rows[index]) and not (index > spanning[0] and has_numbers(rows[index])):
            return index
    return None


def _spanning(rows: Rows) -> list[int]:
    """The rows that fill more than half as many cells as is usual below them."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = (median_low([*filter(None, filled[at + 1 :])] or [0]) for at in range(len(rows)))
    return [index for index, below in enumerate(usual) if 2 * filled[index] > below]


def find_header(source: str, rows: Rows, naming: Naming) -> Header:
    """Work out the columns' names and where the data starts, passing over any title rows."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{source} is empty. Give a file with a header and at least one row.")
    first, found = filled[0], locate(rows, naming)
    top = _spanning(rows)[0]
    if found is None or (found > top and naming.every):
        if names := naming.every or jiayuan.headers_for(source, rows[first]):
            return Header(named(source, names, len(rows[top]), naming), first, {})
        found = top
    remarks = {}
    if above := filled.index(found) + bool(naming.every):
        kind = "heading row" if naming.every else "title row"
        remarks[f"titles {source}"] = f"{counted(above, kind)} passed over"
    cells, (width, _) = rows[found], usual_width(rows[found + 1 :])
    if width and not any(cells[width:]):  # a separator after the last header
        cells = cells[:width]
    names = named(source, naming.every or cells, len(cells), naming)
    return Header(names, found + 1, remarks)


def named(source: str, names: Sequence[str], width: int, naming: Naming) -> list[str]:
    """Make a distinct header for each of `width` columns."""
    if len(names) != width:
        raise InputError(
            f"{source} has {counted(width, 'column')}, but {naming.option()} names {len(names)}. "
            "Name each one, with _ for any to skip, or give only some, as in item=HEADER."
        )
    headers: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        header = f"{SKIP}{number}" if name in ("", SKIP) else name
        # A repeat differs only by punctuation, so that it is seen to compete for the same role.
        while header in headers or _PATTERN.fullmatch(header):
            header += "_"
        headers[header] = None
    return list(headers)
