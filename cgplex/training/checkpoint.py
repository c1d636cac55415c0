"""The state of an unfinished run, as JSON, and the check that it still fits."""

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cgplex.cgp import storage
from cgplex.cgp.problem import Problem
from cgplex.cgp.runs import State
from cgplex.errors import CgplexError
from cgplex.files import write_text
from cgplex.messages import some
from cgplex.model import Model
from cgplex.pipeline.file import to_dict
from cgplex.run_folder import (
    CHECKPOINT_FILE,
    DESCRIPTIONS,
    MODEL_FILE,
    NEXT_CHECKPOINT_FILE,
    holds_run,
    latest_checkpoint,
)
from cgplex.version import __version__

BUDGETS = ("time", "generations")
_EVERY_SECONDS = 3
_FAILED = "failed"


@dataclass
class Checkpoint:
    """`states` has the main search and each fold's, and `spaces` what their genes meant."""

    settings: dict[str, Any]
    reading: dict[str, Any]
    data: dict[str, str]
    """A digest of each training and validation image with its labels."""
    start: dict[str, Any] | None = None
    """The model that the run began from."""
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    """The wall-clock time that each has had."""
    spaces: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] | None = None
    """A digest of each of the user's own operators, endpoint and fitness."""
    models: list[str] = field(default_factory=list)
    """A digest of each model.json that the run may replace."""
    version: str = ""


_JSON = TypeAdapter(Checkpoint)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        return _JSON.validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise _damaged(path) from error


def _damaged(path: Path | None) -> CgplexError:
    return CgplexError(f"{path}: is damaged. Train again with `overwrite=True`.")


def _check_same(folder: Path, old: Checkpoint, new: Checkpoint) -> None:
    """Refuse to resume with other settings or data. Only the budget may change."""
    if old.version != __version__:
        raise _refusal(folder, "another version of cgplex began it")
    new = _JSON.validate_json(_JSON.dump_json(new))
    before, now = old.settings | old.reading, new.settings | new.reading
    changes = [
        f"`{name}` was {before.get(name)} and is now {value}"
        for name, value in now.items()
        if name not in (*BUDGETS, "images", "masks") and before.get(name) != value
    ]
    if (now["generations"] or inf) < (before.get("generations") or 0):
        changes.append(f"`generations` was {before['generations']} and cannot be lowered")
    for what, names in (
        ("added", new.data.keys() - old.data.keys()),
        ("removed", old.data.keys() - new.data.keys()),
        ("changed", {n for n in old.data.keys() & new.data.keys() if old.data[n] != new.data[n]}),
    ):
        changes += [f"the data have {what}: {some(sorted(names), 3)}"] if names else []
    if changes:
        raise _refusal(folder, "; ".join(changes))


def _refusal(folder: Path | None, cause: str) -> CgplexError:
    way_out = "Undo that, or begin again with `overwrite=True`."
    if folder and (folder / MODEL_FILE).exists():
        way_out = (
            f"To go on from its model all the same, use `start='{folder}'` with another `output`."
        )
    return CgplexError(f"{folder}: cannot be resumed, because {cause}. {way_out}")


class Saver:
    """Writes a run's checkpoint and model, if it has a folder, and loses nothing that is there.

    A run that replaces another leaves that one whole until it has a model of its own.
    """

    def __init__(self, folder: Path | None, new: Checkpoint, resumed: Checkpoint | None) -> None:
        self.checkpoint = replace(new, version=__version__)
        self._folder, self._saved = folder, time.monotonic()
        self._path: Path | None = None
        self._states: dict[str, State] = {}
        if folder and resumed:
            _check_same(folder, resumed, new)
            self.checkpoint = replace(resumed, settings=new.settings, reading=new.reading)
            self._path = latest_checkpoint(folder)
            if new.start != resumed.start:
                raise _refusal(folder, "`start` has changed")
            self._replaceable(folder / MODEL_FILE)
        elif folder:
            self._path = folder / (NEXT_CHECKPOINT_FILE if holds_run(folder) else CHECKPOINT_FILE)
            self.checkpoint.models = _digests(folder / MODEL_FILE)

    def check_code(self, code: Mapping[str, str]) -> None:
        """Refuse to go on from scores that other code gave."""
        before = code if self.checkpoint.code is None else self.checkpoint.code
        if changes := [
            f"{name} {'was edited' if name in before else 'is new'}"
            for name in code
            if before.get(name) not in (code[name], _FAILED)
        ] + [f"{name} is missing" for name in before if name not in code]:
            raise _refusal(self._folder, some(changes, 3))
        self.checkpoint.code = dict(code)

    def allow_mending(self, name: str) -> None:
        """Code that has failed must change before the run can go on."""
        self.checkpoint.code = (self.checkpoint.code or {}) | {name: _FAILED}
        self.save()

    def state(self, name: str, space: str, problem: Problem) -> State:
        """The state of one fit. `space` sums up what gives its genes their meaning."""
        if self.checkpoint.spaces.setdefault(name, space) != space:
            raise _refusal(self._folder, "the function set or its parameters have changed")
        stored = self.checkpoint.states.get(name)
        try:
            return self._states.setdefault(
                name, storage.from_json(stored, problem) if stored else State()
            )
        except (LookupError, TypeError, ValueError) as error:
            raise _damaged(self._path) from error

    def save(self, *, only_if_due: bool = False) -> None:
        if self._path and not (only_if_due and time.monotonic() - self._saved < _EVERY_SECONDS):
            for name, state in self._states.items():
                self.checkpoint.states[name] = storage.to_json(state)
                self.checkpoint.seconds[name] = state.seconds
            write_text(self._path, _JSON.dump_json(self.checkpoint).decode())
            self._saved = time.monotonic()

    def save_model(self, model: Model) -> None:
        """The checkpoint learns of the model first, so a crash between the two does no harm."""
        if not (self._folder and self._path):
            return
        path = self._folder / MODEL_FILE
        self.checkpoint.models = [
            *self._replaceable(path),
            _digest(json.dumps(to_dict(model.contents))),
        ]
        self.save()
        model.save(path)
        try:
            for name in DESCRIPTIONS:  # They are of the model before.
                (self._folder / name).unlink(missing_ok=True)
            self._path = self._path.replace(self._folder / CHECKPOINT_FILE)
        except OSError as error:
            raise CgplexError(f"{error.filename}: cannot be replaced: {error.strerror}.") from error

    def _replaceable(self, path: Path) -> list[str]:
        found = _digests(path)
        if not set(found) <= set(self.checkpoint.models):
            raise CgplexError(
                f"{path}: was edited, and training would replace it. Give it another name and "
                f"`resume=True`, or go on from your edit with `start='{path}'` and another "
                "`output`."
            )
        return found


def _digests(path: Path) -> list[str]:
    """That of the model file, or none if there is no such file."""
    try:
        return [_digest(path.read_text("utf-8-sig", "replace"))]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise CgplexError(f"{path}: cannot be read: {error.strerror}.") from error


def _digest(text: str) -> str:
    """Layout and line ends do not count, since editors and git change them unasked."""
    with suppress(ValueError):
        text = json.dumps(json.loads(text), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
