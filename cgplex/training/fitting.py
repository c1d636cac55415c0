"""One fit: prepare the problem, run the searches, and rank their front."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from cgplex.cgp.candidates import Candidate
from cgplex.cgp.objectives import Fitness
from cgplex.cgp.problem import Problem
from cgplex.cgp.runs import State, run_further, run_stages, settle
from cgplex.dataset.dataset import Dataset
from cgplex.endpoints import Endpoint
from cgplex.errors import CgplexError, OperatorError
from cgplex.operators import Operator
from cgplex.pipeline.graph import Pipeline
from cgplex.settings import Settings
from cgplex.training.checkpoint import Saver
from cgplex.training.code_digest import code_digest
from cgplex.training.preparation.problem import prepare
from cgplex.training.progress import Progress
from cgplex.training.ranking import RankingSet, choose_ranking_set, rank
from cgplex.training.reserves import ranking_seconds
from cgplex.workers import Workers, count_jobs, one_opencv_thread

MAIN = "main"
"""The name of the fit on all the training images, as against a fold's."""


@dataclass(frozen=True)
class Job:
    """What every fit of one training call shares."""

    settings: Settings
    fitness: Fitness | None
    start: Pipeline | None
    replay: Mapping[str, Sequence[Sequence[int]]] | None
    jobs: int | None
    scheduler: str | None
    saver: Saver
    progress: Callable[[Progress], None]


@dataclass(frozen=True)
class FitResult:
    """The front, whose scores are now true ones, and the pick from it."""

    problem: Problem
    state: State
    front: list[Candidate]
    chosen: Candidate
    ranked_by: str


class Fit:
    """The search on one dataset's training split. Close it to end its workers."""

    def __init__(self, job: Job, name: str, dataset: Dataset) -> None:
        self._job, self.name = job, name
        with one_opencv_thread():
            self._problem, crops = prepare(dataset, job.settings, job.fitness, job.start)
        self._ranking_set = choose_ranking_set(dataset, crops, self._problem.template.scaling)
        self.notes = tuple(_notes(self._problem, dataset, self._ranking_set))
        self._replay = job.replay[name] if job.replay else None
        runs = [job.settings.runs] * len(self._problem.stages)
        if self._replay and list(map(len, self._replay)) != runs:
            raise CgplexError(
                "`replay`: the recorded generations do not fit these data and settings."
            )
        if name == MAIN:
            job.saver.check_code(_own_code(self._problem, job.fitness))
        self._state = job.saver.state(name, _summary(self._problem))
        job.saver.save()
        self._pool = ExitStack()
        self._workers: Workers | None = None
        self._result: FitResult | None = None
        self._earlier_picks: tuple[Candidate, ...] = ()

    def search(self, deadline: float | None) -> Iterator[None]:
        """Spend the settings' budget a slice at a time, in time for the monotonic `deadline`."""
        job, problem, state, seconds = self._job, self._problem, self._state, None
        if deadline is not None:
            ranking = ranking_seconds(problem.template.task, self._ranking_set.samples, job.jobs)
            left = deadline - time.monotonic()
            seconds = state.seconds + max(left - ranking, left / 2, 0.01)
        yield from self._follow(
            run_stages(problem, state, self._started(), job.start, seconds, self._replay)
        )
        self.close()

    def search_further(self, seconds: float) -> None:
        """Search beyond any budget. What was picked so far stays in the running."""
        self._earlier_picks = (self._result.chosen,) if self._result else self._earlier_picks
        slices = run_further(self._problem, self._state, self._started(), self._job.start, seconds)
        for _ in self._follow(slices):
            pass

    def result(self) -> FitResult:
        """Rank what the search has found so far."""
        if self._result is None:
            self._job.saver.save()
            with one_opencv_thread():
                state = settle(self._problem, self._state, self._job.start)
            ranked = rank(
                self._problem, state, self._ranking_set, self._job.jobs, self._earlier_picks
            )
            self._result = FitResult(self._problem, state, *ranked)
        return self._result

    def close(self) -> None:
        self._workers = None
        self._pool.close()

    def _started(self) -> Workers:
        if self._workers is None:
            jobs = min(count_jobs(self._job.jobs), self._job.settings.runs or 1)
            workers = Workers(jobs, self._job.scheduler, shared=(self._problem,))
            self._workers = self._pool.enter_context(workers)
        return self._workers

    def _follow(self, slices: Iterator[tuple[int, float]]) -> Iterator[None]:
        try:
            for number, done in slices:
                self._result = None
                self._job.saver.save(only_if_due=True)
                self._job.progress(_progress(self.name, self._problem, self._state, number, done))
                yield
        except OperatorError as error:
            self._job.saver.allow_mending(error.culprit)
            raise


def _progress(name: str, problem: Problem, state: State, number: int, done: float) -> Progress:
    stage = problem.stages[number]
    fronts = [search.front for search in state.searches[number]]
    score, smaller = max((e.score, -size) for front in fronts for size, e in front.items())
    words = [] if name == MAIN else [name]
    words += [f"class {stage.target + 1}"] if problem.class_order else []
    generations = sum(map(sum, state.generations()))
    score = problem.without_empty_cases(stage, score)
    return Progress(", ".join([*words, stage.name]), done, score, -smaller, generations)


def _notes(problem: Problem, dataset: Dataset, ranking_set: RankingSet) -> Iterator[str]:
    template = problem.template
    size = f", at 1/{template.shrink} size" if template.shrink > 1 else ""
    differ = template.scaling.blanks and problem.settings.scaling == "auto"
    why = ", since the training images' scales differ; see `scaling`" if differ else ""
    yield f"Scaling: {template.scaling.describe()}{why}."
    yield f"Input planes: {', '.join(plane.name for plane in template.inputs)}{size}."
    yield "The search score is measured on altered crops, so it differs from the final scores."
    if dataset.scored("val") and ranking_set.name != "val":
        yield "The val images hold no objects, so the training images rank the front."


def _summary(problem: Problem) -> str:
    """A digest of what, beyond settings, data and code, gives the genes their meaning."""
    functions = [
        (f.operator.name, f.values, f.weight) for f in (*problem.functions, problem.endpoint)
    ]
    return hashlib.sha256(repr(functions).encode()).hexdigest()[:16]


def _fitters(operator: Operator) -> list[Callable[..., Any]]:
    return [each.fit for each in operator.fitted.values()] if isinstance(operator, Endpoint) else []


def _own_code(problem: Problem, fitness: Fitness | None) -> dict[str, str]:
    operators = [f.operator for f in (*problem.functions, problem.endpoint)]
    code = {
        op.title: code_digest(op.function, op.cost, *_fitters(op))
        for op in operators
        if not op.built_in
    }
    return code | ({"the fitness function": code_digest(fitness)} if fitness else {})
