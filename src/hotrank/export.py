"""Writing a table of results as JSON, CSV, Parquet or a workbook, with text kept as text."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from hotrank.errors import InputError, Option
from hotrank.files import FilePath, replacing

MAX_SHEET_ROWS = 2**20 - 1
# A spreadsheet runs a cell that starts like this, unless it is simply a number.
_RUNNABLE = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def _guarded(text: pl.Series) -> pl.Series:
    runs = text.str.contains(_RUNNABLE) & ~text.str.contains(_NUMBER)
    return text.zip_with(~runs.fill_null(False), "'" + text).alias(text.name)


def _flat(frame: pl.DataFrame) -> list[pl.Series]:
    """Columns that fit in cells."""
    return [
        pl.Series(column.name, [str(value) for value in column.to_list()])
        if column.dtype.is_nested()
        else column
        for column in frame
    ]


def write_delimited(frame: pl.DataFrame, file: BinaryIO, separator: str = ",") -> None:
    headers = _guarded(pl.Series(frame.columns))
    columns = [_guarded(each) if each.dtype == pl.String else each for each in _flat(frame)]
    guarded = pl.DataFrame(dict(zip(headers, columns, strict=True)))
    guarded.write_csv(file, separator=separator)


def write_json(frame: pl.DataFrame, file: BinaryIO) -> None:
    file.write(f"{frame.write_json()}\n".encode())


def _write_for_excel(separator: str) -> Callable[[pl.DataFrame, BinaryIO], None]:
    def write(frame: pl.DataFrame, file: BinaryIO) -> None:
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        texts = [pl.Series(frame.columns), *(each for each in frame if each.dtype == pl.String)]
        if any((text.str.len_bytes() > text.str.len_chars()).any() for text in texts):
            file.write("\ufeff".encode())
            file.flush()
        write_delimited(frame, file, separator)

    return write


def _write_workbook(frame: pl.DataFrame, file: BinaryIO) -> None:
    import xlsxwriter

    if frame.height > MAX_SHEET_ROWS:
        raise InputError(
            f"A sheet holds {MAX_SHEET_ROWS:,} rows. Use {Option('top')}, or write CSV."
        )
    options = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "nan_inf_to_errors": True,
        "remove_timezone": True,
    }
    with xlsxwriter.Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet("ranking")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        for index, column in enumerate(frame):
            longest = max(len(str(value)) for value in [column.name, *column.head(200)])
            sheet.set_column(index, index, min(longest + 2, 60))
        sheet.write_row(0, 0, frame.columns, workbook.add_format({"bold": True}))
        for index, row in enumerate(pl.DataFrame(_flat(frame)).iter_rows(), start=1):
            sheet.write_row(index, 0, row)


WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], object]] = {
    ".csv": _write_for_excel(","),
    ".tsv": _write_for_excel("\t"),
    ".json": write_json,
    ".jsonl": pl.DataFrame.write_ndjson,
    ".parquet": pl.DataFrame.write_parquet,
    ".xlsx": _write_workbook,
}


def save_table(frame: pl.DataFrame, path: FilePath, suffix: str = "") -> None:
    """Write a table in the format that the path's extension names, whole or not at all."""
    writer = WRITERS.get(suffix or Path(path).suffix.lower())
    if writer is None:
        raise InputError(f"{path}: the format is not known. End it in one of {', '.join(WRITERS)}.")
    with replacing(path) as scratch, scratch.open("wb") as file:
        writer(frame, file)
