"""`auto`: whatever does best within the training data."""

from dataclasses import dataclass, replace
from typing import ClassVar

from hotrank.log.log import Log
from hotrank.methods.base import Goal, Method, Scores, Task
from hotrank.methods.params import Param
from hotrank.tally.tallies import Tallies
from hotrank.tune import auto_best, auto_hot


@dataclass(frozen=True, kw_only=True, repr=False)
class Auto(Method):
    """Fitting it gives the method that it chose, which is what gets saved and explained."""

    learns: ClassVar[bool] = True
    chooses: ClassVar[bool] = True

    def goal_for(self, log: Log) -> Goal:
        """A timed log of bare votes suggests a hot list.

        Ratings, or a record of what was shown and passed over, suggest a list for new viewers.
        """
        feedback = log.feedback
        has_lists = feedback.scale is not None or any(action.grade == 0 for action in feedback.used)
        return self._goal_or("best" if log.schema.untimed or has_lists else "hot")

    def _goal_or(self, otherwise: Goal) -> Goal:
        return "hot" if self.settings.get("goal", otherwise) == "hot" else "best"

    def fit(self, tallies: Tallies, task: Task) -> Method:
        goal = self._goal_or(task.goal)
        choose = auto_hot.choose if goal == "hot" else auto_best.choose
        return choose(tallies, replace(task, goal=goal))

    def scores(self, tallies: Tallies) -> Scores:
        task = Task(goal=self.goal_for(tallies.log))
        return self.fit(Tallies(tallies.log, tallies.now), task).scores(tallies)


AUTO = Auto(
    name="auto",
    summary="Tunes, picks or blends the other methods, on the training data alone.",
    needs="a log with viewers or times",
    params=(Param("goal", None, "what to fit for: best or hot", choices=("best", "hot")),),
)
