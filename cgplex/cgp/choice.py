"""Choosing the next parent: guarded ε-lexicase over score and size, or one of its baselines.

Size comes first in half of all lexicase choices, so on its own the parent keeps collapsing to one
node. The guard admits only candidates near the best seen so far, which rules out a slow slide too.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from cgplex.cgp.evaluator import Evaluator, Scored
from cgplex.cgp.genome import Graph
from cgplex.selection import lexicase
from cgplex.settings import Settings

NODE_PENALTY = 0.0025
"""The score that a node must earn, times the square root of the error that is left.

A smaller gain on a few images is mostly luck, and the node would slow every later child.
"""
MILLISECONDS_PER_NODE = 2.0
"""An operator that takes this long per megapixel is penalised as two nodes."""


class Anchor(NamedTuple):
    """The best pipeline seen so far, after the size penalty."""

    score: float
    complexity: float


class Chooser:
    """Holds the guard's anchor."""

    def __init__(
        self,
        anchor: Anchor | None,
        parent: Scored,
        evaluator: Evaluator,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.anchor = anchor or Anchor(parent.score, _complexity(parent.graph))
        self.evaluator, self.settings, self.rng = evaluator, settings, rng

    def bar(self, graph: Graph, parent: Scored) -> float:
        """The score below which a child could not be chosen, and so need not be finished."""
        if self.settings.selection != "lexicase":
            return parent.score if self.settings.selection == "best" else -inf
        if graph.size < parent.graph.size or self.settings.cases == "images":
            return self._break_even(graph) - self.settings.tolerance
        return parent.score + self._break_even(graph) - self._break_even(parent.graph)

    def choose(self, candidates: list[Scored]) -> Scored:
        """The present parent comes first among the candidates."""
        if self.settings.selection == "best":
            # Children win ties, so that the search can drift across plateaus.
            return max(reversed(candidates), key=lambda candidate: candidate.score)
        guarded = self.settings.selection == "lexicase"
        if guarded:
            candidates = self._admit(candidates)
        if len(candidates) == 1:
            return candidates[0]
        sizes = np.array([each.graph.size for each in candidates], float)
        scores = [each.score - guarded * self._break_even(each.graph) for each in candidates]
        errors = np.column_stack([np.negative(scores), sizes])
        if self.settings.cases == "images":
            candidates = [self.evaluator.complete(each) for each in candidates]
            per_image = [c.curves[:, c.entry] for c in candidates if c.curves is not None]
            errors = np.hstack([errors, np.negative(per_image)])
        ties = sizes if guarded else None
        return candidates[
            lexicase(errors, 1, self.rng, epsilon="semi_dynamic", sizes=ties).indices[0]
        ]

    def _admit(self, candidates: list[Scored]) -> list[Scored]:
        best = max(candidates, key=self._margin)
        if self._margin(best) > 0:
            self.anchor = Anchor(best.score, _complexity(best.graph))
        floor = min(-self.settings.tolerance, self._margin(best))
        return [each for each in candidates if self._margin(each) >= floor]

    def _margin(self, candidate: Scored) -> float:
        return candidate.score - self._break_even(candidate.graph)

    def _break_even(self, graph: Graph) -> float:
        """The score at which this graph would be as good as the anchor."""
        penalty = NODE_PENALTY * sqrt(max(1 - self.anchor.score, 0))
        return self.anchor.score + penalty * (_complexity(graph) - self.anchor.complexity)


def _complexity(graph: Graph) -> float:
    return graph.size + graph.cost / MILLISECONDS_PER_NODE
