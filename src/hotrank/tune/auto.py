"""`auto`: whatever does best within the training data."""

from dataclasses import dataclass, replace

from hotrank.log.log import Log
from hotrank.methods.base import Goal, Method, Scores, Task
from hotrank.methods.params import Param
from hotrank.tally.tallies import Tallies
from hotrank.tune import auto_best, auto_hot


@dataclass(frozen=True, kw_only=True, repr=False)
class Auto(Method):
    """Fitting it gives the method that it chose, which is what gets saved and explained."""

    def fit(self, tallies: Tallies, task: Task) -> Method:
        goal: Goal = "hot" if self.settings.get("goal", task.goal) == "hot" else "best"
        choose = auto_hot.choose if goal == "hot" else auto_best.choose
        return choose(tallies, replace(task, goal=goal))

    def scores(self, tallies: Tallies) -> Scores:
        task = Task(goal=natural_goal(self, tallies.log))
        return self.fit(Tallies(tallies.log, tallies.now), task).scores(tallies)


def natural_goal(method: Method, log: Log) -> Goal:
    """The goal to fit for where none is given.

    For `auto`, a timed log of bare votes suggests a hot list. Ratings, or a record of what was
    shown and passed over, suggest a list for new viewers.
    """
    if not isinstance(method, Auto):
        return method.goal
    if "goal" in method.settings:
        return "hot" if method.settings["goal"] == "hot" else "best"
    feedback = log.feedback
    has_lists = feedback.scale is not None or any(action.grade == 0 for action in feedback.used)
    return "best" if log.schema.untimed or has_lists else "hot"


AUTO = Auto(
    name="auto",
    summary="Tunes, picks or blends the other methods, on the training data alone.",
    needs="a log with viewers or times",
    params=(Param("goal", None, "what to fit for: best or hot", choices=("best", "hot")),),
)
