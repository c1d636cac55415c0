"""The parameters of an endpoint that cannot be solved: first guesses, and small changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cgplex.cgp.functions import INVERT
from cgplex.cgp.graph import Graph, Node, OperatorNode, SumNode, is_evidence
from cgplex.cgp.mutation import nudge, pick, put
from cgplex.cgp.problem import Problem
from cgplex.cgp.thresholds import best_threshold
from cgplex.cgp.workspace import Workspace
from cgplex.operators.evidence import EVEN_ODDS


def first_tuning(problem: Problem) -> tuple[Any, ...]:
    """Guesses from the objects' sizes, even odds for a level, and else the middle of the range."""
    function, declared = problem.endpoint, problem.endpoint.endpoint
    guesses = {
        "bright": True,
        # These only drop objects. From the middle of their range they would drop them all.
        **dict.fromkeys(list(declared.parameters)[-2:] if declared.unfiltered else (), 0),
        **(declared.first_guess(problem.radii) if declared.first_guess else {}),
    }
    tuning = []
    for position, (name, values) in enumerate(
        zip(declared.parameters, function.values, strict=True)
    ):
        usual = EVEN_ODDS if position in function.levels else values[len(values) // 2]
        tuning.append(function.nearest(position, guesses.get(name, usual)))
    return tuple(tuning) * problem.classes


def with_levels(outputs: Sequence[Node], tuning: tuple[Any, ...], space: Workspace) -> Graph:
    """On a plane that is no evidence, the nth level starts at the nth output's best threshold.

    A sum is bright on its target, so it is inverted for an endpoint that is fixed to dark objects.
    """
    problem, function, outputs = space.problem, space.problem.endpoint, list(outputs)
    names, width = list(function.operator.parameters), len(function.values)
    is_dark = "bright" in names and True not in function.values[names.index("bright")]
    for output, node in enumerate(outputs):
        if is_dark and isinstance(node, SumNode) and (problem.has_classes or output == 0):
            outputs[output] = OperatorNode(INVERT, (node,), (), node.scale)
        if problem.is_solved or is_evidence(node):
            continue
        target = problem.output_targets[output]
        level, bright, *_ = best_threshold(space.screen(node), problem.screen, target, problem)
        first, nth = (output * width, 0) if problem.has_classes else (0, output)
        if "bright" in names and nth == 0:
            at = names.index("bright")
            tuning = put(tuning, first + at, function.nearest(at, bright))
        elif not bright:
            outputs[output], level = OperatorNode(INVERT, (node,), (), node.scale), 254 - level
        for at in function.levels[nth : nth + 1]:
            tuning = put(tuning, first + at, function.nearest(at, level))
    return Graph(tuple(outputs), tuning)


def tuned(graph: Graph, problem: Problem, rng: np.random.Generator) -> Graph:
    """With one or two parameters nudged, of those that scoring does not solve."""
    function, tuning, width = problem.endpoint, graph.tuning, len(problem.endpoint.values)
    solves_two = function.endpoint.unfiltered and problem.template.task == "instance"
    count = len(tuning) - 2 * bool(solves_two and not problem.fitness)
    free = [at for at in range(count) if len(function.values[at % width]) > 1]
    for _ in range(rng.integers(1, 3) if free else 0):
        at = pick(free, rng)
        tuning = put(tuning, at, nudge(function, at % width, tuning[at], rng))
    return Graph(graph.outputs, tuning)
