"""Carrying out one training call: the fit, any folds, the scores and the files."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cgplex.cgp.objectives import Fitness
from cgplex.cgp.warmup import warm_up
from cgplex.dataset.dataset import Dataset, Sample
from cgplex.errors import CgplexError
from cgplex.evaluation import Evaluation
from cgplex.files import PathLike
from cgplex.model import Model
from cgplex.options import flag
from cgplex.pipeline.file import to_dict
from cgplex.pipeline.plugins import plugin_files
from cgplex.prediction.evaluate import evaluate
from cgplex.report.run import Run
from cgplex.run_folder import MODEL_FILE
from cgplex.training import outcome
from cgplex.training.checkpoint import Checkpoint, Saver
from cgplex.training.fitting import Fit, Job, fit
from cgplex.training.folds import split_folds
from cgplex.training.inheritance import Plan
from cgplex.training.progress import Progress, gentle_interrupt
from cgplex.training.reserves import closing_seconds


@dataclass(frozen=True)
class Request:
    """The arguments of `train`, checked."""

    source: PathLike | None
    plan: Plan
    folder: Path | None
    fitness: Fitness | None
    jobs: int | None
    scheduler: str | None
    progress: Callable[[Progress], None]
    notify: Callable[[str], None]
    began: float


def run(request: Request, dataset: Dataset) -> Model:
    settings, start = request.plan.settings, request.plan.start
    folds = split_folds(dataset, settings.folds, settings.seed) if settings.folds else []
    _check_start(start, dataset)
    saver = _saver(request, dataset)
    for note in dataset.notes:
        request.notify(note)
    deadlines = _deadlines(request, dataset, saver.checkpoint, 1 + len(folds))

    with gentle_interrupt() as stop:
        job = Job(
            settings,
            request.fitness,
            start.pipeline if start else None,
            request.plan.replay,
            request.jobs,
            request.scheduler,
            saver,
            stop,
            request.progress,
            request.notify,
        )
        main = fit(job, "main", dataset, deadlines[0])
        generations = {"main": main.state.generations()}
        record: dict[str, Any] = {"generations": generations, "interrupted": stop.is_set()}
        record |= {"start": saver.checkpoint.start} if start else {}
        if request.folder:  # Folds and scores take a while, and may themselves be cut short.
            saver.save_model(outcome.make_model(main, record))

        held_out = []
        for number, (rest, held) in enumerate(folds, 1):
            name = f"fold {number}"
            if stop.is_set() or (job.replay and name not in job.replay):
                break
            fold = fit(job, name, rest, deadlines[number])
            generations[name] = fold.state.generations()
            held_out += _held_out(fold, main, held, request.jobs, dataset)
        record["interrupted"] = stop.is_set() or len(held_out) < len(folds)

        scores, plain = outcome.score_splits(main, dataset, request.jobs)
        validated = _pooled(held_out) if held_out and not record["interrupted"] else None
        for result in (*scores.values(), *held_out):
            for note in result.notes:
                request.notify(note)
        reported = scores | ({"folds": validated} if validated else {})
        for key, splits in (("scores", reported), ("plain_threshold", plain)):
            record[key] = {s: {"images": len(e.names)} | e.summary() for s, e in splits.items()}
        model = outcome.make_model(main, record)
        if request.folder:
            saver.save_model(model)
            history = list(outcome.history(main))
            report = Run(
                *model.contents,
                dataset,
                scores,
                plain,
                validated,
                history,
                _command(request),
                request.jobs,
            )
            outcome.write_run(request.folder, main, report)
    return model


def _saver(request: Request, dataset: Dataset) -> Saver:
    digests = {f"{s.split}/{s.name}": s.digest for s in dataset.samples if s.split != "test"}
    checkpoint = Checkpoint(asdict(request.plan.settings), asdict(request.plan.reading), digests)
    checkpoint.start = (
        json.loads(json.dumps(to_dict(request.plan.start.contents))) if request.plan.start else None
    )
    return Saver(request.folder, checkpoint, request.plan.checkpoint)


def _deadlines(
    request: Request, dataset: Dataset, checkpoint: Checkpoint, fits: int
) -> list[float | None]:
    """When each fit must end, leaving time for the scores and the report.

    Compiling, which happens once after installing, is not charged to the budget.
    """
    compiling = warm_up()
    if request.plan.settings.time is None or request.plan.replay:
        return [None] * fits
    now = time.monotonic()
    left = request.began + compiling + request.plan.settings.time - now
    closing = closing_seconds(dataset, request.jobs, report=bool(request.folder))
    each = max(left - closing, left / 2, request.plan.settings.time / 4) / fits
    spent = [state.seconds for state in checkpoint.states.values()] + [0.0] * fits
    deadlines: list[float | None] = []
    for seconds in spent[:fits]:
        now += max(each - seconds, 0)
        deadlines.append(now)
    return deadlines


def _check_start(start: Model | None, dataset: Dataset) -> None:
    if start is None:
        return
    values = [sorted(each.value for each in owner.classes) for owner in (start, dataset)]
    channels = start.pipeline.scaling.channels, dataset.samples[0].channels
    for what, (before, now) in (
        ("task", (start.task, dataset.task)),
        ("number of channels", channels),
        ("class values", values),
    ):
        if before != now:
            raise CgplexError(f"`start`: the model's {what} is {before}, and the data's is {now}.")


def _pooled(folds: list[Evaluation]) -> Evaluation:
    names, scores = zip(
        *sorted(p for e in folds for p in zip(e.names, e.scores, strict=True)), strict=True
    )
    return replace(folds[0], names=names, scores=scores)


def _command(request: Request) -> str:
    """A run that was timed, resumed or started from a model is repeated from its own record."""
    plan = request.plan
    extra = [word for path in plugin_files() for word in (flag("plugin"), path)]
    if request.folder and (plan.settings.time or plan.checkpoint or plan.start or plan.replay):
        extra += [flag("replay"), str(request.folder / MODEL_FILE)]
    return outcome.command(request.source, plan.reading, plan.settings, extra)


def _held_out(
    fold: Fit, main: Fit, held: list[Sample], jobs: int | None, dataset: Dataset
) -> list[Evaluation]:
    """A bit depth that only the held-out images have is scaled as in the main fit."""
    pipeline = fold.chosen.pipeline
    if own := pipeline.scaling.ranges:
        ranges = {**main.chosen.pipeline.scaling.ranges, **own}
        pipeline = replace(pipeline, scaling=replace(pipeline.scaling, ranges=ranges))
    return evaluate([pipeline], held, "folds", jobs, lenient=True)
