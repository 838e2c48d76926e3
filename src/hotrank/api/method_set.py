"""The methods that `compare` and `backtest` set side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from hotrank import catalog
from hotrank.catalog import MethodLike
from hotrank.evaluate.comparison import Comparison
from hotrank.log.schema import Schema
from hotrank.methods.base import Goal, Method

Methods: TypeAlias = MethodLike | Sequence[MethodLike]


class MethodSet:
    """The methods to compare. Names are looked up before any data is read, so a typo fails fast."""

    def __init__(self, methods: Methods, baseline: MethodLike | None) -> None:
        if isinstance(methods, str) or not isinstance(methods, Sequence):
            methods = [methods]
        self._named = [catalog.method(each) for each in methods]
        self._baseline = None if baseline is None else catalog.method(baseline)

    @property
    def given(self) -> list[Method]:
        """The methods that the user named, the baseline included."""
        return [*self._named, *filter(None, [self._baseline])]

    def choose(self, goal: Goal, schema: Schema) -> tuple[list[Method], Method | None]:
        """List the methods to run, each once under its own label, and pick out the baseline."""
        methods = self._named or catalog.usual(goal, schema)
        by_label: dict[str, Method] = {}
        for method in [*methods, *filter(None, [self._baseline])]:
            method.check(schema)
            label = str(method)
            while label in by_label and by_label[label].model() != method.model():
                label += "'"
            by_label.setdefault(label, replace(method, label=label))
        return list(by_label.values()), by_label[label] if self._baseline else None

    def annotated(self, comparison: Comparison, notes: tuple[str, ...]) -> Comparison:
        """Add the notes to a comparison, and a caveat for each method that was fitted earlier."""
        caveats = comparison.caveats + tuple(
            f"{method} was fitted beforehand. If that was on this data, its score flatters, "
            "unless the test begins after what it learned from."
            for method in self._named
            if method.fitted
        )
        of_fitting = dict.fromkeys(note for row in comparison for note in row.outcome.fitted.notes)
        return replace(comparison, notes=(*notes, *of_fitting), caveats=caveats)
