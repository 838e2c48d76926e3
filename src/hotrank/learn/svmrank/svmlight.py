"""The text formats of svm_rank: its data files, and its linear models."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.errors import InputError
from hotrank.files import FilePath, replacing
from hotrank.wording import quoted

if TYPE_CHECKING:
    from scipy.sparse import csr_array


_LARGEST = 1e30
_HEADER_LINES = 11
_LINES_AT_ONCE = 200_000
_DATA_CURE = "Write each line as: label qid:N index:value ... # comment"
_MODEL_CURE = "Give a linear model from `hotrank letor learn` or svm_rank_learn."


@dataclass(frozen=True, eq=False)
class Examples:
    """A row per line, in the file's order. The matrix has a column for each of `indices`."""

    labels: Floats
    queries: Ints
    indices: Ints
    matrix: "csr_array"

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """Queries come from `qid:` fields, else from PATH.query, else all rows are one query."""
        lines = _contents(_lines(path))
        if lines.is_empty():
            raise InputError(f"{path} has no examples. {_DATA_CURE}")
        labels, qids, indices, matrix = _parse(lines, path, _DATA_CURE)
        if not qids.count():
            return cls(labels, _queries_beside(path, len(labels)), indices, matrix)
        _refuse(lines, qids.is_null(), path, "it has no qid, and other lines do", _DATA_CURE)
        return cls(labels, qids.rank("dense").to_numpy(), indices, matrix)

    @property
    def width(self) -> int:
        return len(self.indices)

    def scores(self, weights: Floats) -> Floats:
        return np.asarray(self.matrix @ weights)

    def sums(self, pulls: Floats) -> Floats:
        return np.asarray(self.matrix.T @ pulls)

    def scaled(self, factors: Floats) -> Self:
        return replace(self, matrix=self.matrix.multiply(factors).tocsr())

    @property
    def spreads(self) -> Floats:
        """Each column's standard deviation."""
        shares = np.full(len(self.labels), 1 / len(self.labels))
        squares = np.asarray(self.matrix.power(2).T @ shares)
        spreads: Floats = np.sqrt(np.maximum(squares - self.sums(shares) ** 2, 0))
        return spreads

    def by_query(self) -> Self:
        rows = np.argsort(self.queries, kind="stable")
        return type(self)(self.labels[rows], self.queries[rows], self.indices, self.matrix[rows])


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A weight for each of some ascending feature indices, less a threshold."""

    indices: Ints
    weights: Floats
    threshold: float = 0.0

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """The header's counts are often wrong, so only its kernel and threshold are believed."""
        lines = _lines(path)
        if len(lines) <= _HEADER_LINES or not lines["text"][0].startswith("SVM-light"):
            raise InputError(f"{path} is not a model file. {_MODEL_CURE}")
        numbers = lines["text"].str.extract(r"^\s*([^\s#]*)").cast(pl.Float64, strict=False)
        if numbers[1] != 0:
            raise InputError(f"{path}, line 2: the kernel is not linear. {_MODEL_CURE}")
        threshold, vectors = numbers[_HEADER_LINES - 1], _contents(lines[_HEADER_LINES:])
        if threshold is None or not abs(threshold) <= _LARGEST or vectors.is_empty():
            raise InputError(f"{path}, line 11: a threshold and weights are due. {_MODEL_CURE}")
        alphas, _, indices, matrix = _parse(vectors, path, _MODEL_CURE)
        return cls(indices, np.asarray(matrix.T @ alphas), threshold)

    def write(self, path: FilePath, documents: int) -> None:
        weights = zip(self.indices.tolist(), self.weights.tolist(), strict=True)
        lines = [
            "SVM-light Version V6.20",
            "0 # kernel type",
            "3 # kernel parameter -d",
            "1 # kernel parameter -g",
            "1 # kernel parameter -s",
            "1 # kernel parameter -r",
            "empty# kernel parameter -u",
            f"{self.indices.max(initial=0)} # highest feature index",
            f"{documents} # number of training documents",
            "2 # number of support vectors plus 1",
            f"{self.threshold:.12g} # threshold b, and then the weights",
            " ".join(["1", *(f"{index}:{weight:.12g}" for index, weight in weights), "#"]),
        ]
        with replacing(path) as scratch:
            scratch.write_text("\n".join(lines) + "\n")

    def predict(self, examples: Examples) -> Floats:
        """A feature that the model has never met weighs nothing."""
        weights = np.zeros(examples.width)
        _, theirs, ours = np.intersect1d(examples.indices, self.indices, return_indices=True)
        weights[theirs] = self.weights[ours]
        return examples.scores(weights) - self.threshold


def _lines(path: FilePath) -> pl.DataFrame:
    try:
        # Only comments can hold anything but ASCII, and they are dropped.
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror}). Check the path.") from None
    return pl.DataFrame({"text": text.split("\n")}).with_row_index("line", 1)


def _contents(lines: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text").str.splitn("#", 2).struct[0].str.strip_chars()
    return lines.with_columns(text=text).filter(pl.col("text") != "")


def _parse(
    lines: pl.DataFrame, path: FilePath, cure: str
) -> tuple[Floats, pl.Series, Ints, "csr_array"]:
    """Each line's first number and its qid, the feature indices that occur, and their values."""
    from scipy.sparse import csr_array

    heads, entries = [], []
    for part in lines.with_row_index("row").iter_slices(_LINES_AT_ONCE):
        tokens = part.with_columns(token=pl.col("text").str.extract_all(r"\S+"))
        head = tokens.select(
            label=pl.col("token").list.first().cast(pl.Float64, strict=False),
            qid=pl.col("text").str.extract(r"\sqid:0*(\S+)"),
        )
        _refuse(part, ~_is_finite(head["label"]), path, "it does not begin with a number", cure)
        fields = tokens.select("row", "line", text=pl.col("token").list.slice(1))
        fields = fields.explode("text", empty_as_null=False, keep_nulls=False)
        fields = fields.filter(~pl.col("text").str.starts_with("qid:"))
        halves = fields["text"].str.splitn(":", 2).struct.unnest()
        index = halves[:, 0].cast(pl.UInt32, strict=False)
        value = halves[:, 1].cast(pl.Float64, strict=False)
        _refuse(fields, index.is_null() | ~_is_finite(value), path, "it is not index:value", cure)
        key = fields["row"].cast(pl.UInt64) * 2**32 + index
        _refuse(fields, ~key.is_first_distinct(), path, "the line gives its index twice", cure)
        heads.append(head)
        entries.append(pl.DataFrame({"row": fields["row"], "index": index, "value": value}))
    head, cells = pl.concat(heads), pl.concat(entries)
    indices = cells["index"].unique().sort().to_numpy()
    places = cells["row"].to_numpy(), np.searchsorted(indices, cells["index"].to_numpy())
    matrix = csr_array((cells["value"].to_numpy(), places), shape=(len(lines), len(indices)))
    return head["label"].to_numpy(), head["qid"], indices, matrix


def _is_finite(numbers: pl.Series) -> pl.Series:
    return (numbers.abs() <= _LARGEST).fill_null(False)


def _refuse(lines: pl.DataFrame, wrong: pl.Series, path: FilePath, cause: str, cure: str) -> None:
    if wrong.any():
        first = lines.filter(wrong).row(0, named=True)
        raise InputError(
            f"{path}, line {first['line']}: cannot read {quoted(first['text'])}: {cause}. {cure}"
        )


def _queries_beside(path: FilePath, rows: int) -> Ints:
    """LightGBM keeps the size of each query in a file of its own."""
    beside = Path(f"{os.fspath(path)}.query")
    if not beside.is_file():
        return np.zeros(rows, np.intp)
    lines, cure = _contents(_lines(beside)), "Give the size of each query, one to a line."
    sizes = lines["text"].cast(pl.UInt32, strict=False)
    _refuse(lines, sizes.is_null(), beside, "it is not a whole number", cure)
    if (total := sizes.cast(pl.Int64).sum()) != rows:
        raise InputError(f"{beside} adds up to {total:,} rows, and {path} has {rows:,}. {cure}")
    return np.repeat(np.arange(len(sizes)), sizes.to_numpy())
