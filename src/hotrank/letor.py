"""A stand-in for svm_rank_learn and svm_rank_classify, and a way to make their input from a log."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import polars as pl

from hotrank.api import inputs
from hotrank.api.inputs import Data, NameList
from hotrank.arrays import Floats
from hotrank.errors import InputError
from hotrank.files import FilePath, replacing
from hotrank.learn.svmrank.hinge import PairwiseHinge
from hotrank.learn.svmrank.method import SVMRANK
from hotrank.learn.svmrank.solver import Solution, solve
from hotrank.learn.svmrank.svmlight import Examples, LinearModel
from hotrank.learn.svmrank.terms import RankingProblem
from hotrank.log.meaning import MAX_GRADE
from hotrank.methods.base import Task
from hotrank.metrics.lists import Lists
from hotrank.metrics.ndcg import ndcg
from hotrank.options import ReadOptions, Source
from hotrank.reading.reader import read
from hotrank.tally.tallies import Tallies

DEPTHS = (1, 3, 5, 10, 20)
_LINES_AT_ONCE = 200_000
# A wider column, such as of Unix times, is solved at this spread, where the arithmetic is sound.
# Its weight is so small either way that ½w², all that this alters, is some 1e-8 of the objective.
_WIDEST_SPREAD = 1e4


def learn(train: FilePath, model: FilePath, *, c: float = 0.01) -> Solution:
    """Solve the ranking SVM on the features as they are, and write svm_rank's model file."""
    cost = float(SVMRANK.configure({"c": c}).values["c"])
    examples = Examples.read(train).by_query()
    hinge = PairwiseHinge(examples.labels, Lists.of_runs(examples.queries))
    if hinge.is_empty:
        raise InputError(
            f"{train}: no query has two different labels, so there is nothing to learn. Check qid."
        )
    factors = _WIDEST_SPREAD / np.maximum(examples.spreads, _WIDEST_SPREAD)
    solution = solve(examples.scaled(factors), hinge, cost)
    solution = replace(solution, weights=solution.weights * factors)
    LinearModel(examples.indices, solution.weights).write(model, len(examples.labels))
    return solution


def classify(test: FilePath, model: FilePath, predictions: FilePath) -> dict[str, float]:
    """Write a score for each line, and give NDCG if the labels are grades and any is above 0."""
    linear, examples = LinearModel.read(model), Examples.read(test)
    scores = linear.predict(examples)
    with replacing(predictions) as scratch:
        pl.DataFrame([scores]).write_csv(scratch, include_header=False, float_precision=8)
    if not 0 < examples.labels.max() <= MAX_GRADE:
        return {}
    return {
        f"ndcg@{k}": ndcg(examples.labels, scores, groups=examples.queries, k=k) for k in DEPTHS
    }


@dataclass(frozen=True, eq=False)
class Export:
    """Lines of `label qid:N index:value ... # viewer item`. Iterating gives them in pieces."""

    _problem: RankingProblem
    _tallies: Tallies

    @property
    def notes(self) -> tuple[str, ...]:
        terms = enumerate(self._problem.terms, 1)
        names = ", ".join(f"{index} {term.name}" for index, term in terms)
        return (*self._tallies.log.notes, f"Features, standardised: {names}.")

    def save(self, path: FilePath) -> None:
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            file.writelines(self)

    def __iter__(self) -> Iterator[str]:
        problem, log = self._problem, self._tallies.log
        queries = np.repeat(np.arange(len(problem.lists)) + 1, problem.lists.lengths)
        # An id must not be able to start a line of its own.
        viewers, items = (
            pl.concat([catalog.ids, pl.Series(["-"])]).str.replace_all(r"[\s\p{Cc}]", "_")
            for catalog in (log.viewers, log.items)
        )
        for start in range(0, len(queries), _LINES_AT_ONCE):
            rows = slice(start, start + _LINES_AT_ONCE)
            columns = enumerate(problem.design.columns(rows), 1)
            fields = [
                _text(problem.labels[rows]),
                "qid:" + pl.Series(queries[rows]).cast(pl.String),
                *(f"{index}:" + _text(column) for index, column in columns),
                "# " + viewers.gather(problem.pairs.viewer[rows]),
                items.gather(problem.pairs.item[rows]) + "\n",
            ]
            yield pl.select(pl.concat_str(fields, separator=" ").str.join("")).item()


def export(
    data: Data,
    *,
    candidates: Source | None = None,
    features: NameList | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Export:
    """What `svmrank` learns from: a query per viewer, with popularity taken out of fold.

    With `candidates`, those pairs instead, labelled 0 and scaled as the training rows are.
    """
    log = read(data, candidates=candidates, **reading)
    SVMRANK.check(log.schema)
    tallies = Tallies(log, log.newest)
    problem = RankingProblem.pose(tallies, Task(features=inputs.names(features), seed=seed))
    if log.candidates is not None:
        problem = problem.for_candidates(log.candidates, tallies)
    return Export(problem, tallies)


def _text(numbers: Floats) -> pl.Series:
    return pl.Series(numbers).cast(pl.Float32).cast(pl.String).str.strip_suffix(".0")
