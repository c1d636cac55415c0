"""A run's folder: which one to use, and the files in it."""

from itertools import count
from pathlib import Path

from cgplex.errors import CgplexError

MODEL_FILE = "model.json"
CHECKPOINT_FILE = "checkpoint.json"
HISTORY_FILE = "history.csv"
GENOME_FILE = "genome.json"
REPORT_FILE = "report.html"
_RUN_FILES = (MODEL_FILE, CHECKPOINT_FILE, HISTORY_FILE, GENOME_FILE, REPORT_FILE)


def holds_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in _RUN_FILES)


def check_free(folder: Path, resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise CgplexError("--resume keeps a run and --overwrite replaces it. Give only one.")
    if folder.exists() and not folder.is_dir():
        raise CgplexError(f"{folder}: is a file. Give -o a folder for the run.")
    if holds_run(folder) and not (resume or overwrite):
        raise CgplexError(
            f"{folder}: already holds a run. Continue it with --resume, replace it with "
            "--overwrite, or choose another folder with -o."
        )
    if resume and holds_run(folder) and not (folder / CHECKPOINT_FILE).exists():
        raise CgplexError(
            f"{folder}: has no {CHECKPOINT_FILE} to resume from. To go on evolving its model, "
            f"use --start {folder} with another -o."
        )


def default_folder(data: Path, reuse: bool) -> Path:
    """The first free one of runs/NAME, runs/NAME-2 and so on; or to reuse, the only one taken."""
    name = data.resolve().name or "run"
    folders = (Path("runs", f"{name}-{number}" if number > 1 else name) for number in count(1))
    taken = []
    while (folder := next(folders)).exists():
        taken.append(folder)
    if reuse and len(taken) > 1:
        raise CgplexError(f"There are several runs, {taken[0]} to {taken[-1]}. Name one with -o.")
    return taken[0] if reuse and taken else folder
