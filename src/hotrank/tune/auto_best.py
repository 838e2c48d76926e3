"""`auto` for new viewers."""

from hotrank.methods.base import Method, Task
from hotrank.tally.tallies import Tallies
from hotrank.tune.exams import ViewerExam
from hotrank.tune.stock import best_stock


def choose(tallies: Tallies, task: Task) -> Method:
    return best_stock(ViewerExam(tallies, task), tallies.schema, task)
