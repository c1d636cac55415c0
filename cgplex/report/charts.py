"""Where a line chart's ticks and points go. The page's template draws them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from cgplex.report.pictures import BLUE, GREEN, ORANGE, PURPLE, RED, SKY
from cgplex.report.run import TrainingRun

WIDTH, HEIGHT = 520, 280
LEFT, RIGHT, TOP, BOTTOM = 54, WIDTH - 16, 12, HEIGHT - 42
MOST_RUNS = 8
_MOST_POINTS = 250
_COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY)

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """Round ticks that span the data, from one pixel position to another."""

    label: str
    ticks: Sequence[float]
    start_px: float
    end_px: float

    def place(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start_px + share * (self.end_px - self.start_px), 1)


@dataclass(frozen=True)
class Curve:
    """Curves with the same label have the same colour."""

    label: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    curves: Sequence[Curve]

    @property
    def colours(self) -> dict[str, tuple[int, int, int]]:
        labels = dict.fromkeys(curve.label for curve in self.curves)
        return {label: _COLOURS[number % len(_COLOURS)] for number, label in enumerate(labels)}

    def path(self, curve: Curve) -> str:
        """Steps, since a value holds until the next one."""
        (x, y), *rest = ((self.x.place(x), self.y.place(y)) for x, y in curve.points)
        return f"M{x} {y}h0" + "".join(f"H{x}V{y}" for x, y in rest)


def ticks(values: Sequence[float], least_step: float) -> list[float]:
    """Two to eight multiples of 1, 2 or 5 times a power of ten."""
    low, high = min(values), max(values)
    rough = max((high - low) / 6, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    if first == last:
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    return [round(step * number, 10) for number in range(first, last + 1)]


def chart(curves: Sequence[Curve], x_label: str, y_label: str, least_y_step: float) -> Chart:
    """A chart whose x is a count."""
    xs, ys = zip(*(point for curve in curves for point in curve.points), strict=True)
    x = Axis(x_label, ticks(xs, 1), LEFT, RIGHT)
    return Chart(x, Axis(y_label, ticks(ys, least_y_step), BOTTOM, TOP), curves)


def history_charts(run: TrainingRun) -> list[Chart]:
    """The parent's score and its active nodes, with a curve for each run and each stage."""
    rows = [row for row in run.history if row.run < MOST_RUNS]
    if not rows:
        return []
    scores, sizes = [], []
    for (_, label), group in groupby(rows, lambda row: (row.run, row.stage)):
        part = list(group)
        part = [*part[: -1 : math.ceil(len(part) / _MOST_POINTS)], part[-1]]
        scores.append(Curve(label, [(row.generation, row.parent_score) for row in part]))
        sizes.append(Curve(label, [(row.generation, row.active_nodes) for row in part]))
    return [
        chart(scores, "generation", _measure(run), 0.001),
        chart(sizes, "generation", "active nodes", 1),
    ]


def _measure(run: TrainingRun) -> str:
    if str(run.training.get("ranked_by")).endswith("fitness"):
        return "your fitness"
    return "smoothed AP50" if run.pipeline.task == "instance" else "IoU"
