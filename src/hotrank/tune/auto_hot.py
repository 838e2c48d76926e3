"""`auto` for the hot goal: a forecast, unless later cuts show that something else does better."""

import time

from hotrank.evaluate.splits import TRAINING_SHARE
from hotrank.learn.forecast import fit_forecast
from hotrank.methods.base import Method, Task
from hotrank.methods.formula import Formula
from hotrank.methods.hot import COOLING, HACKERNEWS
from hotrank.tally.tallies import Tallies
from hotrank.tune.search import search
from hotrank.tune.stock import stock_formulas
from hotrank.tune.validation import HotValidation


def choose(tallies: Tallies, task: Task) -> Method:
    """Fit on the earlier cuts and judge on the later ones; a winning forecast then sees them all.

    A rival must lead by a standard error: on a small site the best of many is often just lucky.
    """
    deadline = time.monotonic() + task.budget
    validation = HotValidation(tallies, task)
    early = max(1, int(TRAINING_SHARE * len(validation.stacked.lists)))

    def objective(trial: Formula) -> float:
        return float(validation.ndcg(trial)[:early].mean())

    stock = stock_formulas(validation.stacked.schema, task)
    rivals = stock + [
        search(formula, tallies, objective, seed=task.seed, deadline=deadline)
        for formula in (HACKERNEWS, COOLING)
        if formula in stock
    ]
    forecast = validation.ndcg(fit_forecast(validation.stacked, task, early))[early:]
    leads = [validation.estimate(validation.ndcg(rival)[early:] - forecast) for rival in rivals]
    lead, rival = max(zip(leads, rivals, strict=True), key=lambda pair: pair[0].mean)
    return rival if lead.mean > lead.error else fit_forecast(validation.stacked, task)
