"""The settings of a training run."""

import os
import re
from dataclasses import dataclass
from typing import Any

from cgplex.errors import CgplexError
from cgplex.options import check, option

PAPER_GENERATIONS = 20_000
_SECONDS = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
}


@dataclass(frozen=True)
class Settings:
    """What is searched for, how, and for how long. With the data, these fix the model."""

    time: float | None = option(
        None,
        "A wall-clock budget for the whole command, such as 90s or 5m. Without a budget, a fixed "
        "amount of work is done, about a minute of one core.",
        metavar="TIME",
    )
    generations: int | None = option(None, "A budget of generations per run.", kind=int, low=0)
    seed: int = option(0, "The seed of all random choices.", kind=int, low=0)
    runs: int | None = option(
        None, "Searches side by side, whose fronts merge into one: 4, or 1 under --preset paper.",
        kind=int, low=1, high=255,
    )  # fmt: skip
    selection: str = option(
        "lexicase",
        "lexicase: guarded ε-lexicase over score and size; best: plain CGP, with no size control; "
        "unguarded: ε-lexicase as the paper words it.",
        choices=("lexicase", "best", "unguarded"),
    )
    cases: str = option(
        "mean",
        "What lexicase weighs beside size: the mean score, or each image's score as well.",
        choices=("mean", "images"),
    )
    tolerance: float = option(
        0.001, "How much score a smaller pipeline may give up.", kind=float, low=0, high=1
    )
    preset: str = option(
        "default",
        "paper: the genome, mutation, functions and budget of the CGP-LEX paper.",
        choices=("default", "paper"),
    )
    functions: str | None = option(
        None, "The function set: default, fast, paper or a TOML file.", metavar="NAME|FILE"
    )
    endpoint: str | None = option(
        None,
        "The last step: threshold, watershed, components, ellipse, hough or your own. By default "
        "watershed for instances and threshold otherwise.",
        metavar="NAME",
    )
    fix: tuple[str, ...] = option(
        (),
        "Hold a parameter of the endpoint, as in level=127 for a fixed threshold.",
        many=True,
        metavar="NAME=VALUE",
    )
    max_nodes: int = option(30, "The length of the genome.", kind=int, low=4, high=200)
    shrink: int | None = option(
        None,
        "Work at 1/N of the images' size. By default it follows the objects' thickness.",
        kind=int, low=1, high=32,
    )  # fmt: skip
    ensemble: bool = option(False, "Make the vote of all runs the model.", kind=bool)
    folds: int | None = option(
        None, "Also cross-validate in this many folds, for an honest estimate.", kind=int, low=2
    )

    def __post_init__(self) -> None:
        check(self)
        paper = self.preset == "paper"
        settled = {
            "time": None if self.time is None else seconds(self.time),
            "runs": self.runs or (1 if paper else 4),
            "functions": os.fspath(self.functions or self.preset),
            "endpoint": getattr(self.endpoint, "__name__", self.endpoint),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        if self.time is not None and self.generations is not None:
            raise CgplexError("--time and --generations are both budgets. Give only one.")
        if self.ensemble and self.runs == 1:
            raise CgplexError("--ensemble is a vote of several runs. Give --runs 3 or more.")


def seconds(duration: Any) -> float:
    """Seconds from a number, or from text such as "90s", "1.5 min" or "1h30m"."""
    text = str(duration).lower().replace(" ", "")
    parts = re.findall(r"(\d*\.?\d+)([a-z]*)", text)
    units = [_SECONDS.get(unit or "s") or _SECONDS.get(unit.removesuffix("s")) for _, unit in parts]
    if "".join(map("".join, parts)) == text and all(units) and "ms" not in text:
        total = sum(
            float(number) * (unit or 0) for (number, _), unit in zip(parts, units, strict=True)
        )
        if total > 0:
            return total
    raise CgplexError(f"--time takes a duration such as 90s, 5m or 1h, not {duration!r}.")
