"""Taking all runs through the stages, in short slices that any worker can do."""

import time
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from math import ceil, inf

from cgplex.cgp.evaluator import Evaluator
from cgplex.cgp.evolve import Limit, Search, evolve
from cgplex.cgp.problem import Problem
from cgplex.cgp.starts import begin
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.running import reserve_memory
from cgplex.settings import PAPER_GENERATIONS
from cgplex.workers import Workers, one_opencv_thread

WORK_PER_RUN = 14_000
"""The default budget, in the evaluator's nominal milliseconds."""

SLICE_SECONDS = 1.5
_SHORTEST_SLICE = 0.03


@dataclass
class State:
    """The searches of each stage begun so far, by stage number and run."""

    searches: dict[int, list[Search]] = field(default_factory=dict)
    seconds: float = 0.0

    def generations(self) -> list[list[int]]:
        return [[search.generation for search in runs] for _, runs in sorted(self.searches.items())]


def advance(problem: Problem, job: tuple[int, Search, Limit]) -> Search:
    """One slice of one search. The given search is left as it was."""
    number, search, limit = job
    stage, search = problem.stages[number], copy(search)
    search.front, search.memory = dict(search.front), dict(search.memory)
    search.history = list(search.history)
    reserve_memory((sum(case.labels.size for case in problem.cases), 1))
    with one_opencv_thread():
        objective = problem.objective(stage)
        evaluator = Evaluator(problem.cases, problem.empty_frames, objective, search.memory)
        evolve(search, problem.space(stage), evaluator, problem.settings, limit)
    return search


def run_stages(
    problem: Problem,
    state: State,
    workers: Workers,
    start: Pipeline | None,
    seconds: float | None,
    replay: Sequence[Sequence[int]] | None,
) -> Iterator[tuple[int, float]]:
    """Advance `state`, yielding the stage and the share of the budget spent after each slice.

    `seconds` is the wall-clock budget of all stages, of which `state.seconds` has gone.
    """
    began, done = time.monotonic() - state.seconds, 0.0
    for number, stage in enumerate(problem.stages):
        done += stage.share
        if _is_over(problem, state, number):
            continue
        searches = state.searches[number] = _searches(problem, state, number, start)
        limits = [
            Limit(generations=replay[number][run])
            if replay
            else _limit(problem, state, number, run)
            for run in range(len(searches))
        ]
        deadline = inf if seconds is None else began + done * seconds
        for _ in _slices(number, searches, limits, workers, deadline):
            state.seconds = time.monotonic() - began
            if seconds is not None:
                yield number, min(state.seconds / seconds, 1)
            else:
                yield number, done - stage.share * _share_left(searches, limits)


def run_further(
    problem: Problem, state: State, workers: Workers, start: Pipeline | None, seconds: float
) -> Iterator[tuple[int, float]]:
    """The same with no budget: share these seconds among the stages that are not over."""
    numbers = [n for n in range(len(problem.stages)) if not _is_over(problem, state, n)]
    total = sum(problem.stages[number].share for number in numbers)
    began = deadline = time.monotonic()
    for number in numbers:
        deadline += seconds * problem.stages[number].share / total
        searches = state.searches[number] = _searches(problem, state, number, start)
        for _ in _slices(number, searches, [Limit()] * len(searches), workers, deadline):
            yield number, min((time.monotonic() - began) / seconds, 1)


def _is_over(problem: Problem, state: State, number: int) -> bool:
    """Whether a later stage has gone on from this one."""
    return number + 1 in state.searches and bool(problem.earlier(number + 1))


def _slices(
    number: int, searches: list[Search], limits: Sequence[Limit], workers: Workers, deadline: float
) -> Iterator[None]:
    """Advance one stage's searches in place, until their limits or the monotonic deadline."""
    while waiting := [
        run for run, s in enumerate(searches) if not (s.front and limits[run].reached(s))
    ]:
        left = deadline - time.monotonic()
        length = min(SLICE_SECONDS, left / ceil(len(waiting) / workers.jobs))
        if length < _SHORTEST_SLICE and all(search.front for search in searches):
            return
        jobs = [(number, searches[run], limits[run]._replace(seconds=length)) for run in waiting]
        for run, search in zip(waiting, workers.map(advance, jobs), strict=True):
            searches[run] = search
            yield


def settle(problem: Problem, state: State, start: Pipeline | None) -> State:
    """A copy of an interrupted state in which every stage has at least scored its start."""
    settled = State(dict(state.searches), state.seconds)
    for number in range(len(problem.stages)):
        settled.searches[number] = [
            search if search.front else advance(problem, (number, search, Limit(generations=0)))
            for search in _searches(problem, settled, number, start)
        ]
    return settled


def _searches(problem: Problem, state: State, number: int, start: Pipeline | None) -> list[Search]:
    return state.searches.get(number) or begin(problem, number, state.searches, start)


def _limit(problem: Problem, state: State, number: int, run: int) -> Limit:
    """The run's budget up to the end of this stage, less what the earlier stages took."""
    settings = problem.settings
    if settings.time is not None:
        return Limit()
    share = sum(stage.share for stage in problem.stages[: number + 1])
    earlier = [state.searches[stage][run] for stage in range(number)]
    if settings.generations is None and settings.preset != "paper":
        return Limit(work=share * WORK_PER_RUN - sum(search.work for search in earlier))
    total = PAPER_GENERATIONS if settings.generations is None else settings.generations
    return Limit(generations=round(share * total) - sum(search.generation for search in earlier))


def _share_left(searches: Sequence[Search], limits: Sequence[Limit]) -> float:
    spent = [
        min(max(search.generation / (limit.generations or inf), search.work / limit.work), 1)
        for search, limit in zip(searches, limits, strict=True)
    ]
    return 1 - sum(spent) / len(spent)
