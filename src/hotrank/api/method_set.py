"""The methods that `compare` and `backtest` set side by side."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from hotrank import catalog
from hotrank.catalog import MethodLike
from hotrank.clock import format_instant
from hotrank.errors import InputError, Message, Option
from hotrank.evaluate.comparison import Comparison
from hotrank.log.log import Log
from hotrank.log.schema import Schema
from hotrank.methods.base import Goal, Method

Methods: TypeAlias = MethodLike | Sequence[MethodLike]


class MethodSet:
    """The methods to compare. Names are looked up before any data is read, so a typo fails fast."""

    def __init__(
        self, methods: Any, baseline: object, find: Callable[[Any], Method] = catalog.method
    ) -> None:
        """`methods` is one, a sequence or a mapping from labels, of whatever `find` takes."""
        labelled = methods if isinstance(methods, Mapping) else {}
        is_many = isinstance(methods, Sequence) and not isinstance(methods, str)
        listed = [] if methods is labelled else methods if is_many else [methods]
        self._named = list(map(find, listed))
        for name, each in labelled.items():
            try:
                self._named.append(replace(find(each), label=str(name)))
            except InputError as error:
                raise error.at(f"The method {name!r}") from None
        # A baseline that is among the methods is not read again, and may go by its label.
        specs = zip([*listed, *labelled.values()], self._named, strict=True)
        label = baseline if isinstance(baseline, str) else None
        same = (each for spec, each in specs if spec is baseline or str(each) == label)
        self._baseline = None if baseline is None else next(same, None) or find(baseline)

    @property
    def given(self) -> list[Method]:
        """The methods that the user named, the baseline included."""
        return [*self._named, *filter(None, [self._baseline])]

    def choose(
        self, goal: Goal, schema: Schema, usual: Callable[[], list[Method]] | None = None
    ) -> tuple[list[Method], Method | None]:
        """List the methods to run, each once under its own label, and pick out the baseline."""
        methods = self._named or (usual() if usual else catalog.usual(goal, schema))
        by_label: dict[str, Method] = {}
        for method in [*methods, *filter(None, [self._baseline])]:
            method.check(schema)
            label = str(method)
            while label in by_label and by_label[label].model() != method.model():
                label += "'"
            by_label.setdefault(label, replace(method, label=label))
        return list(by_label.values()), by_label[label] if self._baseline else None

    def annotated(
        self, comparison: Comparison, notes: tuple[str, ...], log: Log, start: float = -math.inf
    ) -> Comparison:
        """Add the notes to a comparison that tests `log` from `start`, and warn of any flattery."""
        warnings = filter(None, (flattery(method, log, start) for method in self.given))
        of_fitting = dict.fromkeys(note for row in comparison for note in row.outcome.fitted.notes)
        caveats = (*comparison.caveats, *dict.fromkeys(warnings))
        return replace(comparison, notes=(*notes, *of_fitting), caveats=caveats)


def flattery(method: Method, log: Log, start: float) -> str | None:
    """A warning, if a ranker learned from the events that it is being tested on."""
    if method.provenance is None:
        unknown = (
            f"{method} was fitted beforehand. If that was on this data, its score flatters, "
            "unless the test begins after what it learned from."
        )
        return unknown if method.fitted else None
    if not method.provenance.overlaps(log, start):
        return None
    until = method.provenance.until
    cure = f", or test it with a {Option('start')} after {format_instant(until)}" if until else ""
    return Message(
        f"This flatters {method}: it was fitted beforehand, to the events that it is tested on. "
        f"Go by the figure that `fit` gave{cure}."
    )
