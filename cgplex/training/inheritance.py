"""A call's settings: those given, over those of the run that it starts from, replays or resumes."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cgplex.cgp.runs import Schedule
from cgplex.dataset.dataset import Dataset
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.model import Model, load
from cgplex.options import refuse_unknown, take
from cgplex.pipeline.file import from_json
from cgplex.run_folder import NEXT_CHECKPOINT_FILE, latest_checkpoint
from cgplex.settings import Settings
from cgplex.training.checkpoint import BUDGETS, Checkpoint, read_checkpoint

_KNOWN = {declared.name for cls in (ReadOptions, Settings) for declared in fields(cls)}


@dataclass(frozen=True)
class Plan:
    reading: ReadOptions
    settings: Settings
    start: Model | None
    replay: Mapping[str, list[Schedule]] | None
    """What to repeat, for each fit and run."""
    checkpoint: Checkpoint | None


def inherit(
    options: dict[str, Any],
    start: Model | PathLike | None,
    replay: Model | PathLike | None,
    resumed: Path | None,
    notify: Callable[[str], None],
) -> Plan:
    started, replayed = _model("start", start), _model("replay", replay)
    inherited: dict[str, Any] = {}
    stored_start = checkpoint = None
    if started:
        inherited |= asdict(started.reading) | {"task": started.task}
        inherited |= {} if "endpoint" in options else {"fix": started.settings.get("fix", ())}
        if kept := _unusual(inherited, options):
            notify(f"Kept from the starting model: {kept}.")
    if replayed:
        inherited |= asdict(replayed.reading) | dict(replayed.settings)
        stored_start = replayed.training.get("start")
    if resumed and (path := latest_checkpoint(resumed)):
        checkpoint = read_checkpoint(path)
        if path.name == NEXT_CHECKPOINT_FILE:
            notify(
                "Going on with the run that `overwrite=True` began. To keep the earlier run "
                f"instead, delete {path}."
            )
        inherited |= checkpoint.reading | checkpoint.settings
        stored_start = checkpoint.start
    elif resumed:
        notify(f"{resumed} holds no run to resume, so a new one begins.")
    if options.keys() & set(BUDGETS):
        inherited |= dict.fromkeys(BUDGETS)
    keywords = {name: value for name, value in inherited.items() if name in _KNOWN} | options
    reading, settings = take(ReadOptions, keywords), take(Settings, keywords)
    refuse_unknown(keywords, ReadOptions, Settings)

    if stored_start and not started:
        started = Model(*from_json(json.dumps(stored_start)))
    if started and settings.folds:
        raise CgplexError(
            "`folds` cannot be honest after `start`, since that model has seen the images. "
            "Use a test folder instead."
        )
    schedules = _schedules(replayed, settings) if replayed else None
    return Plan(reading, settings, _single(started) if started else None, schedules, checkpoint)


def _model(name: str, given: Model | PathLike | None) -> Model | None:
    if given is None or isinstance(given, Model):
        return given
    if not isinstance(given, str | os.PathLike):
        raise CgplexError(
            f"{name} must be a Model or its path, not of type {type(given).__name__}."
        )
    return load(given)


def _unusual(inherited: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    usual = asdict(ReadOptions())
    names = [n for n, value in inherited.items() if value and value != usual.get(n)]
    return ", ".join(f"`{name}={inherited[name]!r}`" for name in names if name not in options)


def _single(model: Model) -> Model:
    """Just the pipeline to begin from. Of an ensemble, that is its best single one."""
    singles = [m for m in (model, *reversed(model.front)) if not m.pipeline.is_ensemble]
    if not singles:
        raise CgplexError(
            "`start`: that model is an ensemble with no single pipeline to go on from."
        )
    return replace(singles[0], rows=(), settings={}, training={})


def _schedules(replayed: Model, settings: Settings) -> Mapping[str, list[Schedule]]:
    if "schedule" not in replayed.training and "generations" in replayed.training:
        raise CgplexError(
            "`replay`: that model comes from the search of cgplex 0.1.0, which this version has "
            "replaced. Repeat it with 0.1.0, or go on from it with `start`."
        )
    try:
        stored = replayed.training.get("schedule")
        schedules = TypeAdapter(dict[str, list[Schedule]]).validate_python(stored)
    except ValidationError as error:
        raise CgplexError("`replay`: that model does not record how its run went.") from error
    for name, value in json.loads(json.dumps(asdict(settings))).items():
        if value != replayed.settings.get(name, value):
            raise CgplexError(f"`replay` repeats a run as it was. Leave out `{name}`.")
    return schedules


def check_start(start: Model | None, dataset: Dataset) -> None:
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
