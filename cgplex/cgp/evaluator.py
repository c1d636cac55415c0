"""Scoring children quickly: reuse the parent's images, remember scores, and race.

Memory is bounded by design: only the parent's node images and those of the children of one
generation are held, and the cases have a fixed budget of pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, sqrt

import numpy as np

from cgplex.cgp import kernels
from cgplex.cgp.cases import Case, EmptyFrames
from cgplex.cgp.genome import Genome, Graph
from cgplex.cgp.objectives import Objective, ThresholdIou, best_entry, threshold_at
from cgplex.endpoints import Endpoint

REMEMBERED = 4096

# Work is counted in nominal milliseconds: the operators' declared costs, plus these for Python.
CHILD_WORK, CASE_WORK, NODE_WORK = 0.12, 0.012, 0.015

RACE_SPREAD = 0.02
"""A first guess at how a lead varies between cases, over the root of the error that is left."""

_NEGLIGIBLE = 0.0005

Images = dict[int, np.ndarray]
Memory = dict[int, tuple[float, int] | None]
"""For a graph's key, its score and the entry of the curve that gives it; None if it was dropped."""


@dataclass
class Scored:
    """A genome that has been run on every case."""

    genome: Genome
    graph: Graph
    score: float
    entry: int
    curves: np.ndarray | None = None
    images: list[Images] = field(default_factory=list)
    """For each case, and then each empty frame."""
    factor: np.ndarray | float = 1.0
    """What the empty frames multiplied the curves by."""
    state: dict[str, np.ndarray] = field(default_factory=dict)
    """The endpoint's fitted arrays."""


class Evaluator:
    """Scores graphs on fixed cases. Results and `work` never depend on what is cached."""

    def __init__(
        self, cases: Sequence[Case], frames: EmptyFrames, objective: Objective, memory: Memory
    ) -> None:
        self.cases, self.frames, self.objective, self.memory = cases, frames, objective, memory
        self.work = 0.0
        inputs = [*(case.planes for case in cases), *frames.planes]
        self._megapixels = [planes[0].size / 1e6 for planes in inputs]
        self._images: list[Images] = [dict(enumerate(planes)) for planes in inputs]
        self._frames_first = False
        self._curves = np.empty(0)
        self._parent_score = 0.0
        self._thresholds: dict[int, tuple[int, bool]] = {}
        self._iou: ThresholdIou | None = None

    def adopt(self, parent: Scored) -> Scored:
        """Make this the graph whose images children reuse, and against which they race."""
        parent = self.complete(parent)
        assert parent.curves is not None
        undiscounted = parent.curves / parent.factor
        self._frames_first = undiscounted.mean(axis=0).max() > parent.score + _NEGLIGIBLE
        self._curves = parent.curves if self._frames_first else undiscounted
        self._parent_score = parent.score
        kept = (*range(len(self.cases[0].planes)), *parent.graph.nodes)
        self._images = [{key: images[key] for key in kept} for images in parent.images]
        self._thresholds = {key: self._thresholds[key] for key in self._thresholds.keys() & kept}
        parent.images = self._images
        return parent

    def complete(self, scored: Scored) -> Scored:
        """Give a remembered score its curves and images back."""
        return scored if scored.curves is not None else self.score(scored.genome, scored.graph)

    def score(self, genome: Genome, graph: Graph) -> Scored:
        """Run a graph on every case, without counting the work."""
        work = self.work
        scored = self._run(genome, graph, np.arange(len(self.cases)), -inf)
        self.work = work
        assert scored
        return scored

    def shuffled_cases(self, rng: np.random.Generator) -> np.ndarray:
        """A racing order. If few cases hold foreground, one comes first, so that gains show."""
        order, filled = rng.permutation(len(self.cases)), self.objective.filled
        if 2 * np.count_nonzero(filled) < len(filled):
            first = int(filled[order].argmax())
            order[[0, first]] = order[[first, 0]]
        return order

    def race(self, genome: Genome, graph: Graph, order: np.ndarray, bar: float) -> Scored | None:
        """Score a child case by case. None once it clearly will not reach the bar."""
        self.work += CHILD_WORK
        if graph.key in self.memory:
            known = self.memory[graph.key]
            return Scored(genome, graph, *known) if known else None
        scored = self._run(genome, graph, order, bar)
        self.memory[graph.key] = (scored.score, scored.entry) if scored else None
        if len(self.memory) > REMEMBERED:
            del self.memory[next(iter(self.memory))]
        return scored

    def parent_images(self, case: int) -> Images:
        return self._images[case]

    def charge(self, cost: float, case: int) -> None:
        """Count a node that was run on a case outside of scoring."""
        self.work += NODE_WORK + cost * self._megapixels[case]

    def best_threshold(self, key: int) -> tuple[int, bool]:
        """The level and polarity at which one of the parent's nodes best matches the foreground."""
        if key not in self._thresholds:
            self._iou = self._iou or ThresholdIou(self.cases)
            curves = np.zeros((len(self.cases), self._iou.width))
            for case in range(0, len(self.cases), len(self.cases) // 8 or 1):
                self._iou.fill(case, [self._images[case][key]], None, curves[case])
            self._thresholds[key] = threshold_at(best_entry(curves.sum(axis=0)))
        return self._thresholds[key]

    def _run(self, genome: Genome, graph: Graph, order: np.ndarray, bar: float) -> Scored | None:
        fresh = [(key, *node) for key, node in graph.nodes.items() if key not in self._images[0]]
        cost = sum([step.cost for _, step, _ in fresh]) + self.objective.cost
        cost += graph.endpoint.cost if graph.endpoint else 0
        overhead = CASE_WORK + NODE_WORK * (len(fresh) + (12 if graph.endpoint else 0))
        count, images = len(order), self._images.copy()

        def outputs(index: int) -> list[np.ndarray]:
            if images[index] is self._images[index]:
                images[index] = known = images[index].copy()
                for key, step, inputs in fresh:
                    known[key] = step.operator.apply([known[i] for i in inputs], step.parameters)
                self.work += overhead + cost * self._megapixels[index]
            return [images[index][i] for i in graph.outputs]

        endpoint, state = graph.endpoint, {}
        if endpoint and isinstance(endpoint.operator, Endpoint) and endpoint.operator.fitted:
            planes, labels = list(map(outputs, range(count))), [c.labels for c in self.cases]
            state = endpoint.operator.fit(planes, labels, endpoint.parameters)
            endpoint = endpoint._replace(parameters={**endpoint.parameters, **state})

        def discount() -> np.ndarray:
            frames = map(outputs, range(count, len(images)))
            return self.frames.discount([self.objective.marked(f, endpoint) for f in frames])

        # The empty frames come last, when few children are left. But if they cost the parent
        # something, they come first, so that a child gets credit for doing better there.
        factor = discount() if self._frames_first else None
        curves, sums = np.empty((count, self.objective.width)), np.zeros((2, self.objective.width))
        for seen, case in enumerate(order.tolist(), 1):
            self.objective.fill(case, outputs(case), endpoint, curves[case])
            if factor is not None:
                curves[case] *= factor
            if bar > -inf and seen < count:
                lead, spread = kernels.standing(curves, self._curves, order[:seen], sums)
                if self._parent_score + lead + self._doubt(spread, seen, count) < bar:
                    return None
        if factor is None:
            curves *= (factor := discount())
        mean = curves.mean(axis=0)
        entry = best_entry(mean)
        return Scored(genome, graph, float(mean[entry]), entry, curves, images, factor, state)

    def _doubt(self, spread: float, seen: int, count: int) -> float:
        """How much the unseen cases could still add: a standard error, with a guess at first."""
        guess = RACE_SPREAD * sqrt(max(1 - self._parent_score, 0))
        variance = (guess**2 / seen + spread**2 * (seen - 1)) / (seen - 1 + 1 / seen)
        return self.objective.patience * sqrt(variance * (1 / seen - 1 / count))
