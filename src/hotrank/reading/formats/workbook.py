"""Excel workbooks, which are read whole."""

import io
import string
import zipfile
from functools import partial, reduce
from typing import IO, TYPE_CHECKING
from xml.etree import ElementTree
from xml.parsers import expat

import polars as pl

from hotrank.errors import InputError, Option
from hotrank.reading.columns.roles import Naming
from hotrank.reading.formats.header import HEAD_ROWS, Rows, find_header, locate
from hotrank.reading.rows import Batch, RowSource, held, trimmed
from hotrank.wording import suggest

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MAX_BYTES = 1_000_000_000  # unzipped
MAX_CELLS = 50_000_000  # from a sheet's first corner to its last, blanks included
_ZIP_MAGIC = b"PK\x03\x04"
WORKBOOK_MAGIC = (_ZIP_MAGIC, b"\xd0\xcf\x11\xe0")


def workbook_table(source: str, stream: IO[bytes], naming: Naming, sheet: str | None) -> RowSource:
    import fastexcel

    try:
        book = fastexcel.read_excel(_checked(source, stream.read(MAX_BYTES + 1)))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{source} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        grids = {name: _grid(book, name) for name in ([sheet] if sheet else book.sheet_names)}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, expat.ExpatError, RuntimeError) as error:
        raise InputError(
            f"{source} cannot be opened as a workbook ({str(error).splitlines()[0]}). "
            "Save it again as xlsx or CSV."
        ) from error
    chosen = _choose_sheet(source, {name: _top(grid) for name, grid in grids.items()}, naming)
    grid = grids[chosen]
    grid = grid.select(column for column in grid if column.count())
    header = find_header(source, _top(grid), naming)
    grid.columns = header.names
    if len(grids) > 1:
        remark = f"only the sheet {chosen!r} of {source} (see {Option('sheet')})"
        header.remarks[f"sheet {source}"] = remark
    rows = range(header.start + 1, grid.height + 1)
    frame = pl.DataFrame(list(map(_dated, grid[header.start :])))
    batch = Batch(frame, f"{source}, row", rows, from_workbook=True)
    return RowSource(source, header.names, held(batch), header.remarks)


def _grid(book: "ExcelReader", sheet: str) -> pl.DataFrame:
    """Load every cell as text, since a title or an id can make any column a mixed one."""
    load = partial(book.load_sheet, sheet, header_row=None, skip_rows=0)
    grid = load(dtypes="string").to_polars()
    rounded = {column.name: column.str.contains(r"^-?\d+\.\d{6,}$") for column in grid}
    if any(cells.any() for cells in rounded.values()):  # text has nine decimals at most
        exact = load(dtypes="float").to_polars().cast(pl.String)
        grid = grid.with_columns(
            pl.when(cells).then(exact[name]).fill_null(grid[name])
            for name, cells in rounded.items()
        )
    return trimmed(grid)


def _dated(cells: pl.Series) -> pl.Series:
    """Turn a column of date cells back into dates, so that it can be written out as it came."""
    moments = cells.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    if not 0 < moments.count() == cells.count() or not cells.str.contains(r"^\d{4}-").all():
        return cells
    return moments.dt.date() if (moments.dt.truncate("1d") == moments).all() else moments


def _top(grid: pl.DataFrame) -> Rows:
    return [[cell or "" for cell in row] for row in grid.head(HEAD_ROWS).rows()]


def _choose_sheet(source: str, tops: dict[str, Rows], naming: Naming) -> str:
    """Pick the one sheet that holds a table, passing over covers and pages of notes."""
    filled = [name for name, rows in tops.items() if any(map(any, rows))]
    tables = [name for name in filled if locate(tops[name], naming) is not None] or filled
    if len(tables) > 1:
        raise InputError(
            f"{source} has several sheets: {', '.join(map(repr, tables))}. Choose one with "
            f"{Option('sheet')}."
        )
    return (tables or list(tops))[0]


def _checked(source: str, content: bytes) -> bytes:
    """Refuse an oversized workbook, and rewrite error cells as text, or they would be blank."""
    if len(content) > MAX_BYTES:
        raise _too_large(source, f"is over {MAX_BYTES / 1e9:g} GB")
    if not content.startswith(_ZIP_MAGIC):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise _too_large(source, f"unzips to over {MAX_BYTES / 1e9:g} GB")
        mended = {}
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                sheet = _SheetScan(archive.open(name))
                if sheet.extent > MAX_CELLS:
                    raise _too_large(source, f"has a sheet that spans over {MAX_CELLS:,} cells")
                if sheet.has_errors:
                    mended[name] = _errors_as_text(archive.read(name))
        if not mended:
            return content
        with zipfile.ZipFile(rewritten := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, mended.get(name) or archive.read(name))
        return rewritten.getvalue()


class _SheetScan:
    """Measures a sheet's XML before it is loaded, since loading allocates every blank cell too."""

    def __init__(self, xml: IO[bytes]) -> None:
        self.has_errors = False
        self._cell, self._rows, self._columns = "", 0, set[str]()
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._visit
        parser.ParseFile(xml)

    def _visit(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "c" or tag.endswith(":c"):
            self._cell = attributes.get("r", "")
            self.has_errors |= attributes.get("t") == "e"
        elif tag in ("v", "is") or tag.endswith((":v", ":is")):
            letters = self._cell.rstrip(string.digits)
            self._columns.add(letters)
            self._rows = max(self._rows, int(self._cell[len(letters) :][:12] or 0))

    @property
    def extent(self) -> int:
        """The cells from corner to corner. One stray value can make billions."""
        last = max(self._columns, key=lambda letters: (len(letters), letters), default="")
        width = reduce(lambda sum_, letter: sum_ * 26 + letter - 64, last.upper().encode(), 0)
        return self._rows * width


def _errors_as_text(xml: bytes) -> bytes:
    sheet = ElementTree.fromstring(xml)
    for cell in sheet.iterfind(".//{*}c[@t='e']"):
        cell.set("t", "str")
    return bytes(ElementTree.tostring(sheet))


def _too_large(source: str, how: str) -> InputError:
    return InputError(f"{source} {how}, the limit for a workbook. Save its table as CSV.")
