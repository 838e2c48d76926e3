"""Writing a table of results as JSON, CSV, Parquet or a workbook, with text kept as text."""

import io
from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from hotrank.errors import InputError, Option
from hotrank.files import FilePath, discard, replacing, scratch_folder, writing_scratch
from hotrank.wording import counted, listed, quoted

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 2**20 - 1, 2**14
# Excel counts in UTF-16, where an emoji is two.
MAX_CELL_LENGTH = 2**15 - 1
_SHEET_DIGITS = 15
# Excel's calendar is wrong before this first day.
_SHEET_DAYS = date(1900, 3, 1), date.max
_SHEET_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}
# A spreadsheet runs a cell that starts like this, unless it is simply a number.
_RUNNABLE = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def _guarded(text: pl.Series) -> pl.Series:
    runs = text.str.contains(_RUNNABLE) & ~text.str.contains(_NUMBER)
    return text.zip_with(~runs.fill_null(False), "'" + text).alias(text.name)


def _for_json(values: pl.Expr, kind: Any) -> pl.Expr:
    """Values in types that JSON has, at any depth. Bytes become hex, and durations ISO 8601."""
    match kind:
        case pl.Binary():
            return values.bin.encode("hex")
        case pl.Duration():
            return values.dt.to_string("iso")
        case pl.Categorical() | pl.Enum():
            return values.cast(pl.String)
        case pl.BaseExtension():
            return _for_json(values.ext.storage(), kind.ext_storage())
        case pl.Map():
            entry = pl.Struct({"key": kind.key, "value": kind.value})
            return _for_json(values.map.entries(), pl.List(entry))
        case pl.Array():
            return _for_json(values.arr.to_list(), pl.List(kind.inner))
        case pl.List():
            return values.list.eval(_for_json(pl.element(), kind.inner))
        case pl.Struct() if kind.fields:
            fields = enumerate(kind.fields)
            inner = (_for_json(values.struct[at], f.dtype).alias(f.name) for at, f in fields)
            return pl.when(values.is_not_null()).then(pl.struct(inner))
    return values


def _json_column(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object:
        texts = [None if value is None else str(value) for value in column]
        return pl.Series(column.name, texts, pl.String)
    plain = column.to_frame("value").select(_for_json(pl.col("value"), column.dtype))
    return plain.to_series().alias(column.name)


def _flat(column: pl.Series) -> pl.Series:
    """A column that fits in cells. Lists and structs become JSON."""
    column = _json_column(column)
    if not column.dtype.is_nested():
        return column
    rows = column.to_frame("v").to_struct(column.name).struct.json_encode()
    return rows.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)


def shown_rows(frame: pl.DataFrame) -> list[tuple[Any, ...]]:
    """Rows as Python's values, with text for dates and durations if they are beyond its range."""
    try:
        return frame.rows()
    except (OverflowError, ValueError):
        columns = (c.cast(pl.String) if c.dtype.is_temporal() else c for c in map(_flat, frame))
        return pl.DataFrame(list(columns)).rows()


def write_delimited(
    frame: pl.DataFrame, file: BinaryIO, separator: str = ",", *, for_excel: bool = False
) -> None:
    headers = _guarded(pl.Series(frame.columns))
    columns = [_guarded(each) if each.dtype == pl.String else each for each in map(_flat, frame)]
    texts = [headers, *(each for each in columns if each.dtype == pl.String)]
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    bom = for_excel and any((text.str.len_bytes() > text.str.len_chars()).any() for text in texts)
    guarded = pl.DataFrame(dict(zip(headers, columns, strict=True)))
    guarded.write_csv(file, separator=separator, include_bom=bom)


def write_json(frame: pl.DataFrame, file: BinaryIO) -> None:
    file.write(f"{pl.DataFrame(list(map(_json_column, frame))).write_json()}\n".encode())


def _write_json_lines(frame: pl.DataFrame, file: BinaryIO) -> None:
    pl.DataFrame(list(map(_json_column, frame))).write_ndjson(file)


def _for_sheet(column: pl.Series) -> pl.Series:
    """A column as Excel can hold it: as text, if Excel would change or not show some value."""
    if column.dtype == pl.Duration:
        spans = column.dt.total_days(fractional=True)
        fits = spans.is_between(0, (_SHEET_DAYS[1] - _SHEET_DAYS[0]).days).all()
        return spans if fits else _flat(column)
    column = _flat(column)
    if (kind := column.dtype) in (pl.Date, pl.Datetime):
        fits = column.dt.date().is_between(*_SHEET_DAYS).all()
    elif kind.is_integer() or kind.is_decimal():
        text = column.cast(pl.String)
        digits = text.str.replace(r"(\.\d*?)0*$", "$1").str.strip_chars_start("-0.")
        fits = (digits.str.count_matches(r"\d") <= _SHEET_DIGITS).all()
    else:
        return column
    return column if fits else column.cast(pl.String)


def _fitted(text: str) -> str:
    """Text that is cut short, if a cell cannot hold it."""
    units, room = text.encode("utf-16-le"), 2 * MAX_CELL_LENGTH
    if len(units) <= room:
        return text
    return units[: room - 2].decode("utf-16-le", "ignore") + "…"


def _write_workbook(frame: pl.DataFrame, file: BinaryIO) -> str | None:
    if frame.height > MAX_SHEET_ROWS:
        raise InputError(
            f"A sheet holds {MAX_SHEET_ROWS:,} rows. Use {Option('top')}, or write CSV."
        )
    if frame.width > MAX_SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {MAX_SHEET_COLUMNS:,} columns. Use {Option('keep')}, or write CSV."
        )
    # Zipped in memory, because xlsxwriter leaves a zip that it could not write open and noisy.
    with writing_scratch():
        folder = scratch_folder()
        try:
            cut = _fill_workbook(frame, zipped := io.BytesIO(), folder)
        finally:
            discard(folder)
    file.write(zipped.getbuffer())
    if not cut:
        return None
    return (
        f"Cut short {counted(len(cut), 'cell')} in {listed(list(dict.fromkeys(cut)))}, as a "
        f"workbook's cell holds {MAX_CELL_LENGTH:,} characters. Any other format keeps them whole."
    )


def _fill_workbook(frame: pl.DataFrame, file: BinaryIO, folder: Path) -> list[str]:
    """Write one sheet, and return the header of each cell that was cut short."""
    import xlsxwriter

    headers, cut = frame.columns, list[str]()

    def write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> Any:
        if (fitted := _fitted(text)) != text:
            if headers[column] in ("item", "viewer"):
                raise InputError(
                    f"The id {quoted(text)} is too long for a workbook's cell. Write CSV."
                )
            cut.append(headers[column])
        # xlsxwriter would take this for its own markup, and copy it into the XML unescaped.
        if fitted.startswith("<r>") and fitted.endswith("</r>"):
            return sheet.write_rich_string(row, column, *fitted.partition("r"))
        return sheet.write_string(row, column, fitted, style)

    options = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "tmpdir": str(folder),
        "use_zip64": True,
    }
    workbook = xlsxwriter.Workbook(file, options)
    sheet = workbook.add_worksheet("ranking")
    sheet.add_write_handler(str, write_text)
    sheet.freeze_panes(1, 0)
    cells = pl.DataFrame(list(map(_for_sheet, frame)))
    styles = []
    for index, (column, kind) in enumerate(zip(cells, frame.dtypes, strict=True)):
        longest = max(len(str(value)) for value in [column.name, *column.head(200)])
        sheet.set_column(index, index, min(longest + 2, 60))
        pattern = _SHEET_FORMATS.get(type(kind))
        styles.append(workbook.add_format({"num_format": pattern}) if pattern else None)
    try:
        sheet.write_row(0, 0, headers, workbook.add_format({"bold": True}))
        for row, values in enumerate(cells.iter_rows(), start=1):
            for index, value in enumerate(values):
                sheet.write(row, index, value, styles[index])
        workbook.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    return cut


def _write_parquet(frame: pl.DataFrame, file: BinaryIO) -> None:
    # Through memory, because Polars reports a full disk as a fault in the data.
    frame.write_parquet(packed := io.BytesIO())
    file.write(packed.getbuffer())


# A writer may return a note on what its format could not hold.
WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], str | None]] = {
    ".csv": partial(write_delimited, for_excel=True),
    ".tsv": partial(write_delimited, separator="\t", for_excel=True),
    ".json": write_json,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}


def save_table(frame: pl.DataFrame, path: FilePath, suffix: str = "") -> list[str]:
    """Write a table in the format that the path's extension names, whole or not at all.

    Returns notes on anything that the format could not hold.
    """
    writer = WRITERS.get(suffix or Path(path).suffix.lower())
    if writer is None:
        raise InputError(f"{path}: the format is not known. End it in one of {', '.join(WRITERS)}.")
    try:
        with replacing(path) as scratch, scratch.open("wb") as file:
            note = writer(frame, file)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: cannot write it ({cause}). Choose another format.") from error
    return [note] if note else []
