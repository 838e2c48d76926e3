"""Quick, repeatable tests of a method within the training data, for searches to run many times."""

from functools import cached_property
from typing import Protocol

import numpy as np

from hotrank.arrays import Floats
from hotrank.errors import InputError
from hotrank.evaluate.splits import Fold, split_log
from hotrank.evaluate.standings import HEADLINE
from hotrank.learn.panel import Panel
from hotrank.methods.base import Method, Task
from hotrank.metrics.uncertainty import Estimate, clustered
from hotrank.tally.tallies import Tallies

# Further folds would sharpen a search little, and slow every trial.
ENOUGH_PAIRS = 1_500_000


class Exam(Protocol):
    def marks(self, method: Method) -> Floats:
        """NDCG@10 on each of the same lists."""

    def estimate(self, marks: Floats) -> Estimate: ...


class ViewerExam:
    """Cross-validation on new viewers, or on later showings if the log names none."""

    def __init__(self, tallies: Tallies, task: Task) -> None:
        self._task = task
        self.folds: list[Fold] = []
        for fold in split_log(tallies, seed=task.seed).folds:
            if len(fold.test.approved):
                self.folds.append(fold)
            if sum(len(each.test) for each in self.folds) >= ENOUGH_PAIRS:
                break
        if not self.folds:
            raise InputError(
                f"{tallies.log.source} has too few approvals to learn from. "
                "Check --actions and --like, or give more data."
            )
        self._judges = [fold.test.judge([HEADLINE]) for fold in self.folds]

    def marks(self, method: Method) -> Floats:
        parts = []
        for fold, judge in zip(self.folds, self._judges, strict=True):
            fitted = method.fit(fold.train, self._task)
            parts.append(judge(fitted.pair_scores(fold.train, fold.test.pairs).key)[:, 0])
            fold.train.forget()
        marks = np.concatenate(parts)
        return marks[~np.isnan(marks)]

    def estimate(self, marks: Floats) -> Estimate:
        return clustered(marks, np.arange(len(marks)))


class HotExam:
    """A backtest over shortlists at past cuts."""

    def __init__(self, tallies: Tallies, task: Task) -> None:
        self._tallies, self._task = tallies, task

    @cached_property
    def panel(self) -> Panel:
        return Panel(self._tallies, self._task)

    def marks(self, method: Method) -> Floats:
        # What a method derives from all items must come from them, not from the shortlists.
        return self.panel.ndcg(method.freeze(self._tallies).scores(self.panel).key)

    def estimate(self, marks: Floats) -> Estimate:
        return self.panel.plan.estimate(marks)


def exam_for(tallies: Tallies, task: Task) -> Exam:
    return HotExam(tallies, task) if task.goal == "hot" else ViewerExam(tallies, task)
