"""The true score of a graph on the cases: mean IoU, average precision or the user's fitness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from cgplex.cgp.cases import Case
from cgplex.cgp.graph import Graph
from cgplex.cgp.matching import best_filters
from cgplex.cgp.problem import Fitness, Problem
from cgplex.cgp.thresholds import best_threshold
from cgplex.cgp.workspace import Workspace
from cgplex.errors import CgplexError
from cgplex.operators.registry import Plane
from cgplex.pipeline.finish import as_mask, as_objects

Outputs = Sequence[Sequence[Plane]]
"""For each output, its plane for each case."""


@dataclass(frozen=True)
class Scored:
    """A graph with whatever could be solved of its endpoint."""

    graph: Graph
    score: float
    by_image: tuple[float, ...]


def score(graph: Graph, space: Workspace, screen_only: bool = False) -> Scored:
    problem = space.problem
    cases = problem.screen if screen_only else problem.cases
    outputs = [space.screen(n) + ([] if screen_only else space.rest(n)) for n in graph.outputs]
    if problem.is_solved:
        return with_thresholds(graph, outputs, cases, problem)
    if problem.fitness:
        return _by_fitness(graph, outputs, cases, problem, problem.fitness)
    if problem.template.task == "instance":
        return _by_precision(graph, outputs, cases, problem)
    masks = [as_mask(found) for found in _results(graph.tuning, outputs, cases, problem)]
    return Scored(graph, *best_threshold(masks, cases, 0, problem, [0], [True])[2:])


def scoring_work(space: Workspace, screen_only: bool) -> float:
    problem, groups = space.problem, [space.screen] + [space.rest] * (not screen_only)
    megapixels, cases = sum(g.pixels for g in groups) / 1e6, sum(len(g.cases) for g in groups)
    if problem.is_solved:
        return problem.classes * (0.5 + 1.2 * megapixels)
    first = dict(zip(problem.endpoint.operator.parameters, problem.endpoint.values, strict=True))
    cost = problem.endpoint.operator.cost_of({key: values[0] for key, values in first.items()})
    return problem.classes * (0.5 + 0.1 * cases + (cost + 3) * megapixels)


def is_ordered(graph: Graph) -> bool:
    """Whether a pixel goes to the first class that claims it, since its planes are no odds."""
    return not (graph.sums and all(graph.tuning[1::2]))


def with_thresholds(
    graph: Graph, outputs: Outputs, cases: Sequence[Case], problem: Problem
) -> Scored:
    """With the best level and polarity for the foreground, or for each class."""
    (levels, polarities), claimed, solved = problem.endpoint.values, None, []
    are_odds = problem.has_classes and graph.sums and True in polarities
    if are_odds:
        polarities = (True,)
    for target, planes in enumerate(outputs):
        best = best_threshold(planes, cases, target, problem, levels, polarities, claimed)
        solved.append(best)
        if target + 1 < len(outputs) and not are_odds:
            marked = [(plane > best.level) == best.bright for plane in planes]
            claimed = list(map(np.logical_or, claimed, marked)) if claimed else marked
    return Scored(
        replace(graph, tuning=tuple(value for best in solved for value in best[:2])),
        sum(best.score for best in solved) / len(solved),
        tuple(value for best in solved for value in best.by_image),
    )


def fitted_state(
    tuning: Sequence[Any], outputs: Outputs, cases: Sequence[Case], problem: Problem
) -> dict[str, np.ndarray]:
    """The arrays that the endpoint learns from the cases, other than the empty frames."""
    own = [number for number, case in enumerate(cases) if case.image < problem.images]
    planes = [[output[number] for output in outputs] for number in own]
    labels = [cases[number].labels for number in own]
    return problem.endpoint.endpoint.fit(planes, labels, _at_working_size(tuning, problem))


def checked_fitness(fitness: Fitness, truth: np.ndarray, found: np.ndarray) -> float:
    score: Any = fitness(truth, found)
    if not (isinstance(score, Real | np.bool_) and 0 <= float(score) <= 1):
        raise CgplexError(f"A fitness must return a score from 0 to 1, the best, not {score}.")
    return float(score)


def _at_working_size(tuning: Sequence[Any], problem: Problem) -> dict[str, Any]:
    endpoint, shrink = problem.endpoint.endpoint, problem.template.shrink
    parameters = dict(zip(endpoint.parameters, tuning, strict=True))
    for keys, factor in ((endpoint.scaled_lengths, shrink), (endpoint.scaled_areas, shrink**2)):
        for key in keys or ():
            value = parameters[key] / factor
            parameters[key] = max(round(value), 1) if isinstance(parameters[key], int) else value
    return parameters


def _results(
    tuning: Sequence[Any], outputs: Outputs, cases: Sequence[Case], problem: Problem
) -> list[np.ndarray]:
    arguments = _at_working_size(tuning, problem) | fitted_state(tuning, outputs, cases, problem)
    endpoint = problem.endpoint.endpoint
    return [endpoint.apply(planes, arguments) for planes in zip(*outputs, strict=True)]


def _by_precision(
    graph: Graph, outputs: Outputs, cases: Sequence[Case], problem: Problem
) -> Scored:
    """Where the endpoint's last two parameters only drop objects, they are solved."""
    endpoint = problem.endpoint.endpoint
    if not endpoint.unfiltered:
        results = _results(graph.tuning, outputs, cases, problem)
        best = best_filters(((labels, ()) for labels in results), [[0]] * 2, cases, problem)
        return Scored(graph, best.score, best.by_image)
    filters, limits = list(endpoint.parameters)[-2:], problem.endpoint.values[-2:]
    tuned = _at_working_size(graph.tuning, problem)
    arguments = {key: value for key, value in tuned.items() if key not in filters}
    arguments |= fitted_state(graph.tuning, outputs, cases, problem)
    area = problem.template.shrink**2
    factors = {key: area if key in endpoint.scaled_areas else 1 for key in filters}
    unfiltered = (endpoint.unfiltered(*p, **arguments) for p in zip(*outputs, strict=True))
    found = ((labels, [m[key] * factors[key] for key in filters]) for labels, m in unfiltered)
    best = best_filters(found, limits, cases, problem)
    solved = (values[place] for values, place in zip(limits, best.places, strict=True))
    return Scored(replace(graph, tuning=(*graph.tuning[:-2], *solved)), best.score, best.by_image)


def _by_fitness(
    graph: Graph, outputs: Outputs, cases: Sequence[Case], problem: Problem, fitness: Fitness
) -> Scored:
    """Each class is scored as a mask of its own."""
    width, scores = len(problem.endpoint.values), []
    images = np.array([case.image for case in cases if case.image < problem.images])
    for target in range(problem.classes):
        tuning = graph.tuning[target * width : (target + 1) * width]
        own = outputs[target : target + 1] if problem.has_classes else outputs
        results, values = _results(tuning, own, cases, problem), []
        for case, found in zip(cases[: len(images)], results, strict=False):
            truth = case.labels
            if problem.has_classes:
                truth = np.where(truth > 0, truth == target + 1, truth)
            objects = problem.template.task == "instance"
            found = as_objects(found.astype(np.int32)) if objects else as_mask(found)
            values.append(checked_fitness(fitness, truth, found))
        factor = problem.empty_frames.discount([np.mean(r > 0) for r in results[len(images) :]])
        scores += [float(factor * np.mean(values, where=images == i)) for i in np.unique(images)]
    return Scored(graph, sum(scores) / len(scores), tuple(scores))
