"""Writing a table as an xlsx workbook, within what Excel can hold."""

import io
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from hotrank.errors import InputError, Option
from hotrank.export.cells import flat
from hotrank.files import discard, scratch_folder, writing_scratch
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


def _for_sheet(column: pl.Series) -> pl.Series:
    """A column as Excel can hold it: as text, if Excel would change or not show some value."""
    if column.dtype == pl.Duration:
        spans = column.dt.total_days(fractional=True)
        fits = spans.is_between(0, (_SHEET_DAYS[1] - _SHEET_DAYS[0]).days).all()
        return spans if fits else flat(column)
    column = flat(column)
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


def write_workbook(frame: pl.DataFrame, file: BinaryIO) -> str | None:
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
