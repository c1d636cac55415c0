"""Random branches, and small changes to one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cgplex.cgp.functions import Function
from cgplex.cgp.graph import (
    Computed,
    InputNode,
    Node,
    OperatorNode,
    SumNode,
    active,
    is_evidence,
    substitute,
)
from cgplex.cgp.problem import Problem
from cgplex.operators import find
from cgplex.operators.evidence import EVEN_ODDS

T = TypeVar("T")
BRANCH_NODES = MOST_DEPTH = 3
SCALES = 1, 1, 2, 2, 4
ATTEMPTS = 100
_SMOOTH = find("smooth")


def pick(items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.random() * len(items))]


def nudge(function: Function, position: int, value: Any, rng: np.random.Generator) -> Any:
    """A value of this parameter near the given one."""
    values = function.values[position]
    distance = 1 + int(abs(rng.normal()) * min(len(values) / 7, 12))
    place = function.place(position, value) + (distance if rng.random() < 0.5 else -distance)
    return values[min(max(place, 0), len(values) - 1)]


def put(items: tuple[T, ...], at: int, item: T) -> tuple[T, ...]:
    return (*items[:at], item, *items[at + 1 :])


class Mutation:
    """Makes branches that read the inputs and the nodes that are there already."""

    def __init__(
        self, problem: Problem, given: Sequence[Computed], rng: np.random.Generator
    ) -> None:
        self.functions, self.given, self.rng = problem.functions, given, rng
        self.inputs = [InputNode(index) for index in range(len(problem.template.inputs))]
        self._sums = [node for node in given if isinstance(node, SumNode)]
        self._listed = list(self.functions.values())
        # A fixed grey level holds from image to image only on evidence.
        self._cumulative = {
            evidence: np.cumsum([f.weight * (evidence or not f.levels) for f in self._listed])
            for evidence in (True, False)
        }

    def random_branch(self) -> Node:
        smooth = self.functions.get(_SMOOTH)
        for _ in range(ATTEMPTS):
            branch, draw = self.wrap(self._leaf()), self.rng.random()
            if draw < 0.15 and smooth and smooth.weight and isinstance(branch, OperatorNode):
                # Texture is a density of detail.
                fine = replace(branch, scale=max(branch.scale // 2, 1))
                radius = smooth.nearest(0, pick((2, 3, 4, 6), self.rng))
                branch = OperatorNode(_SMOOTH, (fine,), (radius,), min(4 * fine.scale, 8))
            elif draw < 0.35:
                branch = self.wrap(branch)
            if self.allows(branch):
                return branch
        return self._leaf()

    def __call__(self, branch: Node) -> Node:
        for _ in range(ATTEMPTS):
            node = pick(active([branch], self.given) or [branch], self.rng)
            (child,) = substitute([branch], {node: self.change(node)})
            if child != branch and self.allows(child):
                return child
        return branch

    def allows(self, branch: Node) -> bool:
        """Whether this can be a term. Its curve does whatever a last pointwise step would."""
        if isinstance(branch, OperatorNode) and len(branch.inputs) == 1 and _is_pointwise(branch):
            return False
        added = active([branch], self.given)
        return len(added) <= BRANCH_NODES and all(map(self.is_sound, added))

    def is_sound(self, node: Computed) -> bool:
        if isinstance(node, SumNode) or node.depth > MOST_DEPTH:
            return False
        if self.functions[node.operator].levels and not is_evidence(node):
            return False
        is_disguised = len(set(node.inputs)) < len(node.inputs) and _is_pointwise(node)
        return not is_disguised and node.scale >= min(each.scale for each in node.inputs)

    def wrap(self, node: Node, scale: int | None = None) -> Node:
        """A random operator that reads this node."""
        cumulative, rng = self._cumulative[is_evidence(node)], self.rng
        if not cumulative[-1]:
            return node
        function = self._listed[cumulative.searchsorted(rng.random() * cumulative[-1], "right")]
        parameters = tuple(
            function.nearest(position, EVEN_ODDS + int(rng.integers(-40, 32)))
            if position in function.levels
            else pick(values, rng)
            for position, values in enumerate(function.values)
        )
        inputs = (node, self._leaf(0.15))[: len(function.operator.inputs)]
        scale = scale or max(pick(SCALES, rng), node.scale)
        return OperatorNode(function.operator, inputs, parameters, scale)

    def change(self, node: Node) -> Node:
        """Extend it, nudge a parameter or its scale, swap its function, bypass it or rewire it."""
        draw, rng = self.rng.random(), self.rng
        if not isinstance(node, OperatorNode) or draw < 0.17:
            return self.wrap(node)
        if draw < 0.5 and node.parameters:
            at = int(rng.integers(len(node.parameters)))
            value = nudge(self.functions[node.operator], at, node.parameters[at], rng)
            return replace(node, parameters=put(node.parameters, at, value))
        if 0.5 <= draw < 0.62:
            scale = pick((node.scale // 2, node.scale * 2), rng)
            return replace(node, scale=min(max(scale, 1), SCALES[-1]))
        if 0.62 <= draw < 0.74:
            return self.wrap(node.inputs[0], node.scale)
        if 0.74 <= draw < 0.78:
            return node.inputs[0]
        at = int(rng.integers(len(node.inputs)))
        read = self._leaf(0.25) if rng.random() < 0.6 else self.wrap(node.inputs[at])
        return replace(node, inputs=put(node.inputs, at, read))

    def _leaf(self, evidence: float = 0.45) -> Node:
        """A plane that is there already: with this chance a sum, and mostly the latest."""
        draw = self.rng.random()
        if self._sums and draw < evidence:
            return self._sums[-1] if draw < 0.8 * evidence else pick(self._sums, self.rng)
        if self.given and self.rng.random() < 0.45:
            return pick(self.given, self.rng)
        return pick(self.inputs, self.rng)


def _is_pointwise(node: OperatorNode) -> bool:
    return node.operator.built_in and node.operator.reach_of(node.arguments) == 0
