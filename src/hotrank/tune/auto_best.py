"""`auto` for new viewers: the best stock formula, unless something does better on held-out ones."""

import time
from dataclasses import replace

from hotrank.learn.adjusted import ADJUSTED
from hotrank.learn.lambdamart import LAMBDAMART
from hotrank.methods.base import Method, Task
from hotrank.methods.formula import Formula
from hotrank.tally.tallies import Tallies
from hotrank.tune.exams import ViewerExam
from hotrank.tune.search import search
from hotrank.tune.stock import stock_formulas

# The lead, in standard errors, that is asked of a challenger with more ways to fit noise.
_CLEAR_LEAD = 1.5
_FORMULAS_TO_TUNE = 2


class _Contest:
    """Whichever method has done best so far, on the same lists."""

    def __init__(self, exam: ViewerExam, first: Method) -> None:
        self._exam, self.leader, self._marks = exam, first, exam.marks(first)

    def enter(self, method: Method, lead: float) -> None:
        marks = self._exam.marks(method)
        gain = self._exam.estimate(marks - self._marks)
        if gain.mean > lead * gain.error:
            self.leader, self._marks = method, marks


def choose(tallies: Tallies, task: Task) -> Method:
    """Try `adjusted`, then trees upon it, then tuned formulas, for as long as the budget lasts."""
    deadline = time.monotonic() + task.budget
    exam = ViewerExam(tallies, task)

    def mean(formula: Formula) -> float:
        return float(exam.marks(formula).mean())

    formulas = sorted(stock_formulas(tallies.schema, task), key=mean, reverse=True)
    contest, fitted = _Contest(exam, formulas[0]), dict[str, Method]()
    if task.ship is None and ADJUSTED.suits(tallies.schema):
        contest.enter(ADJUSTED, lead=0)
        fitted[ADJUSTED.name] = adjusted = ADJUSTED.fit(tallies, task)
        if adjusted.learned and time.monotonic() < deadline:
            forest = LAMBDAMART.upon(adjusted.learned, tallies, task)
            fitted[LAMBDAMART.name] = replace(LAMBDAMART, learned=forest, fitted=True)
            # Trees are slow to examine, so they must first convince the lists that they kept back.
            if forest.lead > 2 * _CLEAR_LEAD and time.monotonic() < deadline:
                contest.enter(LAMBDAMART, _CLEAR_LEAD)
    for formula in formulas[:_FORMULAS_TO_TUNE]:
        contest.enter(
            search(formula, tallies, mean, seed=task.seed, deadline=deadline), _CLEAR_LEAD
        )
    return fitted.get(contest.leader.name, contest.leader)
