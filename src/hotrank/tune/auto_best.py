"""`auto` for new viewers: the best stock formula, unless something does better on held-out ones."""

import time
from dataclasses import replace

from hotrank.learn.adjusted.method import ADJUSTED
from hotrank.learn.lambdamart.method import LAMBDAMART
from hotrank.methods.base import Method, Task
from hotrank.methods.formula import Formula
from hotrank.tally.tallies import Tallies
from hotrank.tune.search import search
from hotrank.tune.stock import stock_formulas
from hotrank.tune.validation import ViewerValidation

# The lead, in standard errors, that is asked of a challenger with more ways to fit noise.
_CLEAR_LEAD = 1.5
_FORMULAS_TO_TUNE = 2


class _Selection:
    """Whichever method has done best so far, on the same lists."""

    def __init__(self, validation: ViewerValidation, first: Method) -> None:
        self._validation, self.leader, self._ndcg = validation, first, validation.ndcg(first)

    def challenge(self, method: Method, lead: float) -> None:
        ndcg = self._validation.ndcg(method)
        gain = self._validation.estimate(ndcg - self._ndcg)
        if gain.mean > lead * gain.error:
            self.leader, self._ndcg = method, ndcg


def choose(tallies: Tallies, task: Task) -> Method:
    """Try `adjusted`, then trees upon it, then tuned formulas, for as long as the budget lasts."""
    deadline = time.monotonic() + task.budget
    validation = ViewerValidation(tallies, task)

    def mean(formula: Formula) -> float:
        return float(validation.ndcg(formula).mean())

    formulas = sorted(stock_formulas(tallies.schema, task), key=mean, reverse=True)
    selection, fitted = _Selection(validation, formulas[0]), dict[str, Method]()
    if task.ship is None and ADJUSTED.suits(tallies.schema):
        selection.challenge(ADJUSTED, lead=0)
        fitted[ADJUSTED.name] = adjusted = ADJUSTED.fit(tallies, task)
        if adjusted.learned and time.monotonic() < deadline:
            forest = LAMBDAMART.upon(adjusted.learned, tallies, task)
            fitted[LAMBDAMART.name] = replace(LAMBDAMART, learned=forest, fitted=True)
            # Trees are slow to examine, so they must first convince the lists that they kept back.
            if forest.lead > 2 * _CLEAR_LEAD and time.monotonic() < deadline:
                selection.challenge(LAMBDAMART, _CLEAR_LEAD)
    for formula in formulas[:_FORMULAS_TO_TUNE]:
        selection.challenge(
            search(formula, tallies, mean, seed=task.seed, deadline=deadline), _CLEAR_LEAD
        )
    return fitted.get(selection.leader.name, selection.leader)
