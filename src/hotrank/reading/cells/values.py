"""Cells as ids and numbers, however they were typed."""

import re

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Mask
from hotrank.reading.rows import Batch

# Whole numbers above this are not exact in a float.
MAX_EXACT = 2.0**53
# The words for an empty number or time, and for a flag's two values, in lower case.
BLANKS = ("na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "–", "—")
_YES, _NO = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
TRUTHS = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0")
_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
_SPACERS = "[ '’\u00a0\u202f]"
# One separator before three digits: it may mark thousands or decimals.
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9, "万": 1e4, "w": 1e4, "亿": 1e8}
_DRESSED = (
    r"(?i)^\(?(?<figures>[\d.,]*\d) ?(?<multiple>[kmbw万亿])?\+?"
    r"(?: ?(?:/|out of) ?(?<top>5|10|100))?"
    r"(?: ?(?:(?:star|rating|review|vote|view|like|point|download|play|student)s?|sold|%|"
    r"人?(?:评价|评分|付款)|条?(?:评论|点评)|[分星人次]))?\)?$"
)
# What a page shows in place of a rating or a count that it does not have.
_NOT_YET = (
    r"(?i)^(tbd|new|unknown|unrated|\?|--|暂无\w*|"
    r"(no|not|too few) [a-z ]*(rat|review|vote|avail)[a-z ]*)$"
)
# Words, and codes that would be spoilt as numbers: 007, +44, a card's 16 digits, 12E3.
_CODE = r"^(0\d|\+|\d{16,}$|\d+[eE]\d+$)|[^\d\s.,eE+\-−'’]"


def ids(batch: Batch, header: str) -> pl.Series:
    """Read ids as text. Floats lose their ".0", which pandas adds to integers if one is missing."""
    cells = batch[header]
    if cells.dtype.is_float():
        batch.refuse(cells.abs() > MAX_EXACT, header, "has lost digits. Store ids as text.")
        return cells.cast(pl.String).str.strip_suffix(".0")
    if batch.from_workbook:
        _refuse_errors(batch, header)
    return as_text(batch, header)


def ids_to_encode(batch: Batch, header: str, *, required: bool = False) -> pl.Series:
    """As `ids`, but integers stay so, as a `Codebook` is quicker with those."""
    cells = batch[header]
    if cells.dtype.is_integer() and not cells.has_nulls():
        return cells
    return required_ids(batch, header) if required else ids(batch, header)


def _refuse_errors(batch: Batch, header: str) -> None:
    if batch[header].dtype == pl.String:
        failed = batch[header].is_in(_ERRORS).fill_null(False)
        batch.refuse(failed, header, "is a formula's error. Mend the formula, or type a value.")


def required_ids(batch: Batch, header: str) -> pl.Series:
    cells = ids(batch, header)
    if cells.has_nulls():
        batch.refuse(cells.is_null(), header, "is not an id. Fill it in, or remove the row.")
    return cells


def as_text(batch: Batch, header: str) -> pl.Series:
    try:
        return batch[header].cast(pl.String)
    except pl.exceptions.PolarsError:
        batch.refuse(batch[header].is_not_null(), header, "is not a single value. Flatten it.")
        return pl.Series(header, [None] * len(batch), pl.String)


def is_blank(cells: pl.Series) -> pl.Series:
    """Which cells are empty, or a word such as NA. Not for ids, where NA is ordinary text."""
    return cells.str.to_lowercase().is_in(BLANKS).fill_null(True)


def _pattern(decimal: str) -> str:
    """A regex for numbers with this decimal mark, and any usual grouping of thousands."""
    group = re.escape("," if decimal == "." else ".")
    whole = rf"\d*|[1-9]\d{{0,2}}(?:(?:{group}\d{{2}})*{group}\d{{3}}|{_SPACERS}\d{{3}})+"
    return rf"^[+\-−]?(?:{whole})(?:{re.escape(decimal)}\d*)?(?:[eE][+-]?\d+)?$"


def decimal_mark(cells: pl.Series) -> str | None:
    """Infer the decimal mark, if some cell can be read in only one way."""
    point, comma = (cells.str.contains(_pattern(mark)) for mark in ".,")
    return "." if (point & ~comma).any() else "," if (comma & ~point).any() else None


def _column_mark(batch: Batch, figures: pl.Series) -> str | None:
    """The decimal mark, as these figures show it, or else as the rest of their column does."""
    header, file = figures.name, batch.file
    if (mark := decimal_mark(figures)) or not figures.str.contains(_AMBIGUOUS).any():
        return mark
    if file is not None and header in file.headers:
        if header not in file.decimal_marks:
            columns = (as_text(each, header).unique() for each in file.batches())
            marks = (decimal_mark(_undressed(each)[0]) for each in columns)
            file.decimal_marks[header] = next(filter(None, marks), None)
        mark = file.decimal_marks[header]
    return mark or ("." if batch.decimal_point else None)


def to_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Text as floats; null where it is not a number with this decimal mark."""
    group = "," if decimal == "." else "."
    plain = cells.str.normalize("NFKC").str.replace_all(f"{_SPACERS}|[{group}]", "")
    values = plain.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
    return pl.select(pl.when(cells.str.contains(_pattern(decimal))).then(values)).to_series()


def loose_numbers(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    """Text as floats, with a guess where 1,234 is ambiguous: enough to tell what a column is."""
    figures, multiples = _undressed(cells)
    return to_numbers(figures, decimal_mark(figures) or ("," if decimal_comma else ".")) * multiples


def _undressed(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Numbers as pages show them, such as `1.2K ratings`: the figures, and their multiples."""
    cells = cells.str.normalize("NFKC")
    parts = cells.str.extract_groups(_DRESSED).struct
    # Marks out of 5 and marks out of 10 are not to be compared.
    out_of = parts["top"].drop_nulls().head(1)
    figures = parts["figures"].set(~parts["top"].is_in(out_of.implode()).fill_null(True), None)
    multiples = parts["multiple"].str.to_lowercase().replace_strict(_MULTIPLES, default=1.0)
    return figures.fill_null(cells).rename(cells.name), multiples.fill_null(1.0)


def _checked_numbers(
    batch: Batch, cells: pl.Series, decimal: str, multiples: pl.Series
) -> pl.Series:
    values = to_numbers(cells, decimal)
    unread = values.is_null() & ~is_blank(cells) & ~cells.str.contains(_NOT_YET)
    batch.refuse(unread, cells.name, "is not a number. Correct it.")
    scaled = values * multiples
    return scaled.zip_with(multiples.abs() == 1, scaled.round())


def numbers(batch: Batch, header: str) -> Floats:
    """Finite numbers, NaN where blank. A lone separator marks decimals."""
    cells = batch[header]
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        cells = as_text(batch, header)
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        cells, multiples = _undressed(cells)
        has_comma = cells.str.contains(",", literal=True).any()
        values = _checked_numbers(
            batch, cells, _column_mark(batch, cells) or ("," if has_comma else "."), multiples
        )
    array = values.to_numpy()
    batch.refuse(np.abs(array) > MAX_EXACT, header, "is too large. Correct it.")
    return array


def quantities(batch: Batch, header: str, *, are_sales: bool = False) -> Floats:
    """Amounts, NaN where blank. 1,234 is over a thousand if that is the file's way to write it.

    Accounts write -4 as (4). A web page puts every count in brackets, but never a log's sales.
    """
    cells = batch[header]
    if cells.dtype != pl.String:
        return numbers(batch, header)
    if (plain := cells.cast(pl.Int32, strict=False)).count() == cells.count():
        return plain.cast(pl.Float64).to_numpy()
    _refuse_errors(batch, header)
    bracketed = cells.str.contains(r"^\([\d.,]+\)$").fill_null(False)
    are_accounts = are_sales or cells.str.contains(r"^-?[1-9][\d.,]*$").any()
    cells, multiples = _undressed(cells)
    is_signed = are_accounts and bracketed.any()
    if not ((unsure := cells.str.contains(_AMBIGUOUS) & (multiples == 1)).any() or is_signed):
        return numbers(batch, header)
    multiples = multiples.zip_with(~bracketed, -multiples) if is_signed else multiples
    decimal = _column_mark(batch, cells)
    if decimal is None:
        decimal = "," if batch.decimal_comma else "."
        batch.refuse(
            unsure & cells.str.contains(decimal, literal=True),
            header,
            "could have decimals or thousands. Write counts without separators.",
        )
    return _checked_numbers(batch, cells, decimal, multiples).to_numpy()


def whole_numbers(batch: Batch, header: str, *, signed: bool = False) -> Floats:
    """Counts, NaN where blank."""
    values = quantities(batch, header)
    batch.refuse(np.floor(values) < values, header, "is not a whole number. Correct it.")
    if not signed:
        batch.refuse(values < 0, header, "is negative, which it cannot be. Correct it.")
    return values


def truth(batch: Batch, header: str) -> pl.Series:
    """A column of flags as floats, from numbers or words; null where it is neither."""
    cells = batch[header]
    if not (cells.dtype.is_integer() or cells.dtype == pl.Boolean):
        cells = as_text(batch, header)
    values = cells.cast(pl.Float64, strict=False)
    if values.count() < cells.count():
        words = cells.str.to_lowercase().replace(TRUTHS).str.replace(",", ".", literal=True)
        values = words.cast(pl.Float64, strict=False)
    return values


def flags(batch: Batch, header: str, cure: str = "Correct it.") -> Mask:
    """A column that must hold true or false, where blank is false."""
    values = truth(batch, header)
    if (odd := ~values.is_in([0.0, 1.0]).fill_null(False) & batch[header].is_not_null()).any():
        batch.refuse(odd & ~is_blank(as_text(batch, header)), header, f"is not 0 or 1. {cure}")
    is_set: Mask = values.to_numpy() == 1
    return is_set


def typed(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    """Convert an attribute to numbers or booleans, if all its cells are and nothing is lost."""
    if cells.dtype != pl.String:
        return cells
    filled = cells.filter(~(is_blank(cells) | cells.is_in(_ERRORS)))
    if filled.is_empty():
        return cells
    if filled.str.to_lowercase().is_in(["true", "false"]).all():
        return cells.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    if filled.str.contains(_CODE).any():
        return cells
    decimal = decimal_mark(filled)
    if decimal is None and decimal_comma and filled.str.contains(".", literal=True).any():
        return cells
    decimal = decimal or ("," if decimal_comma else ".")
    values = to_numbers(cells, decimal).rename(cells.name)
    if values.count() < len(filled) or not values.is_finite().all():
        return cells
    is_whole = not filled.str.contains(f"[{decimal}eE]").any() and (values.abs() < MAX_EXACT).all()
    return values.cast(pl.Int64) if is_whole else values
