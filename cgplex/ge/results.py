"""What a run records, and saving it."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cgplex.errors import CgplexError
from cgplex.files import PathLike, write_csv, write_text
from cgplex.ge.grammar import Individual
from cgplex.ge.settings import Settings
from cgplex.locks import locked

_FILES = ("result.json", "runs.csv", "history.csv")


class Generation(NamedTuple):
    """Means are over valid individuals. The last five count how their parents were chosen."""

    generation: int
    best_error: float
    mean_error: float
    mean_length: float
    mean_nodes: float
    mean_depth: float
    invalid: int
    fitness_diversity: float
    remainders_diversity: float
    by_error: int = 0
    by_tiebreak_1: int = 0
    by_tiebreak_2: int = 0
    by_tiebreak_3: int = 0
    at_random: int = 0


@dataclass(frozen=True)
class Run:
    """The individual with the lowest training error, then the fewest nodes, that a run met."""

    individual: Individual
    train_error: float
    test_error: float | None
    history: tuple[Generation, ...] = field(repr=False)

    @property
    def expression(self) -> str:
        """The individual's text, as the grammar spells it."""
        return self.individual.expression

    def summary(self) -> dict[str, Any]:
        """The best individual and the last generation's means. An infinite error becomes None."""
        last = self.history[-1]
        return {
            "train_error": _finite(self.train_error),
            "test_error": _finite(self.test_error),
            "best_nodes": self.individual.nodes,
            "mean_nodes": last.mean_nodes,
            "mean_depth": last.mean_depth,
            "mean_length": last.mean_length,
            "expression": self.expression,
        }


@dataclass(frozen=True)
class Result:
    """Independent runs on one problem."""

    runs: tuple[Run, ...]
    settings: Settings

    @property
    def best(self) -> Run:
        """The run with the lowest training error, then the fewest nodes."""
        return min(self.runs, key=lambda run: (run.train_error, run.individual.nodes))

    def to_json(self) -> str:
        """The settings and each run's summary."""
        runs = [run.summary() for run in self.runs]
        return json.dumps({"settings": asdict(self.settings), "runs": runs}, indent=2)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write result.json, runs.csv, and history.csv with a row for each run and generation."""
        with reserved(folder, overwrite):
            write_result(self, folder)


def write_result(result: Result, folder: PathLike) -> None:
    """Write into a folder that is `reserved`."""
    summary, runs, history = (Path(folder, name) for name in _FILES)
    numbered = list(enumerate(result.runs, 1))
    rows = ((number, *row) for number, run in numbered for row in run.history)
    write_csv(history, ["run", *Generation._fields], rows)
    summaries = ((number, *run.summary().values()) for number, run in numbered)
    write_csv(runs, ["run", *result.best.summary()], summaries)
    write_text(summary, result.to_json() + "\n")


@contextmanager
def reserved(folder: PathLike, overwrite: bool) -> Iterator[None]:
    """Raise unless a result may be saved in the folder, and keep other commands out of it."""
    if any(path.is_file() for path in (Path(folder), *Path(folder).parents)):
        raise CgplexError(f"{folder}: is a file, or lies in one. Name a folder for the results.")
    with locked(Path(folder)):
        if not overwrite and any(Path(folder, name).exists() for name in _FILES):
            raise CgplexError(
                f"{folder}: already holds results. Name another, or add `overwrite=True`."
            )
        yield


def _finite(error: float | None) -> float | None:
    return error if error is not None and math.isfinite(error) else None
