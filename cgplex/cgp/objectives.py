"""What a search maximises on one case. Each objective fills a curve of scores.

The threshold's curve has an entry for every level and polarity. An endpoint's has just one.
"""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Protocol

import numpy as np

from cgplex.cgp import kernels
from cgplex.cgp.cases import Case
from cgplex.cgp.genome import BoundOperator
from cgplex.endpoints import Endpoint
from cgplex.errors import CgplexError
from cgplex.labels import IGNORE
from cgplex.pipeline.finish import as_mask, as_objects

Fitness = Callable[[np.ndarray, np.ndarray], float]
"""A user's score from 0 to 1, of the true labels (-1 is ignored) and the predicted ones."""


class Objective(Protocol):
    width: int
    cost: float
    filled: np.ndarray
    """For each case, whether it holds any foreground."""
    patience: float
    """Racing drops a child that trails its bar by this many standard errors."""

    def fill(
        self, case: int, planes: list[np.ndarray], endpoint: BoundOperator | None, curve: np.ndarray
    ) -> None: ...

    def marked(self, planes: list[np.ndarray], endpoint: BoundOperator | None) -> np.ndarray:
        """For each entry of the curve, the share of the pixels that count as found."""


def slacks(amounts: Sequence[int], cases: Sequence[Case]) -> list[float]:
    """What to add to the top and bottom of each case's score.

    On an image with nothing in it, false positives then cost in proportion to what is usual
    elsewhere. A tile that happens to hold little is steadied in the same way.
    """
    usual = float(np.mean([amount for amount in amounts if amount] or [1]))
    return [
        max(usual - amount, 0.0) if case.is_tile or not amount else 0.0
        for amount, case in zip(amounts, cases, strict=True)
    ]


class ThresholdIou:
    """IoU at every threshold, from one histogram."""

    width, cost, patience = 2 * kernels.LEVELS, 0.5, 0.5

    def __init__(self, cases: Sequence[Case]) -> None:
        self.truths = [
            np.where(case.labels == IGNORE, kernels.IGNORED, case.labels > 0).astype(np.uint8)
            for case in cases
        ]
        amounts = [int(np.count_nonzero(case.labels > 0)) for case in cases]
        self.slacks, self.filled = slacks(amounts, cases), np.array(amounts) > 0

    def fill(
        self, case: int, planes: list[np.ndarray], endpoint: BoundOperator | None, curve: np.ndarray
    ) -> None:
        plane = np.ascontiguousarray(planes[0])
        kernels.threshold_curve(plane, self.truths[case], self.slacks[case], curve)

    def marked(self, planes: list[np.ndarray], endpoint: BoundOperator | None) -> np.ndarray:
        counts = np.bincount(planes[0].ravel(), minlength=kernels.LEVELS)[: kernels.LEVELS]
        below = counts.cumsum() / planes[0].size
        return np.concatenate([1 - below, below])


def best_entry(curve: np.ndarray) -> int:
    """The middle of the first run of maxima, which leaves the widest margin on both sides."""
    first = last = int(curve.argmax())
    while last + 1 < len(curve) and (last + 1) % kernels.LEVELS and curve[last + 1] == curve[first]:
        last += 1
    return (first + last) // 2


def threshold_at(entry: int) -> tuple[int, bool]:
    """The level of a threshold curve's entry, and whether the objects are bright."""
    return entry % kernels.LEVELS, entry < kernels.LEVELS


def entry_for(level: int, bright: bool) -> int:
    return level if bright else level + kernels.LEVELS


class EndpointScore:
    """Run the endpoint, and score it by soft average precision, IoU or the user's fitness."""

    width, cost, patience = 1, 1.0, 1.0

    def __init__(
        self, cases: Sequence[Case], instances: bool, fitness: Fitness | None, shrink: int
    ) -> None:
        self.shrink = shrink
        self.cases, self.instances, self.fitness = cases, instances, fitness
        self.iou = ThresholdIou(cases)
        self.filled = self.iou.filled
        self.objects = [_objects(case.labels) for case in cases] if instances else []
        self.slacks = slacks(
            [len(starts) - 1 for *_, starts in self.objects], cases[: len(self.objects)]
        )

    def fill(
        self, case: int, planes: list[np.ndarray], endpoint: BoundOperator | None, curve: np.ndarray
    ) -> None:
        found = self._run(planes, endpoint)
        if self.fitness:
            found = as_objects(found.astype(np.int32)) if self.instances else as_mask(found)
            curve[0] = checked_fitness(self.fitness, self.cases[case].labels, found)
        elif self.instances:
            found = np.ascontiguousarray(found, np.int32)
            curve[0] = kernels.soft_precision(found, *self.objects[case], self.slacks[case])
        else:
            levels = np.empty(self.iou.width)
            self.iou.fill(case, [(found > 0).view(np.uint8)], None, levels)
            curve[0] = levels[0]

    def marked(self, planes: list[np.ndarray], endpoint: BoundOperator | None) -> np.ndarray:
        return np.array([np.mean(self._run(planes, endpoint) > 0)])

    def _run(self, planes: list[np.ndarray], endpoint: BoundOperator | None) -> np.ndarray:
        assert endpoint and isinstance(endpoint.operator, Endpoint)
        parameters = dict(endpoint.parameters)
        for key in endpoint.operator.scaled_lengths or ():  # The search stays at the working size.
            length = parameters[key] / self.shrink
            parameters[key] = max(round(length), 1) if isinstance(parameters[key], int) else length
        return endpoint.operator.apply(planes, parameters)


def checked_fitness(fitness: Fitness, truth: np.ndarray, found: np.ndarray) -> float:
    score: Any = fitness(truth, found)
    if not (isinstance(score, Real | np.bool_) and 0 <= float(score) <= 1):
        raise CgplexError(f"A fitness must return a score from 0 to 1, the best, not {score}.")
    return float(score)


def _objects(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Flat indices of the ignored pixels and of the objects' pixels, and where each one starts."""
    flat = labels.ravel()
    pixels = np.flatnonzero(flat > 0)
    pixels = pixels[np.argsort(flat[pixels], kind="stable")]
    starts = np.unique(flat[pixels], return_index=True)[1]
    return np.flatnonzero(flat == IGNORE), pixels, np.append(starts, pixels.size)
