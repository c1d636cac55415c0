"""A training run that goes on a step at a time."""

import json
import time
import weakref
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import asdict
from math import inf
from numbers import Real
from pathlib import Path
from typing import Any, Self

from cgplex.cgp.problem import Fitness
from cgplex.cgp.runs import State
from cgplex.cgp.warmup import warm_up
from cgplex.dataset.load import read_dataset, require_foreground, take_arrays
from cgplex.errors import CgplexError
from cgplex.evaluation import Evaluation
from cgplex.files import PathLike
from cgplex.locks import locked
from cgplex.model import Model
from cgplex.options import check_function, check_path
from cgplex.pipeline.file import to_dict
from cgplex.report.bypass import measure_losses
from cgplex.report.run import TrainingRun
from cgplex.run_folder import check_free
from cgplex.training import outcome
from cgplex.training.checkpoint import Checkpoint, Saver
from cgplex.training.fitting import MAIN, Fit, Job
from cgplex.training.folds import pooled, score_fold, split_folds
from cgplex.training.inheritance import check_start, inherit
from cgplex.training.progress import Progress
from cgplex.training.reserves import closing_seconds, deadlines
from cgplex.workers import count_jobs


class Session:
    """The state of a search. It takes the inputs and options of `train`, and starts no search.

    Close it, or use it in a `with` block, to end its worker processes and free its `output`.

    Examples
    --------
    >>> session = cgplex.Session("demo/nuclei", jobs=1)  # doctest: +SKIP
    >>> session.step(3)  # doctest: +SKIP
    >>> session.best.predict(image)  # doctest: +SKIP
    """

    def __init__(
        self,
        data: Any = None,
        labels: Any = None,
        /,
        *,
        output: PathLike | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        resume: bool = False,
        overwrite: bool = False,
        start: Model | PathLike | None = None,
        replay: Model | PathLike | None = None,
        fitness: Fitness | None = None,
        progress: Callable[[Progress], None] | None = None,
        notify: Callable[[str], None] | None = None,
        _began: float | None = None,
        **options: Any,
    ) -> None:
        self._began = _began or time.monotonic()
        data, labels = take_arrays(data, labels, options)
        for name in ("images", "masks"):
            check_path(name, options.get(name))
        check_path("output", output)
        check_function("fitness", fitness, "truth", "predicted")
        check_function("progress", progress, "progress")
        check_function("notify", notify, "note")
        if resume and output is None:
            raise CgplexError("`resume=True` needs the run's folder as `output`.")
        count_jobs(jobs)  # Refuse a wrong value before anything is written.
        self._folder = folder = None if output is None else Path(output)
        self._source, self._notify = data if labels is None else None, notify or _ignore

        with ExitStack() as resources:
            if folder:
                resources.enter_context(locked(folder))
                check_free(folder, resume, overwrite)
            self._plan = inherit(options, start, replay, folder if resume else None, self._notify)
            self._read(data, labels, jobs)
            plan = self._plan
            started = plan.start.pipeline if plan.start else None
            self._job = Job(
                plan.settings, fitness, started, plan.replay, jobs, scheduler, self._saver(),
                progress or _ignore,
            )  # fmt: skip
            self._began += warm_up()  # Compiling, once after installing, is not charged.
            self._main = resources.enter_context(closing(Fit(self._job, MAIN, self._dataset)))
            for note in self._main.notes:
                self._notify(note)
            self._closer = weakref.finalize(self, resources.pop_all().close)
        self._schedule: Generator[None] | None = None
        self._fold_scores: list[Evaluation] = []
        self._fold_states: dict[str, State] = {}
        self._is_spent = self._is_open_ended = False

    def step(self, seconds: float | None = None) -> bool:
        """Search on, and return whether any budget is left.

        With `seconds`, search for about so long. That can go on for ever, unless the session was
        given `time`, `generations` or `replay`. Without `seconds`, take the next slice, of a
        second or two, of what `train` would do.
        """
        if not self._closer.alive:
            raise CgplexError("The session is closed. Begin another, with its model as `start`.")
        if not (seconds is None or (isinstance(seconds, Real) and 0 < float(seconds) < inf)):
            raise CgplexError(f"A step takes a positive number of seconds, not {seconds!r}.")
        if seconds is not None and not self._has_budget():
            self._is_open_ended = True
            self._main.search_further(seconds)
            return True
        if self._schedule is None:
            self._schedule = self._slices()
        end = time.monotonic() + (seconds or 0)
        return any(time.monotonic() >= end for _ in self._schedule)

    @property
    def best(self) -> Model:
        """The best model so far, with its front. It is ranked anew after each step."""
        return outcome.make_model(self._main.result(), self._record())

    def finish(self) -> Model:
        """Score the best model on every split, write any run folder, and close the session."""
        with self:
            if self._schedule:
                self._schedule.close()
            self._main.close()
            result, record, jobs = self._main.result(), self._record(), self._job.jobs
            self._job.saver.save_model(self.best)  # Scoring takes a while, and may be cut short.
            scores, plain = outcome.score_splits(result, self._dataset, jobs)
            is_validated = self._folds and not record["interrupted"]
            folds = pooled(self._fold_scores) if is_validated else None
            reported = scores | ({"folds": folds} if folds else {})
            for note in outcome.notes(result, reported.values()):
                self._notify(note)
            for key, splits in (("scores", reported), ("plain_threshold", plain)):
                record[key] = {s: {"images": len(e.names)} | e.summary() for s, e in splits.items()}
            if losses := measure_losses(result.chosen.pipeline, self._dataset.split("train")):
                record["losses"] = losses
            model = outcome.make_model(result, record)
            if self._folder:
                self._job.saver.save_model(model)
                command = outcome.repeating_command(self._source, self._plan, self._folder)
                history = list(outcome.history(result))
                run = TrainingRun(
                    *model.contents, self._dataset, scores, plain, folds, history, command, jobs
                )
                outcome.write_run(self._folder, result, run)
        return model

    def close(self) -> None:
        if self._schedule:
            self._schedule.close()
        self._closer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, data: Any, labels: Any, jobs: int | None) -> None:
        settings = self._plan.settings
        self._dataset = dataset = read_dataset(data, labels, self._plan.reading, jobs=jobs)
        require_foreground(dataset)
        self._folds = split_folds(dataset, settings.folds, settings.seed) if settings.folds else []
        check_start(self._plan.start, dataset)
        for note in dataset.notes:
            self._notify(note)

    def _saver(self) -> Saver:
        plan, samples = self._plan, self._dataset.samples
        digests = {f"{s.split}/{s.name}": s.digest for s in samples if s.split != "test"}
        start = json.loads(json.dumps(to_dict(plan.start.contents))) if plan.start else None
        checkpoint = Checkpoint(asdict(plan.settings), asdict(plan.reading), digests, start)
        return Saver(self._folder, checkpoint, plan.checkpoint)

    def _has_budget(self) -> bool:
        settings = self._plan.settings
        return bool(settings.time or settings.generations is not None or self._plan.replay)

    def _slices(self) -> Generator[None]:
        """The whole budget: the main fit, then each fold's."""
        job, (deadline, *later) = self._job, self._deadlines()
        yield from self._main.search(deadline)
        for number, ((rest, held), deadline) in enumerate(zip(self._folds, later, strict=True), 1):
            name = f"fold {number}"
            if job.replay and name not in job.replay:
                return
            if number == 1:  # The folds take a while, and may be cut short.
                job.saver.save_model(self.best)
            with closing(Fit(job, name, rest)) as fold:
                yield from fold.search(deadline)
            own, main = fold.result(), self._main.result().chosen.pipeline
            self._fold_states[name] = own.state
            self._fold_scores.append(score_fold(own.chosen.pipeline, main, held, job.jobs))
        self._is_spent = True

    def _deadlines(self) -> list[float | None]:
        seconds, fits = self._plan.settings.time, 1 + len(self._folds)
        if seconds is None or self._plan.replay:
            return [None] * fits
        spent = list(self._job.saver.checkpoint.seconds.values())
        reserve = closing_seconds(self._dataset, self._job.jobs, report=bool(self._folder))
        return [*deadlines(seconds, self._began + seconds, reserve, (spent + [0.0] * fits)[:fits])]

    def _record(self) -> dict[str, Any]:
        states = {MAIN: self._main.result().state} | self._fold_states
        is_whole = self._is_spent or (self._is_open_ended and not self._folds)
        record: dict[str, Any] = {
            "generations": {fit: [s.generations for s in v.searches] for fit, v in states.items()},
            "schedule": {fit: state.schedules() for fit, state in states.items()},
            "interrupted": not is_whole,
        }
        return record | ({"start": self._job.saver.checkpoint.start} if self._plan.start else {})


def _ignore(_: object) -> None:
    pass
