"""One fit: pose the problem, run the searches, score their front truly, and pick from it."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cgplex import __version__
from cgplex.cgp import candidates
from cgplex.cgp.candidates import Candidate
from cgplex.cgp.cases import Piece
from cgplex.cgp.front import pick, undominated
from cgplex.cgp.objectives import Fitness, checked_fitness
from cgplex.cgp.problem import Problem, pose
from cgplex.cgp.runs import State, run_stages, settle
from cgplex.dataset.model import Dataset, Sample
from cgplex.errors import CgplexError
from cgplex.evaluation import Scores, evaluate
from cgplex.metrics import headline
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.scaling import Scaling
from cgplex.settings import Settings
from cgplex.training.checkpoint import Saver
from cgplex.training.progress import Progress
from cgplex.workers import Workers, count_jobs, one_opencv_thread

RANKED_PIXELS = 20_000_000
"""Beyond this many training pixels, the front is scored on the search's sample of them."""

_RANKING_SECONDS_PER_MEGAPIXEL = {"semantic": 0.1, "multiclass": 0.25, "instance": 0.4}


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
    if name == "main":
        for note in _notes(problem, dataset):
            job.notify(note)
    split, samples, scaling = _ranking_set(dataset, pieces, problem.blank.scaling)
    state = job.saver.state(name, _summary(problem, job))
    job.saver.save()

    seconds = None
    if deadline is not None:
        megapixels = sum(sample.height * sample.width for sample in samples) / 1e6
        ranking = megapixels * _RANKING_SECONDS_PER_MEGAPIXEL[dataset.task] / count_jobs(job.jobs)
        left = deadline - time.monotonic()
        seconds = state.seconds + max(left - ranking, left / 2, 0.01)
    _search(job, name, problem, state, seconds)
    job.saver.save()

    with one_opencv_thread():
        state = settle(problem, state, job.start)
    front, chosen = _rank(job, problem, state, dataset, samples, scaling)
    metric = "fitness" if job.fitness else headline(dataset.task)
    return Fit(problem, state, front, chosen, f"{split} {metric}")


def _search(job: Job, name: str, problem: Problem, state: State, seconds: float | None) -> None:
    jobs = min(count_jobs(job.jobs), job.settings.runs or 1)
    replay = job.replay[name] if job.replay else None
    if replay and [len(runs) for runs in replay] != [job.settings.runs] * len(problem.stages):
        raise CgplexError("--replay: the recorded generations do not fit these data and settings.")
    try:
        with Workers(jobs, job.scheduler, shared=(problem,)) as workers:
            for number, done in run_stages(problem, state, workers, job.start, seconds, replay):
                job.saver.save(only_if_due=True)
                job.progress(_progress(name, problem, state, number, done))
                if job.stop.is_set():
                    break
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
    return Progress(", ".join([*words, stage.name]), done, score, -smaller, generations)


def _rank(
    job: Job,
    problem: Problem,
    state: State,
    dataset: Dataset,
    samples: Sequence[Sample],
    scaling: Scaling,
) -> tuple[list[Candidate], Candidate]:
    """Score every candidate by running it plainly, and choose."""
    settings, found = job.settings, candidates.merged_front(problem, state)
    if settings.ensemble:
        found.append(candidates.ensemble(problem, state))
    elif settings.selection == "best":
        found.append(candidates.unpruned(problem, state))
    pipelines = [replace(candidate.pipeline, scaling=scaling) for candidate in found]
    scorer = partial(_own_score, job.fitness) if job.fitness else None
    results = evaluate(pipelines, samples, "", dataset.classes, job.jobs, scorer)
    metric = "fitness" if job.fitness else headline(dataset.task)
    found = [c._replace(score=r.means[metric]) for c, r in zip(found, results, strict=True)]
    front = undominated(found, lambda c: c.pipeline.nodes, lambda c: c.score)
    if settings.ensemble or settings.selection == "best":
        chosen = found[-1]
        others = [each for each in front if each.pipeline.nodes != chosen.pipeline.nodes]
        return sorted([*others, chosen], key=lambda each: each.pipeline.nodes), chosen
    return front, pick(front, lambda c: c.score, settings.tolerance)


def _own_score(fitness: Fitness, truth: np.ndarray, found: np.ndarray) -> Scores:
    return {"fitness": checked_fitness(fitness, truth, found)}


def _ranking_set(
    dataset: Dataset, pieces: Sequence[Piece], scaling: Scaling
) -> tuple[str, Sequence[Sample], Scaling]:
    """The name of the images that rank the front, those images, and the scaling they need."""
    if any(sample.foreground_pixels for sample in dataset.split("val")):
        validation = dataset.split("val")
        return "val", validation, scaling
    samples = dataset.split("train")
    if sum(sample.height * sample.width for sample in samples) <= RANKED_PIXELS:
        return "train", samples, scaling
    kept, pixels = [], 0
    for piece in pieces:
        if pixels < RANKED_PIXELS and (not piece.is_tile or (piece.labels > 0).any()):
            height, width = piece.labels.shape
            load = partial(tuple, (piece.image, piece.labels))
            kept.append(replace(samples[0], height=height, width=width, load=load))  # type: ignore[arg-type]
            pixels += piece.labels.size
    return (
        "sampled train",
        kept,
        Scaling(scaling.channels, {"uint8": ((0, 255),) * scaling.channels}),
    )


def _notes(problem: Problem, dataset: Dataset) -> Iterator[str]:
    blank, validation = problem.blank, dataset.split("val")
    size = f", at 1/{blank.shrink} size" if blank.shrink > 1 else ""
    yield f"Scaling: {blank.scaling.describe()}."
    yield f"Input planes: {', '.join(plane.name for plane in blank.inputs)}{size}."
    if validation and not any(sample.foreground_pixels for sample in validation):
        yield "The val images hold no objects, so the training images rank the front."


def _summary(problem: Problem, job: Job) -> str:
    """A digest of what, beyond settings and data, gives the genes and scores their meaning."""
    functions = [
        (f.operator.name, f.values, f.weight) for f in (*problem.functions, problem.endpoint)
    ]
    facts: Any = (__version__, functions, str(job.start), getattr(job.fitness, "__name__", None))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
