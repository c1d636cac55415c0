"""One fit: pose the problem, run the searches, and rank their front."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cgplex.cgp.candidates import Candidate
from cgplex.cgp.objectives import Fitness
from cgplex.cgp.problem import Problem
from cgplex.cgp.runs import State, run_stages, settle
from cgplex.dataset.dataset import Dataset
from cgplex.endpoints import Endpoint
from cgplex.errors import CgplexError, OperatorError
from cgplex.operators import Operator
from cgplex.pipeline.graph import Pipeline
from cgplex.settings import Settings
from cgplex.training.checkpoint import Saver
from cgplex.training.code_digest import code_digest
from cgplex.training.preparation.problem import pose
from cgplex.training.progress import Progress
from cgplex.training.ranking import Judges, choose_judges, rank
from cgplex.training.reserves import ranking_seconds
from cgplex.workers import Workers, count_jobs, one_opencv_thread

_VOTE_SHORTFALL = 0.05
"""A vote that trails one pipeline by more than this is pointed out."""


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
    stop: threading.Event
    progress: Callable[[Progress], None]
    notify: Callable[[str], None]


@dataclass(frozen=True)
class Fit:
    """The front, whose scores are now true ones, and the pick from it."""

    problem: Problem
    state: State
    front: list[Candidate]
    chosen: Candidate
    ranked_by: str


def fit(job: Job, name: str, dataset: Dataset, deadline: float | None) -> Fit:
    """Train on the dataset's training split, finishing by the monotonic `deadline` if given."""
    with one_opencv_thread():
        problem, pieces = pose(dataset, job.settings, job.fitness, job.start)
    judges = choose_judges(dataset, pieces, problem.blank.scaling)
    if name == "main":
        job.saver.check_code(_own_code(problem, job.fitness))
        for note in _notes(problem, dataset, judges):
            job.notify(note)
    state = job.saver.state(name, _summary(problem))
    job.saver.save()

    seconds = None
    if deadline is not None:
        ranking = ranking_seconds(dataset.task, judges.samples, job.jobs)
        left = deadline - time.monotonic()
        seconds = state.seconds + max(left - ranking, left / 2, 0.01)
    _search(job, name, problem, state, seconds)
    job.saver.save()

    with one_opencv_thread():
        state = settle(problem, state, job.start)
    front, chosen, ranked_by = rank(problem, state, judges, job.jobs)
    best = max(front, key=lambda row: row.score)
    if name == "main" and job.settings.ensemble and best.score > chosen.score + _VOTE_SHORTFALL:
        job.notify(
            f"The vote scores {chosen.score:.3f}, and one pipeline alone {best.score:.3f}. Train "
            f"for longer, or take that one from the front: `nodes={best.pipeline.nodes}`."
        )
    return Fit(problem, state, front, chosen, ranked_by)


def _search(job: Job, name: str, problem: Problem, state: State, seconds: float | None) -> None:
    jobs = min(count_jobs(job.jobs), job.settings.runs or 1)
    replay = job.replay[name] if job.replay else None
    if replay and [len(runs) for runs in replay] != [job.settings.runs] * len(problem.stages):
        raise CgplexError("`replay`: the recorded generations do not fit these data and settings.")
    try:
        with Workers(jobs, job.scheduler, shared=(problem,)) as workers:
            for number, done in run_stages(problem, state, workers, job.start, seconds, replay):
                job.saver.save(only_if_due=True)
                job.progress(_progress(name, problem, state, number, done))
                if job.stop.is_set():
                    break
    except OperatorError as error:
        job.saver.allow_mending(error.culprit)
        raise
    except CgplexError:
        if not job.stop.is_set():  # A signal to the whole process group ends the workers too.
            raise


def _progress(name: str, problem: Problem, state: State, number: int, done: float) -> Progress:
    stage = problem.stages[number]
    fronts = [search.front for search in state.searches[number]]
    score, smaller = max((e.score, -size) for front in fronts for size, e in front.items())
    words = [] if name == "main" else [name]
    words += [f"class {stage.layer + 1}"] if problem.class_order else []
    generations = sum(map(sum, state.generations()))
    score = problem.without_empty_cases(stage, score)
    return Progress(", ".join([*words, stage.name]), done, score, -smaller, generations)


def _notes(problem: Problem, dataset: Dataset, judges: Judges) -> Iterator[str]:
    blank = problem.blank
    size = f", at 1/{blank.shrink} size" if blank.shrink > 1 else ""
    differ = blank.scaling.blanks and problem.settings.scaling == "auto"
    why = ", since the training images' scales differ; see `scaling`" if differ else ""
    yield f"Scaling: {blank.scaling.describe()}{why}."
    yield f"Input planes: {', '.join(plane.name for plane in blank.inputs)}{size}."
    yield "The search score is measured on altered crops, so it differs from the final scores."
    if dataset.scored("val") and judges.name != "val":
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
