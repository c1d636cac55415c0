"""From the runs' fronts to whole pipelines, one for each size worth having."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from cgplex.cgp.attach import with_endpoint
from cgplex.cgp.cases import EmptyFrames
from cgplex.cgp.evaluator import Evaluator
from cgplex.cgp.evolve import Search
from cgplex.cgp.front import Solution, merged, pick_solution, undominated
from cgplex.cgp.genome import Function, Genome, Space, decode
from cgplex.cgp.problem import Problem, Stage
from cgplex.cgp.runs import State
from cgplex.cgp.translate import to_pipeline
from cgplex.endpoints import serving
from cgplex.endpoints.declaration import Role, StoredArray
from cgplex.pipeline.graph import Pipeline, join

MAX_CANDIDATES = 24


class Candidate(NamedTuple):
    """A pipeline, the search's score for it, and the genome behind each of its parts."""

    pipeline: Pipeline
    score: float
    genomes: tuple[tuple[Genome, Space], ...]


def merged_front(problem: Problem, state: State) -> list[Candidate]:
    """The front of all runs together, by the search's own score."""
    targets = [
        [
            _candidate(problem, space, solution)
            for solution in _merged(problem, state, target, bool(space.endpoint))
        ]
        for target, (space, _) in enumerate(_last_stages(problem, state))
    ]
    if problem.template.task == "multiclass":
        return _thinned(_combined(targets))
    return _small_end(problem, state, targets[0][0].pipeline.nodes) + _thinned(targets[0])


def unpruned(problem: Problem, state: State) -> Candidate:
    """Plain CGP's result: the best run's final parent, however large."""
    return _whole(
        [
            _result(problem, space, max(runs, key=lambda search: search.standing[0]))
            for space, runs in _last_stages(problem, state)
        ]
    )


def ensemble(problem: Problem, state: State) -> Candidate:
    """The vote of each run's own result. Better runs come first, and so win ties."""
    members = [
        _whole([_result(problem, space, runs[run]) for space, runs in _last_stages(problem, state)])
        for run in range(problem.settings.runs or 1)
    ]
    members.sort(key=lambda member: -member.score)
    return _joined(members, "vote")


def plain_threshold(problem: Problem) -> Pipeline:
    """The yardstick: the best threshold on one channel, and its connected regions for objects."""
    targets = []
    for target in range(problem.stages[-1].target + 1):
        stage = Stage("", target, 0, evolves_endpoint=False)
        space = problem.space(stage)
        evaluator = Evaluator(problem.cases, EmptyFrames(), problem.objective(stage), {})
        genomes = [Genome((), (index,)) for index in range(problem.template.scaling.channels)]
        scored = [evaluator.score(genome, decode(genome, space)) for genome in genomes]
        best = max(scored, key=lambda each: each.score)
        solution = Solution(best.score, best.genome, best.entry)
        objects = problem.template.task == "instance"
        targets.append(
            _attached(problem, solution, _components())
            if objects
            else _candidate(problem, space, solution)
        )
    return replace(_whole(targets).pipeline, shrink=1)


def _last_stages(problem: Problem, state: State) -> list[tuple[Space, list[Search]]]:
    numbers = {stage.target: number for number, stage in enumerate(problem.stages)}.values()
    return [(problem.space(problem.stages[n]), state.searches[n]) for n in numbers]


def _merged(problem: Problem, state: State, target: int, evolves_endpoint: bool) -> list[Solution]:
    """The front of all searches whose scores can be compared."""
    return merged(
        search.front
        for number, stage in enumerate(problem.stages)
        if (stage.target, stage.evolves_endpoint) == (target, evolves_endpoint)
        for search in state.searches[number]
    )


def _result(problem: Problem, space: Space, search: Search) -> Candidate:
    """The pick from one search's front, or without size control, its final parent."""
    if problem.settings.selection == "best":
        score, solved = search.standing
        return _candidate(problem, space, Solution(score, search.parent, solved))
    return _candidate(problem, space, pick_solution(search.front, problem.settings.tolerance))


def _candidate(problem: Problem, space: Space, solution: Solution) -> Candidate:
    pipeline = to_pipeline(solution.genome, solution.solved, space, problem.template)
    if space.endpoint and space.endpoint.endpoint.fitted:
        graph, objective = decode(solution.genome, space), problem.objective(problem.stages[-1])
        scored = Evaluator(problem.cases, EmptyFrames(), objective, {}).score(
            solution.genome, graph
        )
        state = {key: StoredArray.of(array) for key, array in scored.state.items()}
        pipeline = replace(pipeline, endpoints=(replace(pipeline.endpoints[0], state=state),))
    return Candidate(pipeline, solution.score, ((solution.genome, space),))


def _joined(parts: Sequence[Candidate], how: Role) -> Candidate:
    return Candidate(
        join([part.pipeline for part in parts], how),
        sum(part.score for part in parts) / len(parts),
        tuple(genome for part in parts for genome in part.genomes),
    )


def _whole(targets: Sequence[Candidate]) -> Candidate:
    return _joined(targets, "ordered classes") if targets[0].pipeline.task == "multiclass" else targets[0]


def _combined(targets: Sequence[Sequence[Candidate]]) -> list[Candidate]:
    """The best way to divide each total of nodes among the classes."""
    ways: list[tuple[Candidate, ...]] = [()]
    for target in targets:
        ways = undominated(
            [(*way, part) for way in ways for part in target],
            lambda way: sum(part.pipeline.nodes for part in way),
            lambda way: sum(part.score for part in way),
        )
    return [_whole(way) for way in ways]


def _small_end(problem: Problem, state: State, below: int) -> list[Candidate]:
    """Fill the front below an endpoint's own search with smaller foregrounds, attached to it.

    The smallest cannot afford markers, so by default they may end in connected components.
    """
    if not problem.stages[-1].evolves_endpoint:
        return []
    endpoints = [problem.endpoint]
    if problem.template.task == "instance" and not (
        problem.settings.endpoint or problem.settings.fix
    ):
        endpoints.append(_components())
    foregrounds = _merged(problem, state, 0, False)
    found = [_attached(problem, solution, end) for end in endpoints for solution in foregrounds]
    return [candidate for candidate in found if candidate.pipeline.nodes < below]


def _components() -> Function:
    operator = serving("cut", "instance")
    return Function(operator, (operator.parameters["level"].values,))


def _attached(problem: Problem, foreground: Solution, endpoint: Function) -> Candidate:
    space = Space(len(problem.template.inputs), problem.functions, endpoint)
    return _candidate(problem, space, Solution(0, with_endpoint(foreground, space, problem), 0))


def _thinned(candidates: list[Candidate]) -> list[Candidate]:
    """Every so many, counted from the best, since each must be scored on whole images."""
    return candidates[:: -ceil(len(candidates) / MAX_CANDIDATES)][::-1]
