"""A run's folder: which one to use, and the files in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from cgplex.errors import CgplexError
from cgplex.locks import removed_if_unused

MODEL_FILE = "model.json"
CHECKPOINT_FILE = "checkpoint.json"
NEXT_CHECKPOINT_FILE = "checkpoint.next.json"
"""The checkpoint of a run that is to replace the folder's, until it has a model."""
HISTORY_FILE = "history.csv"
GENOME_FILE = "genome.json"
REPORT_FILE = "report.html"
DESCRIPTIONS = (HISTORY_FILE, GENOME_FILE, REPORT_FILE)
_RUN_FILES = (MODEL_FILE, CHECKPOINT_FILE, NEXT_CHECKPOINT_FILE, *DESCRIPTIONS)


def holds_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in _RUN_FILES)


def latest_checkpoint(folder: Path) -> Path | None:
    paths = (folder / name for name in (NEXT_CHECKPOINT_FILE, CHECKPOINT_FILE))
    return next(filter(Path.exists, paths), None)


def check_free(folder: Path, resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise CgplexError(
            "`resume=True` keeps a run and `overwrite=True` replaces it. Give only one."
        )
    if holds_run(folder) and not (resume or overwrite):
        raise CgplexError(
            f"{folder}: already holds a run. Continue it with `resume=True`, replace it with "
            "`overwrite=True`, or choose another folder with `output`."
        )
    if resume and holds_run(folder) and not latest_checkpoint(folder):
        raise CgplexError(
            f"{folder}: has no {CHECKPOINT_FILE} to resume from. To go on evolving its model, "
            f"use `start='{folder}'` with another `output`."
        )


@contextmanager
def default_folder(data: Path, reuse: bool) -> Iterator[Path]:
    """The first free one of runs/NAME, runs/NAME-2 and so on; or to reuse, the only run there."""
    name = data.resolve().name or "run"
    if reuse and (runs := list(filter(holds_run, takewhile(Path.exists, _numbered(name))))):
        if len(runs) > 1:
            raise CgplexError(
                f"There are several runs, {runs[0]} to {runs[-1]}. Name one with `output`."
            )
        yield runs[0]
        return
    for folder in _numbered(name):
        with removed_if_unused(folder.parent):
            if _make(folder):
                try:
                    yield folder
                finally:
                    with suppress(OSError):
                        folder.rmdir()
                return


def _numbered(name: str) -> Iterator[Path]:
    return (Path("runs", f"{name}-{number}" if number > 1 else name) for number in count(1))


def _make(folder: Path) -> bool:
    """Of commands that try at the same moment, exactly one makes the folder."""
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        if os.path.lexists(folder):
            return False
        raise CgplexError(
            f"{folder}: cannot be written: {error.strerror}. Choose another folder with `output`."
        ) from error
    return True
