"""Everything that the runs share: the cases, the functions to choose among, and the start."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cgplex.cgp.cases import Case, EmptyFrames
from cgplex.cgp.functions import Function
from cgplex.endpoints import Radii
from cgplex.operators import Operator
from cgplex.pipeline.graph import Pipeline
from cgplex.settings import Settings

Fitness = Callable[[np.ndarray, np.ndarray], float]
"""A user's score from 0 to 1, of the true labels (-1 is ignored) and the predicted ones."""


@dataclass(frozen=True)
class Problem:
    """A target is what a sum is evidence of: the foreground, the objects' cores, or one class."""

    settings: Settings
    template: Pipeline
    """The task and all that comes before the graph, with every input plane on offer."""
    screen: tuple[Case, ...]
    """The few small cases on which every candidate is tried first."""
    rest: tuple[Case, ...]
    images: int
    """How many training images the cases come from."""
    empty_frames: EmptyFrames
    radii: Radii
    functions: dict[Operator, Function]
    endpoint: Function
    fitness: Fitness | None
    start: Pipeline | None

    @property
    def cases(self) -> tuple[Case, ...]:
        return self.screen + self.rest

    @property
    def has_classes(self) -> bool:
        return self.template.task == "multiclass"

    @property
    def targets(self) -> int:
        return len(self.screen[0].targets)

    @cached_property
    def output_targets(self) -> tuple[int, ...]:
        """The target of each output. An endpoint's planes after the first all begin as cores."""
        count = self.targets if self.has_classes else len(self.endpoint.operator.inputs)
        return tuple(min(output, self.targets - 1) for output in range(count))

    @property
    def classes(self) -> int:
        return self.targets if self.has_classes else 1

    @property
    def max_nodes(self) -> int:
        return self.settings.max_nodes * self.classes

    @property
    def is_solved(self) -> bool:
        """Whether histograms give the best endpoint, so that it needs no tuning."""
        return self.endpoint.endpoint.is_solved and not self.fitness

    @property
    def is_paper(self) -> bool:
        return self.settings.preset == "paper"
