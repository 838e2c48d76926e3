"""The geometry of line charts. The page draws them, so they follow its colours and its width."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Point: TypeAlias = tuple[float, float]
_TICKS = 4


@dataclass(frozen=True)
class Axis:
    title: str
    show: Callable[[float], str] = "{:.3g}".format
    log: bool = False
    # Smaller values are better, as ranks are, so they go at the top.
    flipped: bool = False
    # The values to label; by default, round ones that span the data.
    ticks: Sequence[float] = ()


@dataclass(frozen=True)
class Chart:
    """A line chart, ready to draw. Positions are percentages of the plot, from its top left."""

    title: str
    caption: str
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: dict[str, str]


def line_chart(
    title: str, caption: str, lines: Mapping[str, Sequence[Point]], across: Axis, up: Axis
) -> Chart:
    xs, ys = zip(*(point for line in lines.values() for point in line), strict=True)
    x_ticks, to_x = _scale(xs, across, from_end=False)
    y_ticks, to_y = _scale(ys, up, from_end=not up.flipped)
    drawn = {
        name: " ".join(f"{to_x(x):.2f},{to_y(y):.2f}" for x, y in line)
        for name, line in lines.items()
    }
    return Chart(title, caption, across.title, up.title, x_ticks, y_ticks, drawn)


def round_ticks(low: float, high: float) -> list[float]:
    """A few multiples of 1, 2 or 5 times a power of ten that enclose a range."""
    rough = (high - low) / _TICKS if high - low > 1e-9 else 0.01
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough)
    first = math.floor(low / step)
    return [step * index for index in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _scale(
    values: Sequence[float], axis: Axis, *, from_end: bool
) -> tuple[list[tuple[float, str]], Callable[[float], float]]:
    """An axis's labelled ticks, and the function that places a value on it."""
    stretch: Callable[[float], float] = math.log10 if axis.log else float
    ticks = list(axis.ticks)
    if not ticks and axis.log:
        lowest, highest = math.floor(stretch(min(values))), math.ceil(stretch(max(values)))
        ticks = [10.0**power for power in range(lowest, max(highest, lowest + 1) + 1)]
    ticks = ticks or round_ticks(min(values), max(values))
    low, high = stretch(min(*values, *ticks)), stretch(max(*values, *ticks))

    def place(value: float) -> float:
        share = 100 * (stretch(value) - low) / (high - low or 1)
        return 100 - share if from_end else share

    return [(round(place(tick), 2), axis.show(tick)) for tick in ticks], place
