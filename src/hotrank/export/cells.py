"""Columns of any type, in forms that JSON and cells can hold."""

from typing import Any

import polars as pl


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


def json_column(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object:
        texts = [None if value is None else str(value) for value in column]
        return pl.Series(column.name, texts, pl.String)
    plain = column.to_frame("value").select(_for_json(pl.col("value"), column.dtype))
    return plain.to_series().alias(column.name)


def flat(column: pl.Series) -> pl.Series:
    """A column that fits in cells. Lists and structs become JSON."""
    column = json_column(column)
    if not column.dtype.is_nested():
        return column
    rows = column.to_frame("v").to_struct(column.name).struct.json_encode()
    return rows.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)


def shown_rows(frame: pl.DataFrame) -> list[tuple[Any, ...]]:
    """Rows as Python's values, with text for dates and durations if they are beyond its range."""
    try:
        return frame.rows()
    except (OverflowError, ValueError):
        columns = (c.cast(pl.String) if c.dtype.is_temporal() else c for c in map(flat, frame))
        return pl.DataFrame(list(columns)).rows()
