"""`auto` for the hot goal."""

from hotrank.methods.base import Method, Task
from hotrank.tally.tallies import Tallies
from hotrank.tune.exams import HotExam
from hotrank.tune.stock import best_stock


def choose(tallies: Tallies, task: Task) -> Method:
    return best_stock(HotExam(tallies, task), tallies.schema, task)
