"""Everything that the runs share: the cases, the meaning of genes, and the stages to go through."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cgplex.cgp.cases import Case, EmptyFrames
from cgplex.cgp.genome import Function, Space
from cgplex.cgp.objectives import EndpointScore, Fitness, Objective, ThresholdIou
from cgplex.labels import IGNORE
from cgplex.pipeline.graph import Pipeline
from cgplex.settings import Settings


class Stage(NamedTuple):
    """A part of every run's budget. A scout starts afresh; the rest go on from those before."""

    name: str
    target: int
    share: float
    evolves_endpoint: bool


@dataclass(frozen=True)
class Problem:
    """A target is one output to evolve: the foreground, or one class among those still open."""

    settings: Settings
    template: Pipeline
    """The task and all that comes before the graph, with every input plane on offer."""
    cases: tuple[Case, ...]
    empty_frames: EmptyFrames
    class_order: tuple[int, ...]
    functions: tuple[Function, ...]
    endpoint: Function
    stages: tuple[Stage, ...]
    fitness: Fitness | None
    _objectives: dict[Any, Objective] = field(default_factory=dict, repr=False)

    def space(self, stage: Stage) -> Space:
        endpoint = self.endpoint if stage.evolves_endpoint else None
        return Space(len(self.template.inputs), self.functions, endpoint)

    def earlier(self, number: int) -> list[int]:
        """The numbers of the stages before this one that work on the same target."""
        return [n for n in range(number) if self.stages[n].target == self.stages[number].target]

    def target_cases(self, target: int) -> list[Case]:
        return [
            replace(case, labels=target_labels(case.labels, self.class_order, target))
            for case in self.cases
        ]

    def without_empty_cases(self, stage: Stage, score: float) -> float:
        """A search's score as it is shown: empty cases, which it counts as 1, can only cost."""
        filled = self._filled_shares[stage.target]
        return max(1 - (1 - score) / filled, 0.0) if filled else 0.0

    @cached_property
    def _filled_shares(self) -> list[float]:
        targets = map(self.target_cases, range(self.stages[-1].target + 1))
        return [float(np.mean([(case.labels > 0).any() for case in cases])) for cases in targets]

    def objective(self, stage: Stage) -> Objective:
        key = stage.target, stage.evolves_endpoint
        if (objective := self._objectives.get(key)) is None:
            cases, instances = self.target_cases(stage.target), self.template.task == "instance"
            objective = (
                EndpointScore(cases, instances, self.fitness, self.template.shrink)
                if stage.evolves_endpoint
                else ThresholdIou(cases)
            )
            self._objectives.clear()
            self._objectives[key] = objective
        return objective


def target_labels(labels: np.ndarray, class_order: Sequence[int], target: int) -> np.ndarray:
    """One class against the background and later classes. Earlier classes will cover the rest."""
    if not class_order:
        return labels
    taken = np.isin(labels, (IGNORE, *class_order[:target]))
    return np.where(taken, IGNORE, labels == class_order[target]).astype(np.int8)
