"""Letting a function of NumPy arrays take the columns of pandas, Polars and Arrow."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, cast

import polars as pl
from numpy.typing import NDArray

from hotrank.arrays import Floats
from hotrank.errors import InputError
from hotrank.reading.formats.frames import is_frame

P = ParamSpec("P")


def columnwise(function: Callable[P, Floats | float]) -> Callable[P, Any]:
    """Give a Series for Series, with their index, and an expression for Polars expressions."""

    def call(given: Mapping[int | str, Any]) -> Any:
        placed = (value for key, value in given.items() if isinstance(key, int))
        named = {key: value for key, value in given.items() if isinstance(key, str)}
        return cast("Callable[..., Any]", function)(*placed, **named)

    @wraps(function)
    def wrapper(*placed: P.args, **named: P.kwargs) -> Any:
        given: dict[int | str, Any] = dict([*enumerate(placed), *named.items()])
        if lazy := {key: value for key, value in given.items() if isinstance(value, pl.Expr)}:

            def compute(columns: Sequence[pl.Series]) -> pl.Series:
                return pl.Series(call(given | dict(zip(lazy, map(_array, columns), strict=True))))

            return pl.map_batches(list(lazy.values()), compute, return_dtype=pl.Float64)
        columns = {key: value for key, value in given.items() if is_frame(value)}
        return (
            _on_columns(lambda arrays: call(given | arrays), columns, function.__name__)
            if columns
            else call(given)
        )

    return wrapper


def _on_columns(
    compute: Callable[[dict[int | str, Any]], Floats], columns: Mapping[int | str, Any], name: str
) -> Any:
    import narwhals as nw

    first = nw.from_native(next(iter(columns.values())), eager_only=True, allow_series=True)
    index, arrays = nw.maybe_get_index(first), {}
    for key, column in columns.items():
        if index is not None and hasattr(column, "reindex") and not index.equals(column.index):
            if not index.is_unique or not index.sort_values().equals(column.index.sort_values()):
                raise InputError(
                    f"{name}: the indexes differ. Join the columns into one frame first."
                )
            column = column.reindex(index)
        arrays[key] = (
            _array(column)
            if isinstance(column, pl.Series)
            else nw.from_native(column, eager_only=True, allow_series=True).to_numpy()
        )
    scores = nw.new_series(name, compute(arrays), backend=first.implementation).to_native()
    return scores if index is None else scores.set_axis(index)


def _array(column: pl.Series) -> NDArray[Any]:
    """A column of lists, such as counts by star, has a second axis."""
    if column.dtype == pl.List:
        column = column.list.to_array(len(column[0]) if len(column) else 1)
    return column.to_numpy()
