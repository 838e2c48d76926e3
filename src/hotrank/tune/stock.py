"""The stock formulas that anything tuned or learned has to beat."""

from hotrank.clock import format_duration
from hotrank.errors import InputError, Option
from hotrank.formula.tree import Sum
from hotrank.log.schema import Schema
from hotrank.methods import best, hot
from hotrank.methods.base import Method, Task
from hotrank.methods.formula import Formula
from hotrank.tune.validation import Validation


def stock_formulas(schema: Schema, task: Task) -> list[Formula]:
    formulas = list(best.PUBLISHED_BEST)
    if task.goal == "hot":
        window = hot.DELICIOUS.configure({"window": format_duration(task.horizon or 24)})
        formulas = [window, *(each for each in hot.HOT if each is not hot.CONTROVERSIAL), best.NET]
    return [each for each in formulas if each.suits(schema) and ships(each, schema, task)]


def best_stock(validation: Validation, schema: Schema, task: Task) -> Formula:
    return max(stock_formulas(schema, task), key=lambda formula: validation.ndcg(formula).mean())


def ships(method: Method, schema: Schema, task: Task) -> bool:
    """Whether SQL over the kind of table that the task names can compute the method."""
    if task.ship is None or method.formula is None:
        return task.ship is None
    tallies = method.formula.bound(schema).tallies
    # A counts table has columns for an item's answers, but no times for its votes.
    return task.ship == "events" or all(
        not (each.window or each.rate) if isinstance(each, Sum) else each.stream == "answers"
        for each in tallies
    )


def refuse_unshippable(method: Method, schema: Schema, task: Task) -> None:
    if not ships(method, schema, task):
        raise InputError(
            f"SQL over a table of {task.ship} cannot compute {method}. "
            f"Use {Option('method', 'auto')}, which finds what it can, or change {Option('ship')}."
        )
